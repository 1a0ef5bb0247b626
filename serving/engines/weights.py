"""Whether an engine serves the weights that a bundle was fitted on."""

import json
from pathlib import Path

from guard.bundle.store import Bundle
from probes.errors import UserError
from probes.models.fingerprints import fingerprint
from probes.models.sources import Part, Source
from serving.errors import Json


def require_fitted_on(bundle: Bundle, served: list[str]) -> None:
    if bundle.manifest.settings.unlearned.fingerprint != served:
        raise UserError("The bundle was fitted on another model than the one being served. Restart to change models.")


def has_the_weights(card: Json, cards: list[Json], bundle: Bundle) -> bool | None:
    """For an entry of /v1/models; None where it cannot be told.

    vLLM reports what each model was loaded from as `root`, and an adapter's base as `parent`.
    """
    parents = [other for other in cards if card.get("parent") and other["id"] == card["parent"]]
    parts = [_hashes(str(one.get("root") or one["id"]), bundle) for one in (*parents, card)]
    if not all(parts):
        return None
    if [one for hashes in parts for one in hashes] == bundle.manifest.settings.unlearned.fingerprint:
        return True
    return None if _is_quantised(str((*parents, card)[0].get("root"))) else False


def _is_quantised(root: str) -> bool:
    """Such a copy of the right model has other bytes."""
    try:
        return Path(root).is_absolute() and "quantization_config" in json.loads(Path(root, "config.json").read_bytes())
    except (OSError, ValueError):
        return False


def _hashes(root: str, bundle: Bundle) -> list[str]:
    """A folder that can be read from here is fingerprinted. A hub id is known only if the bundle names it too."""
    # A relative path starts in the upstream's working directory, which is not ours.
    if Path(root).is_absolute():
        try:
            return fingerprint(Source(Part(root, Path(root))))
        except (UserError, OSError):
            return []
    for model in (bundle.manifest.settings.unlearned, bundle.manifest.settings.base):
        names = model.locations[0].split("+")
        if root in names and len(names) == len(model.fingerprint):
            return [model.fingerprint[names.index(root)]]
    return []
