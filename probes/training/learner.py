"""A model being changed: which weights move, their optimiser, and how the result is stored."""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from torch import Tensor

from probes.models import architectures
from probes.models.checkpoints import load_model, pick_dtype, save_model
from probes.models.options import ModelOptions
from probes.models.sources import ADAPTER_CONFIG, ORIGIN_FILE, Source
from probes.training import forward
from probes.training.examples import Example
from probes.training.settings import Tuning

# From one pass's scores and the examples' indices, a loss for each row.
Loss = Callable[[forward.Scores, list[int]], Tensor]

_MAX_GRADIENT_NORM = 1.0


class DivergedError(Exception):
    """A loss or a gradient is not finite."""


class Learner:
    """Dropout stays off, so a step depends on nothing but the weights, the optimiser and its rows."""

    def __init__(self, source: Source, options: ModelOptions, tuning: Tuning, layer: int | None = None) -> None:
        """With `layer`, losses read that block's output, and only the blocks up to it change."""
        self._source, self._options, self._layer, self._dtype = source, options, layer, pick_dtype(options)
        # Small updates vanish in 16 bits. PEFT keeps an adapter in 32 for the same reason.
        self.model = load_model(source, options if tuning.rank else replace(options, dtype="float32"), unpacked=True)
        torch.manual_seed(tuning.seed)
        self._adapted = _with_adapter(self.model, tuning.rank, layer) if tuning.rank else None
        if self._adapted is None:
            (self.model if layer is None else architectures.blocks(self.model)[:layer]).requires_grad_(True)
        self.model.eval()
        self._weights = {name: value for name, value in self.model.named_parameters() if value.requires_grad}
        self._optimizer = torch.optim.AdamW(self._weights.values(), weight_decay=0.0)

    def measure(self, examples: Sequence[Example]) -> forward.Scores:
        with self._precision():
            scores = forward.measure(self.model, examples)
        _require_finite(scores.nats)
        return scores

    def probability(self, examples: Sequence[Example]) -> float:
        return float(self.measure(examples).probabilities.mean())

    def accumulate(self, examples: Sequence[Example], batch: Sequence[int], loss: Loss) -> list[float]:
        """Add the gradient of the batch's mean loss. Returns each row's answer probability."""
        probabilities = torch.zeros(len(batch))
        for places in forward.passes([examples[row] for row in batch]):
            rows = [batch[place] for place in places]
            with self._precision():
                scores = forward.score(self.model, [examples[row] for row in rows], self._layer)
            total = loss(scores, rows).sum() / len(batch)
            _require_finite(total)
            total.backward()
            probabilities[places] = scores.probabilities.cpu()
        return probabilities.tolist()

    def update(self, learning_rate: float) -> None:
        _require_finite(torch.nn.utils.clip_grad_norm_(self._weights.values(), _MAX_GRADIENT_NORM))
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.step()
        self._optimizer.zero_grad()

    def state(self) -> dict[str, Tensor]:
        tensors = {}
        for name, weight in self._weights.items():
            for kind, value in {"weight": weight, **self._optimizer.state.get(weight, {})}.items():
                tensors[f"{name}/{kind}"] = value.detach().contiguous()
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        by_weight: dict[str, dict[str, Tensor]] = {name: {} for name in self._weights}
        for key, value in tensors.items():
            name, _, kind = key.rpartition("/")
            by_weight[name][kind] = value
        for name, weight in self._weights.items():
            weight.data.copy_(by_weight[name].pop("weight"))
        moments = {index: each for index, each in enumerate(by_weight.values()) if each}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})

    def save(self, folder: Path, tokenizer: Any, run: dict[str, Any]) -> None:
        if self._adapted is None:
            save_model(self.model.to(self._dtype), tokenizer, folder)
        else:
            self._save_adapter(self._adapted, folder)
            if self._options.tokenizer or self._options.template:
                tokenizer.save_pretrained(folder)  # the parent's would render prompts differently
        (folder / ORIGIN_FILE).write_text(json.dumps({"parent": str(self._source), "run": run}, indent=2) + "\n")

    def _save_adapter(self, adapted: Any, folder: Path) -> None:
        """PEFT's own `save_pretrained` would add a model card, and name the base by its place in the hub's cache."""
        tensors = get_peft_model_state_dict(adapted, save_embedding_layers=False)
        save_file(tensors, folder / "adapter_model.safetensors", metadata={"format": "pt"})
        config = adapted.peft_config["default"]
        name, _, revision = self._source.base.name.partition("@")
        is_local = self._source.base.name == str(self._source.base.folder)
        settings = {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": self._source.base.name if is_local else name,
            "revision": None if is_local else revision or None,
            "target_modules": sorted(config.target_modules),
            **{key: getattr(config, key) for key in ("r", "lora_alpha", "fan_in_fan_out")},
        }
        (folder / ADAPTER_CONFIG).write_text(json.dumps(settings, indent=2) + "\n")

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.model.device.type, self._dtype, enabled=self._dtype != self.model.dtype)


def _with_adapter(model: Any, rank: int, layer: int | None) -> Any:
    """Put LoRA on every linear map in the blocks, in place."""
    targets = list(architectures.linear_maps(model, layer))
    with warnings.catch_warnings(action="ignore"):
        return get_peft_model(model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets))


def _require_finite(values: Tensor) -> None:
    if not values.isfinite().all():
        raise DivergedError
