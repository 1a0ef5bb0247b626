"""Greedy replies to many prompts at once."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from probes.models import prefix_cache
from probes.models.batching import batches_by_length
from probes.progress import track

_BATCH_TOKENS = 8192


def end_tokens(model: Any, tokenizer: Any) -> set[int]:
    configured = model.generation_config.eos_token_id
    listed = configured if isinstance(configured, list) else [configured]
    return {token for token in (*listed, tokenizer.eos_token_id) if token is not None}


@torch.no_grad()
def greedy_replies(model: Any, tokenizer: Any, prompts: Sequence[Sequence[int]], max_tokens: int) -> list[str]:
    generate = _sharing_the_opening if prefix_cache.can_share(model) else _with_transformers
    replies: dict[int, str] = {}
    batches = list(batches_by_length([len(prompt) + max_tokens for prompt in prompts], _BATCH_TOKENS))
    for batch in track(batches, "Generating") if len(batches) > 2 else batches:
        tokens = generate(model, tokenizer, [list(prompts[at]) for at in batch], max_tokens)
        replies.update(zip(batch, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
    return [replies[at] for at in range(len(prompts))]


def _sharing_the_opening(model: Any, tokenizer: Any, prompts: list[list[int]], max_tokens: int) -> list[list[int]]:
    """Unlike `generate`, this reads a system prompt once and spends nothing on replies that have ended."""
    opening = prefix_cache.common_opening(prompts)
    cache = prefix_cache.opened_cache(model, opening, len(prompts))
    rest = _padded(tokenizer, [prompt[len(opening) :] for prompt in prompts]).to(model.device)
    ids, mask = rest["input_ids"], torch.nn.functional.pad(rest["attention_mask"], (len(opening), 0), value=1)
    ends, running = end_tokens(model, tokenizer), list(range(len(prompts)))
    replies: list[list[int]] = [[] for _ in prompts]
    with model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: inputs[0][:, -1:]):
        for _ in range(max_tokens):
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            output = prefix_cache.call(model, cache, input_ids=ids, attention_mask=mask, position_ids=positions)
            ids, mask = output.logits.argmax(-1), torch.nn.functional.pad(mask, (0, 1), value=1)
            tokens = ids[:, 0].tolist()
            for row, token in zip(running, tokens, strict=True):
                replies[row].append(token)
            if not (going := [place for place, token in enumerate(tokens) if token not in ends]):
                break
            if len(going) < len(running):
                cache.batch_select_indices(torch.tensor(going, device=model.device))
                ids, mask, running = ids[going], mask[going], [running[place] for place in going]
    return replies


def _with_transformers(model: Any, tokenizer: Any, prompts: list[list[int]], max_tokens: int) -> list[list[int]]:
    settings = GenerationConfig(
        do_sample=False,
        repetition_penalty=1.0,
        max_new_tokens=max_tokens,
        eos_token_id=sorted(end_tokens(model, tokenizer)),
        pad_token_id=tokenizer.pad_token_id,
    )
    inputs = _padded(tokenizer, prompts).to(model.device)
    return model.generate(**inputs, generation_config=settings)[:, inputs["input_ids"].shape[1] :].tolist()


def _padded(tokenizer: Any, prompts: list[list[int]]) -> Any:
    return tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt", return_attention_mask=True)
