"""What was done for one person, as JSON and as a page to print."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template

from guard.leakage.history import probes_of
from guard.leakage.outcomes import OUTCOMES
from guard.register.activity import activations_of, history_of, hits_of
from guard.register.listing import Json, summary
from guard.register.request_warnings import has_something_to_refuse
from guard.register.schema import timestamp
from guard.register.served_model import ServedModel
from guard.register.store import Register, StoredRequest

_LIMITS = "This is a record of what the guard did, and is no proof of erasure."
_STATEMENTS = {
    "enforced": (
        "The data is withheld, not erased. The guard refuses prompts and replies in which it recognises this person; "
        "it can miss some, and the model's weights may still hold the data."
    ),
    "shadow": (
        "Nothing was enforced for this request as it stands. The servers that took it up were in shadow mode, and "
        "answered about this person. The data is not erased."
    ),
    "shadow_now": (
        "This server is in shadow mode, and answers about this person. An enforcing server has also had the request; "
        "see when below. The data is not erased."
    ),
    "nothing_to_refuse": (
        "Nothing is refused. The name alone is not refused, or is not given, and the request holds nothing else that "
        "a detector looks for. The data is not erased."
    ),
    "unreported": "No server has reported enforcing this request as it stands now. The data is not erased.",
    "unknown": (
        "A server took this request up, and did not record whether it was enforcing or in shadow mode. The data is "
        "not erased."
    ),
    "withdrawn": "The request is withdrawn, and nothing is refused for it any more. The data is not erased.",
}


def evidence_for(register: Register, request_id: str, model: ServedModel | None, is_shadow: bool | None = None) -> Json:
    """It names the person, and holds none of their other data. A server that is asked says whether it `is_shadow`."""
    stored = register.require(request_id, model.subject_ids if model else ())
    fitted = model and request_id in model.subject_ids and timestamp(model.bundle.manifest.created)
    activations, hits = activations_of(register, request_id), hits_of(register, request_id)
    enforcement = _enforcement(stored, activations, hits, is_shadow)
    return summary(request_id, stored, model.unlearned_ids(register) if model else None) | {
        "enforcement": enforcement,
        "statement": f"{_STATEMENTS[enforcement]} {_LIMITS}",
        "generated": timestamp(),
        "model": model and {"fingerprint": model.fingerprint, "location": model.location},
        "in_bundle_since": fitted or None,
        "history": history_of(register, request_id),
        "activations": activations,
        "hits": hits,
        "probes": probes_of(register, request_id),
    }


def _enforcement(
    stored: StoredRequest | None, activations: list[Json], hits: list[Json], is_shadow: bool | None
) -> str:
    if stored is None:  # servers report no activations for a bundle's own subjects
        modes = {"shadow" if hit["outcome"] == "shadow" else "enforcing" for hit in hits}
        modes |= set() if is_shadow is None else {"shadow" if is_shadow else "enforcing"}
    elif stored.request is None:
        return "withdrawn"
    else:
        modes = {one["mode"] for one in activations if one["event"] == stored.event}
        if not modes and not has_something_to_refuse(stored.id, stored.request):
            return "nothing_to_refuse"
    if "enforcing" in modes:
        return "shadow_now" if is_shadow else "enforced"
    return "unreported" if not modes else "unknown" if "unknown" in modes else "shadow"


def evidence_page(found: Json) -> str:
    return _template().render(found, outcomes=OUTCOMES)


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["utc"] = lambda time: f"{time[:10]} {time[11:19]} UTC"
    return environment.from_string(Path(__file__).with_name("evidence.html").read_text("utf-8"))
