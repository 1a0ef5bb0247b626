"""A model's identity: hashes of its stored tensors, which do not depend on sharding or on how floats were merged."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from probes.errors import UserError, first_line
from probes.models.consolidated import require_same_weights
from probes.models.sources import ADAPTER_CONFIG, Part, Source, consolidated_files, origin, read_json, weight_files

# An adapter's effect depends on these settings as well as on its tensors.
_ADAPTER_SCALING = ("lora_alpha", "alpha_pattern", "use_rslora")


def fingerprint(source: Source) -> list[str]:
    """One hash for each checkpoint that went into the model, in order. An export has the hashes of its source."""
    hashes: list[str] = []
    for part in source.parts:
        own, recorded = stored_hash(part), origin(part.folder)
        hashes += recorded["fingerprint"] if recorded.get("tensors") == own else [own]
    return hashes


def stored_hash(part: Part) -> str:
    digest = hashlib.sha256()
    files = tuple(weight_files(part))
    tensors = [item for file in files for item in _tensor_hashes(file, _version(file))]
    if copies := tuple(consolidated_files(part)):
        require_same_weights(part.name, copies, files, tuple(map(_version, copies + files)))
    digest.update(json.dumps(sorted(tensors)).encode())
    if (part.folder / ADAPTER_CONFIG).is_file():
        config = read_json(part.folder / ADAPTER_CONFIG)
        digest.update(json.dumps([config.get(key) or None for key in _ADAPTER_SCALING], sort_keys=True).encode())
    return digest.hexdigest()


def _version(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@lru_cache(maxsize=256)
def _tensor_hashes(file: Path, version: object) -> list[tuple[str, str, list[int], str]]:
    """`version` only keys the cache: the base and unlearned models usually share their large files."""
    hashes = []
    try:
        with safe_open(file, "pt") as tensors:
            for name in tensors.keys():  # noqa: SIM118
                tensor = tensors.get_tensor(name)
                content = hashlib.sha256(tensor.reshape(-1).view(torch.uint8).numpy().data).hexdigest()
                hashes.append((name, str(tensor.dtype), list(tensor.shape), content))
    except SafetensorError as error:
        raise UserError(f"{file} is damaged ({first_line(error)}).") from None
    return hashes
