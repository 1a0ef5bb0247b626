"""Whether an engine serves the weights that a bundle was fitted on."""

from pathlib import Path

from guard.bundle import Bundle
from probes.errors import UserError
from probes.fingerprints import fingerprint
from probes.sources import locate
from serving.errors import Json


def require_fitted_on(bundle: Bundle, served: list[str]) -> None:
    if bundle.manifest.settings.unlearned.fingerprint != served:
        raise UserError("The bundle was fitted on another model than the one being served. Restart to change models.")


def has_the_weights(card: Json, cards: list[Json], bundle: Bundle) -> bool | None:
    """For an entry of /v1/models; None where it cannot be told.

    vLLM reports what each model was loaded from as `root`, and an adapter's base as `parent`. A folder that can be
    read from here is fingerprinted. A hub id tells only where it is a mere part of what the bundle was fitted on.
    """
    parents = [other for other in cards if card.get("parent") and other["id"] == card["parent"]]
    roots = [str(one.get("root") or one["id"]) for one in (*parents, card)]
    settings = bundle.manifest.settings
    expected = settings.unlearned.locations[0].split("+")
    if all(_is_folder(root) or root in expected for root in roots):
        try:
            return fingerprint(locate("+".join(roots))) == settings.unlearned.fingerprint
        except (UserError, OSError):
            pass
    is_part, is_base = roots == expected[: len(roots)] != expected, roots == settings.base.locations[0].split("+")
    return False if is_part or (is_base and settings.base.fingerprint != settings.unlearned.fingerprint) else None


def _is_folder(root: str) -> bool:
    # A relative path starts in the upstream's working directory, which is not ours.
    return Path(root).is_absolute() and Path(root).is_dir()
