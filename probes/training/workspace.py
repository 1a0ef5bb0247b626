"""The folder beside --out from which an interrupted run resumes. Nothing in it can be loaded as a model."""

import glob
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from probes.atomic import new_folder, require_free
from probes.errors import UserError


class Workspace:
    def __init__(self, out: Path, identity: dict[str, Any]) -> None:
        """`identity` is everything that decides the weights. A run resumes only if all of it is unchanged."""
        self.out = out.resolve()
        self.folder = self.out.with_name(f"{self.out.name}.unfinished")
        self.identity = json.loads(json.dumps(identity))
        self._state = self.folder / "state.safetensors"
        self._partial = self.folder / "state.partial"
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
        self._partial.unlink(missing_ok=True)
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
        with _write_errors(self.folder):
            save_file(tensors, self._partial, {"identity": json.dumps(self.identity), "progress": json.dumps(progress)})
            _flush(self._partial)
            self._partial.replace(self._state)

    def discard(self) -> None:
        self._state.unlink(missing_ok=True)

    @contextmanager
    def result(self) -> Iterator[Path]:
        """Yield a folder to fill, which becomes --out."""
        for killed in self.out.parent.glob(f".{glob.escape(self.out.name)}.????????.partial"):
            shutil.rmtree(killed, ignore_errors=True)
        with _write_errors(self.out), new_folder(self.out) as folder:
            yield folder
            for file in folder.iterdir():
                file.chmod(folder.stat().st_mode & 0o666)  # safetensors ignores the umask, and lets only us read
                _flush(file)
        self.discard()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    """safetensors and tokenizers report a failed write only in the text of their own exceptions."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    except Exception as error:
        if code := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from None
        raise
