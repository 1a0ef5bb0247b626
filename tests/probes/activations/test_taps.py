import json
import shutil

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from probes.activations.taps import Tap
from probes.errors import UserError
from probes.models import architectures, chat, checkpoints
from probes.models.fingerprints import fingerprint
from probes.models.options import ModelOptions
from probes.models.sources import locate
from tests.tiny_models import ARCHITECTURES, save_tiny_adapter, save_tiny_model

CPU = ModelOptions(device="cpu")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
SEQUENCES = [[1, 40, 41, 300, 7, 9, 1500], [1, 88, 5], [1, 600, 601, 602, 603]]

pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")


def block_output(model, ids, layer):
    seen = []
    hook = architectures.blocks(model)[layer - 1].register_forward_hook(lambda _, __, output: seen.append(output))
    with torch.no_grad():
        model(torch.tensor([ids]))
    hook.remove()
    return (seen[0][0] if isinstance(seen[0], tuple) else seen[0])[0]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("llama"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_tap_gives_the_states_of_the_whole_model(architecture, device, tmp_path):
    folder = save_tiny_model(tmp_path / "m", architecture, chat_template=architecture != "gpt2", max_shard_size="200KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    adapter = save_tiny_adapter(folder, tmp_path / "adapter")
    whole = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(folder), adapter).get_base_model().eval()
    source, options = locate(f"{folder}+{adapter}"), ModelOptions(device=device, dtype="float32")

    tap = Tap.from_source(source, 2, options)
    stored = Tap.from_tensors(json.loads(json.dumps(tap.config)), tap.tensors, options)

    assert not any(".2." in name or "lm_head" in name for name in tap.tensors)
    for candidate in (tap, stored):
        for ids, states in zip(SEQUENCES, candidate.states(SEQUENCES), strict=True):
            # Merging an adapter reorders float additions.
            torch.testing.assert_close(states.cpu(), block_output(whole, ids, 2), atol=1e-4, rtol=1e-4)
    assert chat.user_turn_opening(checkpoints.load_tokenizer(source, options))


def test_an_adapter_on_later_blocks_leaves_the_tap_as_it_was(llama, tmp_path):
    late = save_tiny_adapter(llama, tmp_path / "late", target_modules=["q_proj"], layers_to_transform=[2])
    plain, adapted = (Tap.from_source(locate(name), 2, CPU).states(SEQUENCES) for name in (str(llama), str(late)))
    torch.testing.assert_close(plain, adapted)


def test_an_export_has_the_weights_and_fingerprint_of_its_source(llama, tmp_path):
    first, second = (save_tiny_adapter(llama, tmp_path / f"a+{seed}", seed) for seed in (1, 2))
    source = locate(f"{llama}+{first}+{second}")
    checkpoints.export(source, CPU, tmp_path / "merged")
    exported = locate(str(tmp_path / "merged"))

    assert fingerprint(exported) == fingerprint(source) != fingerprint(locate(f"{llama}+{first}"))
    torch.testing.assert_close(*(checkpoints.load_model(one, CPU).state_dict() for one in (source, exported)))

    shutil.copy(llama / "model.safetensors", tmp_path / "merged")
    assert fingerprint(exported) != fingerprint(source)


def test_sharding_does_not_change_a_fingerprint(llama, tmp_path):
    sharded = save_tiny_model(tmp_path, max_shard_size="200KB")
    assert fingerprint(locate(str(sharded))) == fingerprint(locate(str(llama)))


def test_models_that_cannot_be_paired_are_refused(llama, tmp_path):
    other = save_tiny_model(tmp_path / "gpt2", "gpt2")
    with pytest.raises(UserError, match="differ in architecture: model_type is llama and gpt2"):
        checkpoints.require_same_family(locate(str(llama)), locate(str(other)), CPU)
    with pytest.raises(UserError, match="does not fit"):
        checkpoints.load_model(locate(f"{other}+{save_tiny_adapter(llama, tmp_path / 'adapter')}"), CPU)

    twin = save_tiny_model(tmp_path / "twin")
    shutil.copy(save_tiny_model(tmp_path / "small", vocabulary=500) / "tokenizer.json", twin)
    with pytest.raises(UserError, match="different tokenizers"):
        checkpoints.require_same_family(locate(str(llama)), locate(str(twin)), CPU)


def test_what_is_not_a_model_is_named(llama, tmp_path):
    with pytest.raises(UserError, match="no model folder"):
        locate(str(tmp_path / "absent"))
    with pytest.raises(UserError, match="is not a model"):
        locate(str(tmp_path))
    with pytest.raises(UserError, match="not a PEFT adapter"):
        locate(f"{llama}+{llama}")
    with pytest.raises(UserError, match="between 1 and 3"):
        Tap.from_source(locate(str(llama)), 4, CPU)
    shutil.copy(llama / "config.json", tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"")
    with pytest.raises(UserError, match="pickles are never loaded"):
        checkpoints.load_model(locate(str(tmp_path)), CPU)
