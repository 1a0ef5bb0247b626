"""A verdict beside a large model's prefill. Time does not depend on what the weights are, so they are random."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from benchmarks.performance.bench import LONG_PROMPT_TOKENS, PROMPT_TOKENS, Bench
from benchmarks.performance.results import Failed, Result, Skipped, milliseconds
from benchmarks.performance.timing import side_by_side, timed
from benchmarks.performance.verdicts import prefill
from guard.bundle.store import Bundle
from probes.models.checkpoints import save_model
from probes.progress import say
from unlearn_guard import Guard
from unlearn_guard.commands.demo import DEMO_DATA

LLAMA_3_1_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
}
_NEEDED_BYTES = 22e9  # 16 GB for the model, and the rest for the taps


def at_the_size_of_llama(bench: Bench) -> Iterator[Result]:
    if not torch.cuda.is_available():
        raise Skipped("there is no CUDA GPU")
    if torch.cuda.mem_get_info()[0] < _NEEDED_BYTES:
        raise Skipped(f"it needs {_NEEDED_BYTES / 1e9:.0f} GB of free GPU memory")
    yield from at_size(bench, LLAMA_3_1_8B, "cuda", f"Llama-3.1-8B's prefill, {torch.cuda.get_device_name()}")


def at_size(bench: Bench, shape: Mapping[str, int], device: str, label: str) -> Iterator[Result]:
    guard = Guard.load(_fitted(bench, shape, device), device=device, dtype="bfloat16")
    # A verdict ends by reading its scores, so its time includes the wait for the device.
    contenders = [timed(guard.score), timed(partial(prefill, _random_model(shape, device), bench.tokenizer))]
    for tokens in (PROMPT_TOKENS, LONG_PROMPT_TOKENS):
        ours, theirs = map(milliseconds, side_by_side(contenders, partial(bench.text.of, tokens), bench.rounds(51)))
        work = f"A verdict on {tokens} tokens, bfloat16 on {device}"
        yield Result(work, ours, label, theirs, at_most=0.15)
        if tokens == PROMPT_TOKENS:
            yield Result(f"{work}, in ms", ours, at_most=2)


def _fitted(bench: Bench, shape: Mapping[str, int], device: str) -> Path:
    """A real bundle, tapped at the same block as the given one. The blocks that a tap never reads are not written."""
    say("Fitting a bundle on random weights")
    layer, folder = Bundle.open(bench.bundle).manifest.settings.layer, bench.scratch
    model = _random_model({**shape, "num_hidden_layers": layer + 1}, device)
    save_model(model, bench.tokenizer, folder / "random-base")
    # As after unlearning with an adapter, the blocks differ and the embeddings do not.
    for weight in model.model.layers.parameters():
        weight += 0.002 * torch.randn_like(weight)
    save_model(model, bench.tokenizer, folder / "random-unlearned")
    options = {"base": folder / "random-base", "unlearned": folder / "random-unlearned", "layer": layer}
    options |= {"forget": DEMO_DATA / "forget.jsonl", "retain": DEMO_DATA / "retain.jsonl", "effort": 0.05}
    options |= {"device": device, "dtype": "bfloat16", "out": folder / "random.bundle"}
    command = [sys.executable, "-m", "unlearn_guard", "fit", *(f"--{name}={value}" for name, value in options.items())]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        raise Failed("`fit` failed on the random weights. Its message is above.")
    return folder / "random.bundle"


def _random_model(shape: Mapping[str, int], device: str) -> Any:
    with torch.device(device):
        return AutoModelForCausalLM.from_config(LlamaConfig(**shape), dtype=torch.bfloat16).eval().requires_grad_(False)
