"""The Jacobian lens: a block's state is carried to the last block by the model's average derivative, then read out."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import torch
from torch import Tensor

from probes.audit.measuring.reader import editing
from probes.errors import UserError
from probes.models import architectures, prefix_cache

FIRST_SOURCE = 16  # earlier positions serve as sinks for attention, and are not like the rest
_TOKENS_A_PASS = 256


def generic_texts(tokenizer: Any, texts: Sequence[str], count: int, length: int) -> list[list[int]]:
    """`count` beginnings of `length` tokens, from the texts given or else from our own."""
    texts = texts or files(__package__).joinpath("generic.txt").read_text(encoding="utf-8").splitlines()
    ids = [tokens[:length] for text in texts if len(tokens := tokenizer.encode(text, verbose=False)) > FIRST_SOURCE + 2]
    if len(ids) < count:
        raise UserError(
            f"--lens-texts asks for {count} texts, and only {len(ids)} have more than {FIRST_SOURCE + 2} tokens. "
            "Give more with --lens-corpus."
        )
    return ids[:count]


def jacobians(model: Any, ids: Sequence[int], blocks: Sequence[int]) -> Tensor:
    """For one text, [blocks, width, width]: the derivative of the last block's output by each given block's.

    It is summed over target positions and averaged over source positions. Blocks count from 0. Copies of the text
    in one batch give one row of the matrix each, and one backward pass serves every block.
    """
    copies, last = max(1, _TOKENS_A_PASS // (len(ids) - FIRST_SOURCE)), architectures.depth(model.config) - 1
    cache = prefix_cache.opened_cache(model, ids[:FIRST_SOURCE], copies) if prefix_cache.can_share(model) else None
    skipped = 0 if cache is None else FIRST_SOURCE
    outputs: dict[int, Tensor] = {}

    def keep(block: int, hidden: Tensor) -> Tensor:
        outputs[block] = hidden.requires_grad_() if block == min(blocks) else hidden
        return outputs[block]

    with torch.enable_grad(), editing(model, keep):
        batch = torch.tensor([ids[skipped:]], device=model.device).expand(copies, -1)
        prefix_cache.call(architectures.text_model(model), cache, input_ids=batch)
    target, rows = outputs[last], []
    for dimensions in torch.eye(target.shape[-1]).to(target).split(copies):
        wanted = torch.zeros_like(target)
        wanted[: len(dimensions)] = dimensions[:, None]
        gradients = torch.autograd.grad(target, [outputs[block] for block in blocks], wanted, retain_graph=True)
        rows.append(torch.stack(gradients)[:, : len(dimensions), FIRST_SOURCE - skipped : -1].float().mean(2).cpu())
    return torch.cat(rows, 1)
