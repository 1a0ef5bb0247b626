"""The folder beside --out from which an interrupted run resumes. Nothing in it can be loaded as a model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from probes.atomic import new_file, new_folder, require_free
from probes.errors import UserError


class Workspace:
    def __init__(self, out: Path, identity: dict[str, Any]) -> None:
        """`identity` is everything that decides the weights. A run resumes only if all of it is unchanged."""
        self.out = out.resolve()
        self.folder = self.out.with_name(f"{self.out.name}.unfinished")
        self.identity = json.loads(json.dumps(identity))
        self._state = self.folder / "state.safetensors"
        self._lock = FileLock(self.folder / "lock", timeout=0)

    def __enter__(self) -> "Workspace":
        require_free(self.out)
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another run is writing {self.out}. Wait for it or choose another --out.") from None
        return self

    def __exit__(self, *error: object) -> None:
        for killed in self.folder.glob("*.partial"):
            killed.unlink()
        if not self._state.exists():
            Path(self._lock.lock_file).unlink(missing_ok=True)
            if not any(self.folder.iterdir()):
                self.folder.rmdir()
        self._lock.release()

    def saved_progress(self) -> dict[str, Any] | None:
        if not self._state.exists():
            return None
        try:
            with safe_open(self._state, "pt") as stored:
                identity, progress = (json.loads(stored.metadata()[key]) for key in ("identity", "progress"))
        except (SafetensorError, KeyError, TypeError, ValueError):
            raise UserError(f"{self._state} is damaged. Remove {self.folder} to start again.") from None
        if changed := [key for key in identity | self.identity if identity.get(key) != self.identity.get(key)]:
            raise UserError(
                f"{self.folder} holds an interrupted run that differs in: {', '.join(changed).replace('_', ' ')}. "
                "Repeat its command to resume it, or remove that folder to start again."
            )
        return dict(progress)

    def saved_tensors(self) -> dict[str, Tensor]:
        return load_file(self._state)

    def save(self, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
        """One file and one rename, so that the weights and the step count cannot disagree."""
        with new_file(self._state) as partial:
            save_file(tensors, partial, {"identity": json.dumps(self.identity), "progress": json.dumps(progress)})

    def discard(self) -> None:
        self._state.unlink(missing_ok=True)

    @contextmanager
    def result(self) -> Iterator[Path]:
        """Yield a folder to fill, which becomes --out."""
        with new_folder(self.out) as folder:
            yield folder
        self.discard()
