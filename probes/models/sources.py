"""Where a model's files are. MODEL is a hub id (`@revision` may follow) or a folder, with adapters appended by `+`."""

import errno
import json
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, LocalEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars

from probes.errors import UserError, first_line

ADAPTER_CONFIG = "adapter_config.json"
ORIGIN_FILE = "unlearn_guard.json"  # what `export`, `train` and `unlearn` made a folder from

_WANTED = ["*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken", "model*.safetensors", "adapter_model.safetensors"]
_LONE_WEIGHTS = ("model.safetensors", "adapter_model.safetensors")
_MAX_ADAPTER_CHAIN = 16


@dataclass(frozen=True)
class Part:
    name: str  # a hub id, or an absolute path
    folder: Path


@dataclass(frozen=True)
class Source:
    """A model's files on this machine: whole weights, and the adapters to merge into them in order."""

    base: Part
    adapters: tuple[Part, ...] = ()

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.base, *self.adapters)

    def __str__(self) -> str:
        return "+".join(part.name for part in self.parts)


def locate(model: str, relative_to: Path = Path()) -> Source:
    """Find every part of MODEL, downloading from the hub where needed."""
    parts = _parts(model, relative_to)
    while _is_adapter(parts[0]):
        recorded = origin(parts[0].folder).get("parent")
        parent = recorded or read_json(parts[0].folder / ADAPTER_CONFIG).get("base_model_name_or_path")
        if not parent or len(parts) > _MAX_ADAPTER_CHAIN:
            raise UserError(f"The adapter {parts[0].name} does not name its base model. Write BASE+{parts[0].name}.")
        try:
            parts = _parts(parent, parts[0].folder if recorded else relative_to) + parts
        except UserError as error:
            raise UserError(f"{error} It is the base of {parts[0].name}; write BASE+ADAPTER to name another.") from None
    base, *adapters = parts
    has_weights = (base.folder / "config.json").is_file() and any(base.folder.glob("model*.safetensors*"))
    if not has_weights and (consolidated_files(base) or (base.folder / "params.json").is_file()):
        raise UserError(
            f"{base.name} is only in Mistral's own format (params.json and consolidated*.safetensors). Name the same "
            "model in Hugging Face's format, or convert it with transformers' convert_mistral_weights_to_hf.py."
        )
    if not (base.folder / "config.json").is_file():
        raise UserError(f"{base.name} is not a model: it has neither config.json nor {ADAPTER_CONFIG}.")
    for adapter in adapters:
        if not _is_adapter(adapter):
            raise UserError(f"{adapter.name} follows a + but is not a PEFT adapter: it has no {ADAPTER_CONFIG}.")
    return Source(base, tuple(adapters))


def weight_files(part: Part) -> list[Path]:
    """Exactly the files that will be loaded, since a fingerprint is taken of them."""
    names = ["adapter_model.safetensors"] if _is_adapter(part) else _weight_names(part)
    for name in names:
        if not (name.endswith(".safetensors") and (part.folder / name).is_file()):
            found = "names" if (part.folder / name).is_file() else "has no"
            raise UserError(f"{part.name} {found} {name}. Weights must be safetensors; pickles are never loaded.")
    return [part.folder / name for name in names]


def consolidated_files(part: Part) -> list[Path]:
    return [] if _is_adapter(part) else sorted(part.folder.glob("consolidated*.safetensors"))


def _weight_names(part: Part) -> list[str]:
    whole, index, config = (
        "model.safetensors",
        part.folder / "model.safetensors.index.json",
        part.folder / "config.json",
    )
    if config.is_file() and read_json(config).get("transformers_weights") not in (None, whole, index.name):
        raise UserError(f"{config} names other weights in `transformers_weights`, which is not supported.")
    if not index.is_file():
        return [whole]
    shards = read_json(index).get("weight_map")
    names = sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []
    if not names or any(Path(name).name != name for name in names):
        raise UserError(f"{index} must list files in its own folder.")
    if names != [whole] and (part.folder / whole).exists():
        raise UserError(f"{part.name} has both {whole} and shards, and servers differ in which they load. Remove one.")
    return names


def origin(folder: Path) -> dict[str, Any]:
    return read_json(folder / ORIGIN_FILE) if (folder / ORIGIN_FILE).is_file() else {}


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({first_line(error)}).") from None
    if not isinstance(value, dict):
        raise UserError(f"{path} must hold a JSON object.")
    return value


def find_part(name: str, relative_to: Path = Path()) -> Part:
    path = relative_to / Path(name).expanduser()
    if name and path.is_dir():
        return Part(str(path.resolve()), path.resolve())
    if not name or name.startswith((".", "/", "~")) or name.partition("@")[0].count("/") > 1 or path.exists():
        raise UserError(f"There is no model folder at '{name}'.")
    return Part(name, _download(name))


def _parts(model: str, relative_to: Path) -> list[Part]:
    pieces, parts = model.split("+"), []
    while pieces:
        # A folder's own name may hold a plus sign.
        folders = (n for n in range(len(pieces), 1, -1) if (relative_to / "+".join(pieces[:n])).is_dir())
        count = next(folders, 1)
        parts.append(find_part("+".join(pieces[:count]), relative_to))
        pieces = pieces[count:]
    return parts


def _is_adapter(part: Part) -> bool:
    return (part.folder / ADAPTER_CONFIG).is_file()


def _download(name: str) -> Path:
    repo, _, revision = name.partition("@")
    options: dict[str, Any] = {"revision": revision or None, "allow_patterns": _WANTED, "ignore_patterns": ["*/*"]}
    try:
        is_cached = any(
            isinstance(try_to_load_from_cache(repo, file, revision=revision or None), str) for file in _LONE_WEIGHTS
        )
        with disable_progress_bars() if is_cached else nullcontext():
            return Path(snapshot_download(repo, **options))
    except GatedRepoError:
        raise UserError(f"{name} is gated. Accept its terms on the hub and set HF_TOKEN.") from None
    except (HfHubHTTPError, ValueError) as error:
        if not isinstance(error, LocalEntryNotFoundError):
            raise UserError(f"{name} is neither a folder nor a model that the hub will give us.") from None
        raise _unreachable(name, error) from None
    except Exception as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        raise _unreachable(name, error) from None


def _unreachable(name: str, error: Exception) -> UserError:
    if isinstance(error.__cause__, HfHubHTTPError) and error.__cause__.response.status_code < 500:
        return UserError(f"{name} is neither a folder nor a model that the hub will give us.")
    return UserError(
        f"{name} is not a folder, is not downloaded yet, and the hub cannot be reached. Check the network."
    )
