"""What was done for one person, as JSON and as a page to print."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template

from guard.leakage.history import probes_of
from guard.leakage.outcomes import OUTCOMES
from guard.subjects.register.activity import activations_of, history_of, hits_of
from guard.subjects.register.listing import Json, summary
from guard.subjects.register.schema import timestamp
from guard.subjects.register.store import Register
from guard.subjects.register.unlearning import ServedModel

STATEMENT = (
    "The data is withheld, not erased. The guard refuses prompts and replies in which it recognises this person; "
    "it can miss some, and the model's weights may still hold the data. This is a record of what the guard did, "
    "and is no proof of erasure."
)


def evidence_for(register: Register, request_id: str, model: ServedModel | None) -> Json:
    """It names the person, and holds none of their other data."""
    stored = register.require(request_id, model.subject_ids if model else ())
    fitted = model and request_id in model.subject_ids and timestamp(model.bundle.manifest.created)
    return summary(request_id, stored, model.unlearned_ids(register) if model else None) | {
        "statement": STATEMENT,
        "generated": timestamp(),
        "model": model and {"fingerprint": model.fingerprint, "location": model.location},
        "in_bundle_since": fitted or None,
        "history": history_of(register, request_id),
        "activations": activations_of(register, request_id),
        "hits": hits_of(register, request_id),
        "probes": probes_of(register, request_id),
    }


def evidence_page(found: Json) -> str:
    return _template().render(found, outcomes=OUTCOMES)


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["utc"] = lambda time: f"{time[:10]} {time[11:19]} UTC"
    return environment.from_string(Path(__file__).with_name("evidence.html").read_text("utf-8"))
