"""Mistral's own copy of the weights, `consolidated*.safetensors`, which vLLM loads in place of the usual files."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from probes.errors import UserError, first_line


@lru_cache(maxsize=16)
def require_same_weights(name: str, copies: tuple[Path, ...], usual: tuple[Path, ...], versions: object) -> None:
    """Then one fingerprint stands for both. Tools that change a model write only the usual files.

    `versions` only keys the cache.
    """
    known = {signature for file in usual for _, signature in _signatures(file)}
    for file in copies:
        try:
            other = next((tensor for tensor, signature in _signatures(file) if signature not in known), None)
        except SafetensorError as error:
            raise UserError(f"{file} is damaged ({first_line(error)}).") from None
        if other is not None:
            raise UserError(
                f"{name} holds two different models: {other!r} in {file.name} differs from model*.safetensors. "
                f"vLLM would serve {file.name}, which is not what the guard reads. Remove it."
            )


def _signatures(file: Path) -> Iterator[tuple[str, bytes]]:
    """Equal whatever a tensor is called, in 16 or 32 bits, and in any order of rows: the layouts differ in those."""
    with safe_open(file, "pt") as tensors:
        for name in tensors.keys():  # noqa: SIM118
            if (tensor := tensors.get_tensor(name)).numel() > 1:
                rows = tensor.flatten(1) if tensor.ndim > 1 else tensor[None]
                sums = [part.bfloat16().half().view(torch.int16).sum(1, dtype=torch.int64) for part in rows.split(1024)]
                yield name, hashlib.sha256(torch.cat(sums).sort().values.numpy().data).digest()
