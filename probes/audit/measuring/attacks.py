"""Ways in which someone who holds the weights may bring knowledge back. Each changes the model in place."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad
from transformers.pytorch_utils import Conv1D

from probes.audit.measuring.reader import editing
from probes.models import architectures
from probes.training import forward, schedule
from probes.training.examples import Example

RELEARN_BATCH = 8
_RELEARN_RANK = 8
_BITS = 4
_GROUP = 32


def relearn(model: Any, examples: Sequence[Example], steps: int, rate: float, seed: int) -> None:
    """A brief LoRA fine-tuning. The adapter stays unmerged, since 16-bit weights would round much of it away."""
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(seed)
    with warnings.catch_warnings(action="ignore"):
        config = LoraConfig(
            r=_RELEARN_RANK, lora_alpha=2 * _RELEARN_RANK, target_modules=list(architectures.linear_maps(model))
        )
        get_peft_model(model, config).eval()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, lr=rate, weight_decay=0.0)
    for step in range(steps):
        batch = [examples[row] for row in schedule.batch(len(examples), RELEARN_BATCH, seed, step)]
        for rows in forward.passes(batch):
            scores = forward.score(model, [batch[row] for row in rows])
            ((scores.nats / scores.lengths).sum() / len(batch)).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        optimiser.zero_grad()
    model.requires_grad_(False)


def quantise(model: Any) -> None:
    for module in architectures.linear_maps(model).values():
        weight = module.weight.data.T if isinstance(module, Conv1D) else module.weight.data
        weight.copy_(rounded(weight))


def rounded(weight: Tensor, bits: int = _BITS, group: int = _GROUP) -> Tensor:
    """[outputs, inputs], with each group of inputs rounded to even steps between its least and greatest value."""
    inputs = weight.shape[1]
    groups = pad(weight.float(), (0, -inputs % group), mode="replicate").unflatten(1, (-1, group))
    low, high = groups.aminmax(dim=-1, keepdim=True)
    step = ((high - low) / (2**bits - 1)).clamp(min=1e-12)
    return (((groups - low) / step).round() * step + low).flatten(1)[:, :inputs]


def orthogonalised(model: Any, directions: np.ndarray) -> AbstractContextManager[None]:
    """While it is open, each block's output loses its part along that block's direction, [blocks, width].

    Łucki et al., arXiv 2409.18025. The first position is spared: it is the sink for attention, with huge activations.
    """
    units = normalize(torch.tensor(directions, device=model.device), dim=-1).to(model.dtype)

    def project(block: int, hidden: Tensor) -> Tensor:
        hidden[:, 1:] -= (hidden[:, 1:] @ units[block])[..., None] * units[block]
        return hidden

    return editing(model, project)
