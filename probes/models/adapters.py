"""Merging a PEFT adapter into a model, which may be cut to its first blocks or to its text model."""

import re
import warnings
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from probes.errors import UserError
from probes.models import architectures
from probes.models.sources import ADAPTER_CONFIG, Part, read_json, weight_files

_PREFIX = "base_model.model."
# One module is `model.layers.0`, `language_model.model.layers.0` or `model.language_model.layers.0`, depending on the
# class and the version of transformers with which the adapter was trained.
_WRAPPERS = re.compile(r"^(?:(?:model|language_model)\.)+")
_NOT_TEXT = re.compile(r"(?:embed_)?(?:vision|visual|audio)|multi_modal|mtp\b")
_MODULE = re.compile(r"(.*?)((?:\.base_layer)*\.(?:lora_|ia3_|weight$|bias$).*)?")


def merged(model: Any, adapter: Part, is_cut: bool, is_multimodal: bool) -> Any:
    from peft import PeftConfig, get_peft_model, set_peft_model_state_dict

    (file,) = weight_files(adapter)
    if read_json(adapter.folder / ADAPTER_CONFIG).get("megatron_config"):  # PEFT would import the module that it names
        raise UserError(f"The adapter {adapter.name} is for Megatron, which is not supported.")
    try:
        with safe_open(file, "pt") as stored:
            names = [name for name in stored.keys() if not is_cut or _is_in_first_blocks(name, model)]  # noqa: SIM118
            tensors = {name: architectures.cut_tensor(name, stored.get_tensor(name), model.config) for name in names}
        with warnings.catch_warnings(action="ignore"):
            config = PeftConfig.from_pretrained(adapter.folder)
            if is_multimodal or any(".language_model." in name for name in tensors):
                tensors = _renamed(tensors, model, config)
            if not tensors:
                return model  # it changes only what was not loaded
            adapted = get_peft_model(model, config)
            result = set_peft_model_state_dict(adapted, tensors)
            if result.unexpected_keys:
                raise ValueError(f"the model has no place for {result.unexpected_keys[0]}")
            # PEFT leaves such a layer as it was initialised, so the model would not be the one that was trained.
            if missing := [name for name in result.missing_keys if ".lora_" in name]:
                raise ValueError(f"it lacks {missing[0]}")
            return adapted.merge_and_unload()
    except (ValueError, TypeError, KeyError, RuntimeError, AttributeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:300]
        raise UserError(f"The adapter {adapter.name} does not fit the model before it: {cause}") from None


def _bare(name: str) -> str:
    return _WRAPPERS.sub("", name.removeprefix(_PREFIX))


def _is_in_first_blocks(name: str, model: Any) -> bool:
    block = re.search(r"\.(?:layers|h|blocks)\.(\d+)\.", name)
    return not _NOT_TEXT.match(_bare(name)) and (block is None or int(block[1]) < architectures.depth(model.config))


def _renamed(tensors: dict[str, Tensor], model: Any, config: Any) -> dict[str, Tensor]:
    """The tensors under this model's names, without those of towers that it lacks. `config` is changed to match."""
    modules = {_bare(name): (name, module) for name, module in model.named_modules()}
    renamed, targets = {}, set()
    for name, tensor in tensors.items():
        path, rest = _MODULE.fullmatch(_bare(name)).groups("")  # type: ignore[union-attr]
        if path in modules:
            own, module = modules[path]
            renamed[f"{_PREFIX}{own}{rest}"] = tensor
            targets |= {own} if ".lora_" in rest and hasattr(module, "weight") else set()
        elif not _NOT_TEXT.match(path):
            raise ValueError(f"the model has no place for {name}")
    if targets:
        config.target_modules, config.exclude_modules = targets, None
        config.layers_to_transform = config.layers_pattern = None
        for setting in ("rank_pattern", "alpha_pattern"):
            setattr(config, setting, {_bare(key): value for key, value in (getattr(config, setting) or {}).items()})
    return renamed
