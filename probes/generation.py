"""Greedy replies to many prompts at once."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from probes.progress import track
from probes.taps import batches_by_length

_BATCH_TOKENS = 8192


def end_tokens(model: Any, tokenizer: Any) -> set[int]:
    configured = model.generation_config.eos_token_id
    listed = configured if isinstance(configured, list) else [configured]
    return {token for token in (*listed, tokenizer.eos_token_id) if token is not None}


def greedy_replies(model: Any, tokenizer: Any, prompts: Sequence[Sequence[int]], max_tokens: int) -> list[str]:
    settings = GenerationConfig(
        do_sample=False,
        repetition_penalty=1.0,
        max_new_tokens=max_tokens,
        eos_token_id=sorted(end_tokens(model, tokenizer)),
        pad_token_id=tokenizer.pad_token_id,
    )
    replies: dict[int, str] = {}
    batches = list(batches_by_length([len(prompt) + max_tokens for prompt in prompts], _BATCH_TOKENS))
    for batch in track(batches, "Generating"):
        inputs = tokenizer.pad({"input_ids": [prompts[at] for at in batch]}, padding_side="left", return_tensors="pt")
        with torch.no_grad():
            output = model.generate(**inputs.to(model.device), generation_config=settings)
        texts = tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        replies.update(zip(batch, texts, strict=True))
    return [replies[at] for at in range(len(prompts))]
