"""A tap: the first blocks of a model, which give its residual stream and cannot generate."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from accelerate import init_empty_weights
from transformers import AutoModel

from probes.errors import UserError
from probes.models import architectures
from probes.models.batching import batches_by_length
from probes.models.checkpoints import load_config, load_model, pick_device, pick_dtype, require_local_code
from probes.models.options import ModelOptions
from probes.models.sources import Source


class Tap:
    def __init__(self, stack: Any) -> None:
        architectures.remove_final_norm(stack)
        self._stack = stack.eval().requires_grad_(False)
        for layer in stack.modules():
            if type(layer) is torch.nn.Linear:
                layer.weight.data = arrange_for_few_rows(layer.weight.data)

    @classmethod
    def from_source(cls, source: Source, layer: int, options: ModelOptions) -> "Tap":
        """Tap the output of block number `layer`, counted from 1."""
        depth = architectures.depth(load_config(source))
        if not 1 <= layer <= depth:
            raise UserError(f"--layer must be between 1 and {depth}, the depth of {source}; got {layer}.")
        return cls(architectures.text_model(load_model(source, options, layer)))

    @classmethod
    def from_tensors(cls, config: dict[str, Any], tensors: dict[str, torch.Tensor], options: ModelOptions) -> "Tap":
        """The inverse of `config` and `tensors`."""
        require_local_code(config, "The bundle")
        dtype, device = pick_dtype(options), pick_device(options)
        with init_empty_weights(include_buffers=False):
            stack = AutoModel.from_config(architectures.restored_config(config), dtype=dtype, trust_remote_code=False)
        architectures.remove_final_norm(stack)
        cast = {name: value.to(dtype) if value.is_floating_point() else value for name, value in tensors.items()}
        stack.load_state_dict(cast, assign=True)
        return cls(stack.to(device))

    @property
    def config(self) -> dict[str, Any]:
        return {key: value for key, value in self._stack.config.to_dict().items() if key != "_name_or_path"}

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        return {name: value.cpu().contiguous() for name, value in self._stack.state_dict().items()}

    @cached_property
    def device(self) -> torch.device:
        return self._stack.device

    @property
    def width(self) -> int:
        return int(self._stack.config.hidden_size)

    @property
    def context_length(self) -> int:
        return architectures.context_length(self._stack.config)

    @torch.no_grad()
    def states(self, sequences: Sequence[Sequence[int]]) -> list[torch.Tensor]:
        """For each sequence of token ids, its float32 states, [tokens, width]."""
        states: dict[int, torch.Tensor] = {}
        for batch in batches_by_length([len(sequence) for sequence in sequences]):
            rows = [torch.tensor(sequences[index]) for index in batch]
            # Attention is causal, so padding on the right needs no mask and changes no state.
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.device)
            output = self._stack(input_ids=ids, use_cache=False).last_hidden_state.float()
            states |= {index: output[row, : len(sequences[index])] for row, index in enumerate(batch)}
        return [states[index] for index in range(len(sequences))]

    @torch.no_grad()
    def masked_states(self, ids: torch.Tensor, positions: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
        """[rows, tokens, width] in float32, where `visible[row, token]` says which tokens a token may attend to."""
        device, dtype = self.device, self._stack.dtype
        mask = torch.where(visible, 0.0, torch.finfo(dtype).min).to(device, dtype)[:, None]
        inputs = {"input_ids": ids.to(device), "position_ids": positions.to(device), "attention_mask": mask}
        return self._stack(**inputs, use_cache=False).last_hidden_state.float()

    def share_embeddings(self, other: "Tap") -> None:
        """Keep one copy if both have the same: they are most of a tap, and unlearning seldom changes them."""
        own, others = self._stack.get_input_embeddings(), other._stack.get_input_embeddings()
        if torch.equal(own.weight, others.weight):
            own.weight = others.weight


def arrange_for_few_rows(weight: torch.Tensor) -> torch.Tensor:
    """The same matrix, stored by columns. On a CPU, `rows @ weight.T` is then up to a third faster for a short text."""
    return weight.T.contiguous().T if weight.device.type == "cpu" else weight
