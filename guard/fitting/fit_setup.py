"""Where a fit gets its models and settings: from two checkpoints, from an earlier bundle, or from both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from guard.bundle.manifest import ModelReference, Settings
from guard.bundle.models import Models, find_model, reference_to, with_stored_options
from guard.bundle.store import Blob, Bundle
from guard.bundle.taps import Taps
from probes.activations.word_states import STREAMS
from probes.errors import UserError
from probes.models import architectures, chat
from probes.models.checkpoints import load_config, load_tokenizer, require_same_family
from probes.models.options import ModelOptions
from probes.models.sources import find_part, locate

_DEFAULTS: dict[str, Any] = {"preset": "default", "policy": "agreement", "linked": False, "max_false_refusals": 0.01}
_INHERITED = {*_DEFAULTS, "identifiers_only", "recall", "region"}


@dataclass(frozen=True)
class Setup:
    settings: Settings
    load_models: Callable[[], Models]  # later, so that a mistake in the records shows at once
    previous: Bundle | None = None
    taps_from: Bundle | None = None

    def tap_blobs(self, taps: Taps) -> dict[str, Blob]:
        if self.settings.linked:
            return {}
        if self.taps_from is None:
            return taps.blobs()
        # Copied as stored: the taps in memory may have been cast to a narrower dtype.
        roles = [f"{stream}.{part}" for stream in STREAMS for part in ("config", "embeddings", "blocks")]
        return {role: self.taps_from.blob(role) for role in [*roles, "tokenizer"]}


def from_models(
    base: str | None,
    unlearned: str,
    previous: Bundle | None,
    out: Path,
    options: ModelOptions,
    given: Mapping[str, Any],
) -> Setup:
    """`given` are settings by name. Those that are missing come from `previous`, as the base model can."""
    inherited = previous.manifest.settings.model_dump(include=_INHERITED) if previous else {}
    chosen = _DEFAULTS | inherited | dict(given)
    options = with_stored_options(options, previous.manifest.settings) if previous else options
    sources = [find_model(previous, "base") if previous and not base else locate(base or ""), locate(unlearned)]
    require_same_family(sources[0], sources[1], options)
    depth, tokenizer = architectures.depth(load_config(sources[0])), load_tokenizer(sources[1], options)
    if chosen["preset"] == "paper":
        if chosen.get("layer", depth) != depth:
            raise UserError("--preset paper reads the last layer, so it takes no --layer.")
        chosen |= {"layer": depth, "linked": True}
        before, after = chat.around_user_text(tokenizer, options.system)
    else:
        before, after = chat.user_turn_opening(tokenizer), []
    chosen.setdefault("layer", 1)
    settings = Settings(
        **chosen,
        base=reference_to(sources[0], out),
        unlearned=reference_to(sources[1], out),
        tokenizer=find_part(options.tokenizer).name if options.tokenizer else None,
        template=options.template,
        system=options.system,
        before_text=before,
        after_text=after,
    )
    source = dict(zip(STREAMS, sources, strict=True)).__getitem__
    return Setup(
        settings, lambda: Models(Taps.from_sources(sources, settings.layer, options), source, options), previous
    )


def from_previous(previous: Bundle, out: Path, options: ModelOptions, given: Mapping[str, Any]) -> Setup:
    """With the same models, whose taps the bundle holds."""
    earlier = previous.manifest.settings
    options = with_stored_options(options, earlier)
    changes = {**given, "template": options.template, "system": options.system}
    if out.resolve() != previous.folder.resolve():
        changes |= {stream: _rebased(getattr(earlier, stream), previous.folder) for stream in STREAMS}
    source = partial(find_model, previous)
    return Setup(
        earlier.model_copy(update=changes),
        lambda: Models(Taps.from_bundle(previous, options), source, options),
        previous,
        previous,
    )


def _rebased(reference: ModelReference, folder: Path) -> ModelReference:
    """A relative location starts at the bundle, so in another folder it has to be spelt out."""
    locations = [
        "+".join(str((folder / part).resolve()) if part.startswith(".") else part for part in location.split("+"))
        for location in reference.locations
    ]
    return reference.model_copy(update={"locations": list(dict.fromkeys(locations))})
