"""What differs between model families, in one place."""

import copy
from typing import Any

from torch import Tensor, nn

from probes.errors import UserError

_BLOCK_LISTS = ("layers", "h", "blocks")
_FINAL_NORMS = ("norm", "final_layernorm", "final_layer_norm", "ln_f", "norm_f")
_SHAPE = ("model_type", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "vocab_size")


def blocks(model: Any) -> nn.ModuleList:
    body = _body(model)
    return getattr(body, _attribute(body, _BLOCK_LISTS))


def remove_final_norm(model: Any) -> None:
    """Make the model's last hidden state the raw output of its last block."""
    body = _body(model)
    setattr(body, _attribute(body, _FINAL_NORMS), nn.Identity())


def into_head(model: Any, states: Tensor) -> Tensor:
    """What the output head would be given if these were the last block's states."""
    body = _body(model)
    normed = getattr(body, _attribute(body, _FINAL_NORMS))(states)
    return normed if getattr(body, "project_out", None) is None else body.project_out(normed)


def depth(config: Any) -> int:
    return int(config.get_text_config().num_hidden_layers)


def context_length(config: Any) -> int:
    return int(getattr(config.get_text_config(), "max_position_embeddings", None) or 2048)


def attention_span(config: Any) -> int:
    """The longest sequence in which every block sees every earlier token."""
    text = config.get_text_config()
    windows = (getattr(text, name, None) for name in ("sliding_window", "attention_chunk_size", "window_size"))
    return min([context_length(config), *(int(window) for window in windows if window)])


def cut_to(config: Any, block_count: int) -> Any:
    """A copy of `config` that describes only the first blocks."""
    config = copy.deepcopy(config)
    text = config.get_text_config()
    whole = text.num_hidden_layers
    for name, value in list(vars(text).items()):
        if name.endswith(("layer_types", "_layers")) and isinstance(value, list) and len(value) == whole:
            setattr(text, name, value[:block_count])
    text.num_hidden_layers = block_count
    return config


def shape(config: Any) -> dict[str, Any]:
    """The settings in which two checkpoints of one architecture agree."""
    return {name: getattr(config.get_text_config(), name, None) for name in _SHAPE}


def text_model(model: Any) -> Any:
    """The stack of blocks with its embeddings, without the output head or a vision tower."""
    return getattr(model.base_model, "language_model", model.base_model)


def _body(model: Any) -> Any:
    stack = text_model(model)
    return getattr(stack, "decoder", stack)


def _attribute(body: Any, names: tuple[str, ...]) -> str:
    for name in names:
        if hasattr(body, name):
            return name
    raise UserError(f"The architecture {type(body).__name__} is not supported: it has none of {', '.join(names)}.")
