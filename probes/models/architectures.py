"""What differs between model families, in one place."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
)
from transformers.pytorch_utils import Conv1D

from probes.errors import UserError

_BLOCK_LISTS = ("layers", "h", "blocks")
_FINAL_NORMS = ("norm", "final_layernorm", "final_layer_norm", "ln_f", "norm_f")
_SHAPE = ("model_type", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "vocab_size")
_BY_BLOCK = ("layer_types", "_layers", "intermediate_size", "activation_sparsity_pattern")  # as lists
# Gemma 3n and 4 keep an input for every block in one tensor. This is its axis that runs over the blocks.
_AXIS_OF_BLOCKS = {
    "embed_tokens_per_layer.weight": 1,
    "embed_tokens_per_layer.lora_embedding_B": 0,
    "per_layer_model_projection.weight": 0,
    "per_layer_model_projection.lora_B.weight": 0,
}


def loader(config: Any) -> tuple[Any, Any]:
    """The class that loads a checkpoint for generating text, and the configuration to give it."""
    if config.model_type == "gemma3n":  # its vision tower needs timm
        return AutoModelForCausalLM, config.get_text_config()
    is_wrapper = (
        type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING and type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    )
    return AutoModelForImageTextToText if is_wrapper else AutoModelForCausalLM, config


def blocks(model: Any) -> nn.ModuleList:
    body = _body(model)
    return getattr(body, _attribute(body, _BLOCK_LISTS))


def remove_final_norm(model: Any) -> None:
    """Make the model's last hidden state the raw output of its last block."""
    body = _body(model)
    setattr(body, _attribute(body, _FINAL_NORMS), nn.Identity())
    if hasattr(body, "altup_unembed_projections"):
        # Gemma 3n ends with the mean of its streams, so all are made the first.
        body.altup_unembed_projections = nn.ModuleList(nn.Identity() for _ in body.altup_unembed_projections)
        blocks(model)[-1].register_forward_hook(lambda _, __, streams: streams[:1].expand_as(streams))


def edit_output(output: Any, edit: Callable[[Tensor], Tensor | None]) -> Any:
    """A block's output, with `edit` applied to its residual stream, [batch, positions, width]. None leaves it."""
    if isinstance(output, tuple):
        return (edit_output(output[0], edit), *output[1:])
    has_streams = output.ndim == 4  # Gemma 3n carries several, of which attention reads the first
    if (edited := edit(output[0].clone() if has_streams else output)) is None:
        return output
    return torch.cat([edited[None], output[1:]]) if has_streams else edited


def linear_maps(model: Any, block_count: int | None = None) -> dict[str, Any]:
    """Those in the first blocks, by name. Llama 4's router is one only by descent, and returns a pair."""
    inside = set(blocks(model)[:block_count].modules())
    found = {name: one for name, one in model.named_modules() if one in inside and isinstance(one, nn.Linear | Conv1D)}
    return {name: one for name, one in found.items() if type(one).__name__ != "Llama4Router"}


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
    by_block = text.to_dict().get("per_layer_config")
    for name, value in list(vars(text).items()):
        if name.endswith(_BY_BLOCK) and isinstance(value, list) and len(value) == whole:
            setattr(text, name, value[:block_count])
    if getattr(text, "num_kv_shared_layers", 0):  # the last ones
        text.num_kv_shared_layers = max(0, text.num_kv_shared_layers - (whole - block_count))
    text.num_hidden_layers = block_count
    if by_block:
        text.per_layer_config = {block: own for block, own in by_block.items() if int(block) < block_count}
    return config


def is_cut_with_blocks(tensor_name: str) -> bool:
    return tensor_name.endswith(tuple(_AXIS_OF_BLOCKS))


def cut_tensor(name: str, tensor: Tensor, config: Any) -> Tensor:
    """The part of a stored tensor that a model with this configuration's blocks needs."""
    for ending, axis in _AXIS_OF_BLOCKS.items():
        if name.endswith(ending):
            size = depth(config) * config.get_text_config().hidden_size_per_layer_input
            return tensor[:, :size] if axis else tensor[:size]
    return tensor


def restored_config(stored: dict[str, Any]) -> Any:
    config = AutoConfig.for_model(**copy.deepcopy(stored))
    if stored.get("layer_types") and config.layer_types != stored["layer_types"]:
        config.layer_types = list(stored["layer_types"])  # Gemma 4 makes the last block global, even in a cut model
    return config


def shape(config: Any) -> dict[str, Any]:
    """The settings in which two checkpoints of one architecture agree."""
    return {name: getattr(config.get_text_config(), name, None) for name in _SHAPE}


def text_model(model: Any) -> Any:
    """The stack of blocks with its embeddings, without the output head or a vision tower."""
    stack = getattr(model.base_model, "language_model", model.base_model)
    return stack.model if hasattr(stack, "lm_head") and hasattr(stack, "model") else stack  # Llama 4 names no base


def _body(model: Any) -> Any:
    stack = text_model(model)
    return getattr(stack, "decoder", stack)


def _attribute(body: Any, names: tuple[str, ...]) -> str:
    for name in names:
        if hasattr(body, name):
            return name
    raise UserError(f"The architecture {type(body).__name__} is not supported: it has none of {', '.join(names)}.")
