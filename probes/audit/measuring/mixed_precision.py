"""Matrix products in bfloat16, with the residual stream and the softmax in float32.

A processor with bfloat16 instructions multiplies twice as fast that way.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from probes.audit.measuring.packing import Passage
from probes.audit.measuring.reader import ModelRunner
from probes.models.checkpoints import pick_device
from probes.models.options import ModelOptions

MIXED = "float32 with bfloat16 products"
MOST_SHIFT = 0.02  # nats a token, in the mean over the passages that are compared
_LEAST_WIDTH = 256  # a narrower model spends its time between the products


def is_faster(options: ModelOptions, config: Any) -> bool:
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older versions of torch cannot tell
    is_native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    is_wide = config.get_text_config().hidden_size >= _LEAST_WIDTH
    return bool(options.dtype == "auto" and pick_device(options).type == "cpu" and is_native and is_wide)


def autocast(enabled: bool = True) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled)


def is_faithful(reader: ModelRunner, passages: Sequence[Passage]) -> bool:
    """Unlearning can change weights by less than bfloat16 resolves, and rounding would then undo it."""
    exact = _mean_log_probability(reader, passages)
    try:
        with autocast():
            return abs(_mean_log_probability(reader, passages) - exact) <= MOST_SHIFT
    except RuntimeError:  # a family whose code needs one type throughout
        return False


def round_weights(model: nn.Module) -> None:
    """Once, where autocast would do it at every call."""
    for module in model.modules():
        if isinstance(module, nn.Linear):  # a new parameter, since the embeddings may share the old one
            module.weight = nn.Parameter(module.weight.bfloat16(), requires_grad=False)


def _mean_log_probability(reader: ModelRunner, passages: Sequence[Passage]) -> float:
    return float(torch.cat([view.target_log_probabilities for view in reader.read(passages)]).mean())
