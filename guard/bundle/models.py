"""Finding the models that a bundle was fitted on, and refusing any other."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from guard.bundle.manifest import ModelReference, Settings
from guard.bundle.store import Bundle
from probes.errors import UserError
from probes.models import checkpoints
from probes.models.fingerprints import fingerprint
from probes.models.options import ModelOptions
from probes.models.sources import Source, locate

if TYPE_CHECKING:
    from guard.bundle.taps import Taps

_IN_MEMORY: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()


@dataclass(frozen=True)
class Models:
    """What detectors may read of the base and the unlearned model."""

    taps: "Taps"  # the first blocks, which a bundle holds
    source: Callable[[str], Source]  # finds a stream's whole model, or raises `UserError`
    options: ModelOptions
    load_whole: bool = True  # a server says no, and gives its detectors streams once its engine runs


def shared_model(source: Source, options: ModelOptions) -> Any:
    """The whole model, loaded once for all who hold it: the embedded engine, a detector, and its next snapshot."""
    key = (str(source), *fingerprint(source), checkpoints.pick_device(options), checkpoints.pick_dtype(options))
    if (model := _IN_MEMORY.get(key)) is None:
        model = _IN_MEMORY[key] = checkpoints.load_model(source, options)
        forward, lock = model.forward, threading.Lock()

        @wraps(forward)
        def in_turn(*arguments: Any, **options: Any) -> Any:
            with lock:  # some rotary embeddings keep frequencies for the length of the pass under way
                return forward(*arguments, **options)

        model.forward = in_turn
    return model


def reference_to(source: Source, bundle_folder: Path) -> ModelReference:
    """The relative location lets a bundle travel together with its models."""
    start = bundle_folder.resolve()
    relative = "+".join(os.path.relpath(p.name, start) if Path(p.name).is_absolute() else p.name for p in source.parts)
    return ModelReference(locations=list(dict.fromkeys([str(source), relative])), fingerprint=fingerprint(source))


def find_model(bundle: Bundle, stream: str, unlearned: str | None = None) -> Source:
    """The `base` or `unlearned` model, from where it was or, for the latter, from `unlearned`."""
    instead = unlearned if stream == "unlearned" else None
    reference: ModelReference = getattr(bundle.manifest.settings, stream)
    problems = []
    for location in [instead] if instead else reference.locations:
        try:
            source = locate(location, Path() if instead else bundle.folder)
        except UserError as error:
            problems.append(str(error))
            continue
        if fingerprint(source) == reference.fingerprint:
            return source
        problems.append(f"{source} does not have the weights that the bundle was fitted on.")
    hint = " If it has moved, name it with --model." if stream == "unlearned" and not instead else ""
    raise UserError(f"The {stream} model cannot be used: {problems[0]}{hint}")


def with_stored_options(options: ModelOptions, settings: Settings) -> ModelOptions:
    """What the user gives now wins over what `fit` was given."""
    return replace(
        options,
        tokenizer=options.tokenizer or settings.tokenizer,
        template=options.template or settings.template,
        system=settings.system if options.system is None else options.system,
    )
