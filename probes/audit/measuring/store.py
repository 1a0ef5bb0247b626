"""Measurements on disk, named by everything that they depend on. This is both the cache and how an audit resumes."""

import hashlib
import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from probes.atomic import write_file

Arrays = dict[str, np.ndarray]

_VERSION = 1  # raise it when a measurement's meaning changes


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: object) -> Arrays | None:
        """None also for a damaged file, which is then measured again."""
        try:
            return load_file(self._path(key))
        except (FileNotFoundError, SafetensorError):
            return None

    def put(self, key: object, arrays: Arrays) -> None:
        write_file(self._path(key), save({name: np.ascontiguousarray(value) for name, value in arrays.items()}))

    def _path(self, key: object) -> Path:
        return self._folder / f"{hashlib.sha256(json.dumps([_VERSION, key]).encode()).hexdigest()}.safetensors"
