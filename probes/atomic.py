"""Writing files and folders so that an interruption, or a loss of power, leaves the old state or the new one."""

import glob
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from probes.errors import UserError


def write_file(path: Path, data: bytes) -> None:
    with new_file(path) as partial:
        partial.write_bytes(data)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a file to write, which replaces `path`, and keeps its permissions, once the block has finished."""
    partial = _partial_name(path)
    try:
        with _naming(path):
            yield partial
            if path.exists():
                shutil.copymode(path, partial)
            _flush(partial)
            _rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def require_free(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise UserError(f"{path} already exists. Remove it or choose another --out.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, which takes the name `path` only once the block has finished."""
    require_free(path)
    target = path.resolve()
    partial = _partial_name(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with _only_writer(target):
        # What a killed run left is as confidential as the result, and nobody looks for a hidden folder.
        for killed in target.parent.glob(f".{glob.escape(target.name)}.????????.partial"):
            shutil.rmtree(killed, ignore_errors=True)
        try:
            with _naming(path, partial):
                partial.mkdir()
                yield partial
                for file in filter(Path.is_file, partial.rglob("*")):
                    # safetensors ignores the umask, and then a container's own user could not read its files.
                    file.chmod(partial.stat().st_mode & 0o666)
                    _flush(file)
                _flush_folder(partial)
                _rename(partial, target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def _only_writer(path: Path) -> Iterator[None]:
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is writing {path}. Wait for it or choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def _naming(path: Path, partial: Path | None = None) -> Iterator[None]:
    """A failed write is an OSError about `path`. With `partial`, errors about files outside it keep their name."""
    try:
        yield
    except OSError as error:
        if partial and error.filename and not Path(error.filename).is_relative_to(partial):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    except Exception as error:
        # safetensors and tokenizers report it only in the text of their own exceptions.
        if not isinstance(error, UserError) and (code := re.search(r"\(os error (\d+)\)", str(error))):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from None
        raise


def _rename(partial: Path, path: Path) -> None:
    partial.replace(path)
    _flush_folder(path.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _flush_folder(folder: Path) -> None:
    with suppress(OSError):  # some network volumes cannot
        _flush(folder)


def _partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
