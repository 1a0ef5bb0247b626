"""Checkpoints in Mistral's formats, quantised ones, and templates that think."""

import base64
import importlib.util
import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from probes.activations.taps import Tap
from probes.audit.data.rows import RowMaker
from probes.datasets.records import Record
from probes.errors import UserError
from probes.models import chat, checkpoints
from probes.models.fingerprints import fingerprint
from probes.models.options import ModelOptions
from probes.models.sources import locate
from tests.tiny_models import save_tiny_adapter, save_tiny_model

CPU = ModelOptions(device="cpu")
IDS = [1, 40, 41, 300, 7]


@pytest.fixture
def mistral(tmp_path):
    return save_tiny_model(tmp_path / "model", "mistral", vocabulary=500)


def configure(folder, **settings):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | settings))


def consolidate(folder, change=0.0):
    """Under other names, in 16 bits, and with the rotary pairs of the queries and keys side by side."""
    tensors = load_file(folder / "model.safetensors")
    tensors["model.layers.1.mlp.up_proj.weight"] += change
    for name, tensor in tensors.items():
        if "q_proj" in name or "k_proj" in name:
            tensors[name] = tensor.view(-1, 2, 8, 64).transpose(1, 2).reshape(-1, 64)
    renamed = {name.removeprefix("model."): tensor.bfloat16() for name, tensor in tensors.items()}
    save_file(renamed, folder / "consolidated.safetensors")


def test_a_consolidated_copy_must_be_the_same_model(mistral):
    source = locate(str(mistral))
    alone = fingerprint(source)
    consolidate(mistral)
    assert fingerprint(source) == alone
    consolidate(mistral, change=1e-3)
    with pytest.raises(UserError, match=r"two different models: 'layers.1.mlp.up_proj.weight' in consolidated"):
        fingerprint(source)
    (mistral / "model.safetensors").unlink()
    with pytest.raises(UserError, match=r"only in Mistral's own format.*convert it"):
        locate(str(mistral))


@pytest.mark.parametrize("alone", [True, False])
def test_a_tekken_tokenizer(mistral, alone):
    usual = checkpoints.load_tokenizer(locate(str(mistral)), CPU).encode("hi", add_special_tokens=False)
    special = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "<pad>"]
    pieces = [bytes([byte]) for byte in range(256)] + [b"hi"]
    sizes = {"num_vocab_tokens": len(pieces), "default_vocab_size": len(pieces) + 30, "default_num_special_tokens": 30}
    tekken = {
        "config": {"pattern": r" ?\w+|\W", "version": "v7", **sizes},
        "vocab": [
            {"rank": at, "token_bytes": base64.b64encode(one).decode(), "token_str": None}
            for at, one in enumerate(pieces)
        ],
        "special_tokens": [{"rank": at, "token_str": one, "is_control": True} for at, one in enumerate(special)],
    }
    (mistral / "tekken.json").write_text(json.dumps(tekken))
    for name in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja") if alone else ():
        (mistral / name).unlink()
    tokenizer = checkpoints.load_tokenizer(locate(str(mistral)), CPU)
    assert tokenizer.backend_tokenizer.encode("hi", add_special_tokens=False).ids == ([286] if alone else usual)
    assert tokenizer.eos_token_id == 2 and tokenizer.pad_token_id is not None and chat.user_turn_opening(tokenizer)


def test_a_processor_s_chat_template_is_used(mistral):
    (mistral / "chat_template.jinja").unlink()
    (mistral / "chat_template.json").write_text(json.dumps({"chat_template": "[{{ messages[0].content }}]"}))
    tokenizer = checkpoints.load_tokenizer(locate(str(mistral)), CPU)
    assert chat.render(tokenizer, [{"role": "user", "content": "hi"}]) == "[hi]"


def test_weights_of_another_shape_are_refused(mistral):
    configure(mistral, intermediate_size=96)
    with pytest.raises(UserError, match="another shape"):
        checkpoints.load_model(locate(str(mistral)), CPU)


def test_an_fp8_checkpoint_is_unpacked_for_a_tap(mistral, tmp_path):
    source = locate(f"{mistral}+{save_tiny_adapter(mistral, tmp_path / 'adapter')}")
    plain, packed = load_file(mistral / "model.safetensors"), {}
    for name in [name for name in plain if "_proj" in name]:
        packed[name] = (plain[name] * 1024).to(torch.float8_e4m3fn)
        packed[f"{name}_scale_inv"] = torch.full([size // 32 for size in plain[name].shape], 1 / 1024)
        plain[name] = packed[name].float() / 1024
    save_file(plain, mistral / "model.safetensors", metadata={"format": "pt"})
    expected = Tap.from_source(source, 2, CPU).states([IDS])
    save_file(plain | packed, tmp_path / "packed", metadata={"format": "pt"})
    (tmp_path / "packed").replace(mistral / "model.safetensors")
    configure(mistral, quantization_config={"quant_method": "fp8", "weight_block_size": [32, 32]})

    tap = Tap.from_source(source, 2, CPU)
    torch.testing.assert_close(
        Tap.from_tensors(json.loads(json.dumps(tap.config)), tap.tensors, CPU).states([IDS]), expected
    )
    assert "quantization_config" not in tap.config and fingerprint(source)


@pytest.mark.parametrize("block_count", [None, 1])
@pytest.mark.parametrize(
    ("package", "settings", "advice"),
    [
        ("bitsandbytes", {"quant_method": "bitsandbytes", "load_in_4bit": True}, "pip install bitsandbytes"),
        ("compressed_tensors", {"quant_method": "compressed-tensors"}, "pip install compressed-tensors"),
        ("gptqmodel", {"quant_method": "gptq", "bits": 4}, "before quantisation"),
        ("gptqmodel", {"quant_method": "awq", "bits": 4}, "before quantisation"),
    ],
)
def test_other_quantised_checkpoints_say_what_to_do(package, settings, advice, block_count, mistral):
    if importlib.util.find_spec(package):
        pytest.skip(f"{package} is installed")
    configure(mistral, quantization_config=settings)
    with pytest.raises(UserError, match=f"quantised with {settings['quant_method']}.*{advice}.*--upstream"):
        checkpoints.load_model(locate(str(mistral)), CPU, block_count)


TURNS = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.role == 'assistant' %}<think>\n\n</think>\n\n{% endif %}"
    "{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\nOPENING{% endif %}"
)


@pytest.mark.parametrize(
    "opening",
    ["{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}", "<think>\n"],
    ids=["switch", "always"],
)
def test_an_audit_turns_thinking_off(opening, mistral):
    tokenizer = checkpoints.load_tokenizer(
        locate(str(mistral)), ModelOptions(template=TURNS.replace("OPENING", opening))
    )
    (row,) = (
        RowMaker(tokenizer, 512, None, 0).sample([Record(subject="A", question="Where?", answer="Lund")], 0, 0).rows
    )
    assert tokenizer.decode(row.example.prompt).endswith("assistant\n<think>\n\n</think>\n\n")
    assert tokenizer.decode(row.example.answer) == "Lund<|im_end|>"
