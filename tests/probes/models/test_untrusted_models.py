"""A model's folder can make us run no code, and load no other weights than those that are fingerprinted."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from probes.errors import UserError
from probes.models import checkpoints
from probes.models.options import ModelOptions
from probes.models.sources import locate

CPU = ModelOptions("cpu")
INDEX = "model/model.safetensors.index.json"


@pytest.fixture
def folder(tmp_path):
    for part in ("model", "adapter"):
        shutil.copytree(Path(__file__).parents[2] / "fixtures" / "bundle-v1" / part, tmp_path / part)
    return tmp_path


def load(folder):
    source = locate(f"{folder}/model+{folder}/adapter")
    return checkpoints.load_model(source, CPU), checkpoints.load_tokenizer(source, CPU)


def change(path, fields):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | fields))


@pytest.mark.parametrize(
    ("file", "fields", "message"),
    [
        ("model/config.json", {"attn_implementation": "someone/kernel"}, "code from the hub"),
        ("model/config.json", {"text_config": {"_experts_implementation_internal": "a/b"}}, "code from the hub"),
        ("model/config.json", {"transformers_weights": "adapter_model.bin"}, "names other weights"),
        ("adapter/adapter_config.json", {"megatron_config": {"a": 1}, "megatron_core": "this"}, "Megatron"),
        (INDEX, {"weight_map": {"a": "../adapter/adapter_model.safetensors"}}, "in its own folder"),
        (INDEX, {"weight_map": []}, "in its own folder"),
        (INDEX, {"weight_map": {"a": "model-1.safetensors"}}, "both model.safetensors and shards"),
    ],
)
def test_it_is_refused(file, fields, message, folder):
    change(folder / file, fields)
    with pytest.raises(UserError, match=message):
        load(folder)


def test_a_pickle_is_not_loaded_as_a_shard(folder):
    tensors = load_file(folder / "model/model.safetensors")
    torch.save(tensors, folder / "model/shard.bin")
    (folder / "model/model.safetensors").unlink()
    change(folder / INDEX, {"metadata": {}, "weight_map": dict.fromkeys(tensors, "shard.bin")})
    with pytest.raises(UserError, match="pickles are never loaded"):
        load(folder)


def test_the_folders_own_python_is_not_run(folder):
    (folder / "model/own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    change(folder / "model/config.json", {"auto_map": {"AutoConfig": "own.A", "AutoModelForCausalLM": "own.B"}})
    change(folder / "model/tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["own.C", "own.C"]}})
    load(folder)
    change(folder / "model/config.json", {"model_type": "own"})
    with pytest.raises(UserError, match="cannot be used"):
        load(folder)
    assert not (folder / "ran").exists()


def test_an_adapter_that_lacks_a_tensor_is_not_merged(folder):
    file = folder / "adapter/adapter_model.safetensors"
    save_file(dict(sorted(load_file(file).items())[1:]), file)
    with pytest.raises(UserError, match=r"it lacks .*lora_A"):
        load(folder)
