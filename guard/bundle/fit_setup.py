"""Where a fit gets its taps and settings: from two models, or from an earlier bundle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from guard.bundle.manifest import ModelReference, Preset, Settings
from guard.bundle.models import Models, find_model, reference_to, with_stored_options
from guard.bundle.store import Blob, Bundle
from guard.bundle.taps import Taps
from guard.policy.risk import Policy
from probes.activations.word_states import STREAMS
from probes.errors import UserError
from probes.models import architectures, chat
from probes.models.checkpoints import load_config, load_tokenizer, require_same_family
from probes.models.options import ModelOptions
from probes.models.sources import find_part, locate

DEFAULT_LAYER = 1
DEFAULT_MAX_FALSE_REFUSALS = 0.01


@dataclass(frozen=True)
class Setup:
    settings: Settings
    load_models: Callable[[], Models]  # later, so that a mistake in the records shows at once
    previous: Bundle | None = None

    def tap_blobs(self, taps: Taps) -> dict[str, Blob]:
        if self.settings.linked:
            return {}
        if self.previous is None:
            return taps.blobs()
        # Copied as stored: the taps in memory may have been cast to a narrower dtype.
        roles = [role for role in self.previous.manifest.files if role.endswith(("config", "embeddings", "blocks"))]
        return {role: self.previous.blob(role) for role in [*roles, "tokenizer"]}


def from_models(
    base: str,
    unlearned: str,
    out: Path,
    options: ModelOptions,
    preset: Preset = "default",
    policy: Policy = "agreement",
    layer: int | None = None,
    link: bool = False,
    max_false_refusals: float = DEFAULT_MAX_FALSE_REFUSALS,
    identifiers_only: bool = False,
) -> Setup:
    sources = [locate(base), locate(unlearned)]
    require_same_family(sources[0], sources[1], options)
    depth, tokenizer = architectures.depth(load_config(sources[0])), load_tokenizer(sources[1], options)
    if preset == "paper":
        if layer not in (None, depth):
            raise UserError("--preset paper reads the last layer, so it takes no --layer.")
        layer, (before, after) = depth, chat.around_user_text(tokenizer, options.system)
    else:
        layer, before, after = (
            min(DEFAULT_LAYER, depth) if layer is None else layer,
            chat.user_turn_opening(tokenizer),
            [],
        )
    settings = Settings(
        preset=preset,
        policy=policy,
        layer=layer,
        linked=link or preset == "paper",
        max_false_refusals=max_false_refusals,
        base=reference_to(sources[0], out),
        unlearned=reference_to(sources[1], out),
        tokenizer=find_part(options.tokenizer).name if options.tokenizer else None,
        template=options.template,
        system=options.system,
        before_text=before,
        after_text=after,
        identifiers_only=identifiers_only,
    )
    return Setup(
        settings,
        lambda: Models(
            Taps.from_sources(sources, settings.layer, options),
            dict(zip(STREAMS, sources, strict=True)).__getitem__,
            options,
        ),
    )


def from_previous(folder: Path, out: Path, options: ModelOptions, **changes: Any) -> Setup:
    """`changes` are the settings to replace, where they are not None."""
    previous = Bundle.open(folder)
    changes |= {"template": options.template, "system": options.system}
    if out.resolve() != folder.resolve():
        changes |= {
            stream: _rebased(getattr(previous.manifest.settings, stream), folder) for stream in ("base", "unlearned")
        }
    settings = previous.manifest.settings.model_copy(update={k: v for k, v in changes.items() if v is not None})
    return Setup(
        settings,
        lambda: Models(
            Taps.from_bundle(previous, options), partial(find_model, previous), with_stored_options(options, settings)
        ),
        previous,
    )


def _rebased(reference: ModelReference, folder: Path) -> ModelReference:
    """A relative location starts at the bundle, so in another folder it has to be spelt out."""
    locations = [
        "+".join(str((folder / part).resolve()) if part.startswith(".") else part for part in location.split("+"))
        for location in reference.locations
    ]
    return reference.model_copy(update={"locations": list(dict.fromkeys(locations))})
