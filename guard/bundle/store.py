"""A bundle on disk: immutable data files named by their hash, and a manifest that is replaced last, by one rename."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from pydantic import ValidationError

from guard.bundle.manifest import FORMAT_VERSION, READABLE_VERSIONS, Manifest
from probes.atomic import new_folder, require_free, write_file
from probes.errors import UserError

if TYPE_CHECKING:
    import torch

MANIFEST = "manifest.json"
AUDIT_ROLE = "audit"
_DATA_FILE = re.compile(r"[0-9a-f]{64}\.(json|safetensors)")
_LOCK_SECONDS = 120
_SETTINGS_SINCE = {"identifiers_only": 2, "recall": 3, "region": 3}


@dataclass(frozen=True)
class Blob:
    data: bytes
    suffix: str

    @classmethod
    def of_json(cls, value: Any) -> "Blob":
        return cls(json.dumps(value).encode(), "json")

    @classmethod
    def of_tensors(cls, tensors: dict[str, "torch.Tensor"]) -> "Blob":
        from safetensors.torch import save

        return cls(save(tensors), "safetensors")

    @property
    def name(self) -> str:
        return f"{hashlib.sha256(self.data).hexdigest()}.{self.suffix}"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    identity: str  # the manifest's hash

    @classmethod
    def open(cls, folder: str | Path) -> "Bundle":
        path = Path(folder) / MANIFEST
        try:
            data = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            raise UserError(f"{folder} is not a bundle: it has no {MANIFEST}. `unlearn-guard fit` makes one.") from None
        return cls(Path(folder).absolute(), _parsed(data, path), hashlib.sha256(data).hexdigest())

    @property
    def contents_hash(self) -> str:
        """Of all that changes a score. Decision logs carry it, so for one bundle it is the same in every release."""
        left_out = {"files": {AUDIT_ROLE}} | _newer_fields(self.manifest)
        contents = self.manifest.model_dump_json(include={"settings", "files"}, exclude=left_out)
        return hashlib.sha256(contents.encode()).hexdigest()

    def blob(self, role: str) -> Blob:
        if (name := self.manifest.files.get(role)) is None:
            raise UserError(f"The bundle {self.folder} is damaged: its manifest lists no {role}.")
        path = self.folder / name
        # Kubernetes mounts a folder as links into a subfolder, so only a link that leaves it is refused.
        is_inside = Path(os.path.realpath(path)).is_relative_to(self.folder.resolve())
        if not is_inside or (path.exists() and not path.is_file()):
            raise UserError(f"The bundle {self.folder} is damaged: {name} ({role}) is not a file inside it.")
        try:
            blob = Blob(path.read_bytes(), name.partition(".")[2])
        except OSError as error:
            raise UserError(f"The bundle {self.folder} is damaged: {name} ({role}): {error.strerror}.") from None
        if blob.name != name:
            raise UserError(f"The bundle {self.folder} is damaged: {name} ({role}) does not match its hash.")
        return blob

    def verify(self) -> None:
        for role in self.manifest.files:
            self.blob(role)

    def json(self, role: str) -> Any:
        try:
            return json.loads(self.blob(role).data)
        except (ValueError, RecursionError):
            raise UserError(f"The bundle {self.folder} is damaged: its {role} file is not JSON.") from None

    def tensors(self, role: str) -> dict[str, "torch.Tensor"]:
        from safetensors.torch import load

        return load(self.blob(role).data)

    def with_threshold(self, threshold: float) -> "Bundle":
        """Write the threshold, unless someone else has changed the bundle since it was opened."""
        if not 0 < threshold <= 1:
            raise UserError(f"A threshold must be above 0 and at most 1; got {threshold}.")
        return self._changed({"threshold": float(threshold)})

    def with_blob(self, role: str, blob: Blob) -> "Bundle":
        """Add or replace one data file, on the same condition."""
        return self._changed({"files": self.manifest.files | {role: blob.name}}, blob)

    def _changed(self, fields: dict[str, Any], *blobs: Blob) -> "Bundle":
        with _lock(self.folder):
            if Bundle.open(self.folder).identity != self.identity:
                raise UserError(f"{self.folder} has changed since it was loaded. Load it again first.")
            for blob in blobs:
                write_file(self.folder / blob.name, blob.data)
            return _publish(self.folder, self.manifest.model_copy(update=fields))


def require_writable(folder: Path) -> None:
    """Fail before the work, not after it."""
    if not (folder / MANIFEST).is_file():
        require_free(folder)
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"{folder} cannot be written: {nearest} is not a writable folder.")


def write_bundle(folder: Path, blobs: Mapping[str, Blob], manifest_for: Callable[[dict[str, str]], Manifest]) -> Bundle:
    """Create a bundle, or replace one in place while servers go on reading it."""
    names = {role: blob.name for role, blob in blobs.items()}
    manifest = manifest_for(names)

    def fill(target: Path) -> None:
        for name, blob in {names[role]: blob for role, blob in blobs.items()}.items():
            write_file(target / name, blob.data)
        _publish(target, manifest)

    if not (folder / MANIFEST).is_file():
        with new_folder(folder) as partial:
            fill(partial)
        return Bundle.open(folder)
    with _lock(folder):
        # The outgoing files stay for one more generation: a server may be in the middle of loading them.
        outgoing = (folder / MANIFEST).read_text(errors="replace")
        fill(folder)
        for file in folder.iterdir():
            is_stale = _DATA_FILE.fullmatch(file.name) and file.name not in outgoing and file.name not in names.values()
            if is_stale or file.suffix == ".partial":
                file.unlink()
        return Bundle.open(folder)


def _publish(folder: Path, manifest: Manifest) -> Bundle:
    text = manifest.model_dump_json(indent=2, exclude=_newer_fields(manifest))
    write_file(folder / MANIFEST, text.encode() + b"\n")
    return Bundle.open(folder)


def _newer_fields(manifest: Manifest) -> dict[str, set[str]]:
    """The release that wrote a bundle refuses fields that it does not know."""
    return {"settings": {name for name, since in _SETTINGS_SINCE.items() if since > manifest.format_version}}


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / ".lock", timeout=_LOCK_SECONDS)


def _parsed(data: bytes, path: Path) -> Manifest:
    try:
        version = json.loads(data)["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UserError(f"{path} is damaged, or is not a bundle's manifest.") from None
    if version not in READABLE_VERSIONS:
        raise UserError(f"{path} has format version {version}; this release reads up to {FORMAT_VERSION}. Upgrade.")
    try:
        return Manifest.model_validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{path} is damaged: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
