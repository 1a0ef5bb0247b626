"""Which requests a model has not yet unlearned, and their rows for the next `unlearn --forget`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from guard.bundle.store import Bundle
from guard.subjects.register.activity import given_data_after
from guard.subjects.register.request import ErasureRequest
from guard.subjects.register.store import Register, StoredRequest
from probes.datasets.header_names import known_role


@dataclass(frozen=True)
class ServedModel:
    """Weights do not say whom they unlearned, so the `--forget` list of their bundle stands for that."""

    fingerprint: str
    location: str
    subject_ids: frozenset[str]  # the bundle's own
    bundle: Bundle

    @classmethod
    def of(cls, bundle: Bundle) -> "ServedModel":
        ids = frozenset(entry["request"] for entry in bundle.json("subjects")["entries"] if entry["request"])
        model = bundle.manifest.settings.unlearned
        return cls("+".join(part[:12] for part in model.fingerprint), model.locations[0], ids, bundle)

    def unlearned_ids(self, register: Register) -> frozenset[str]:
        if not self.subject_ids:
            return frozenset()
        return self.subject_ids - given_data_after(register, self.bundle.manifest.created)


def forget_lines(requests: Iterable[StoredRequest], ensure_ascii: bool = False) -> Iterator[str]:
    """JSON Lines that both `unlearn` and `fit` take as `--forget`."""
    for stored in requests:
        for row in _rows(stored.id, stored.request) if stored.request else ():
            yield (
                json.dumps({column: value for column, value in row.items() if value}, ensure_ascii=ensure_ascii) + "\n"
            )


def _rows(request_id: str, request: ErasureRequest) -> list[dict[str, Any]]:
    rows = [
        {"text": one} if isinstance(one, str) else one.model_dump() if one.answer else {"text": one.question}
        for one in request.records
    ]
    # Training needs text, and so fields are written out. A bare name gives it little to work on.
    if request.fields or not rows:
        facts = [f"{column}: {value}" for column, value in request.fields.items()]
        rows.insert(0, {"text": "\n".join(request.identifiers[:1] + facts)})
    identifiers = {"aliases": request.aliases, "email": request.emails, "phone": request.phones, "code": request.codes}
    rows[0] |= identifiers | {column: value for column, value in request.fields.items() if not known_role(column)}
    owner = {"request": request_id, "subject": request.name, "needs_second_identifier": request.needs_second_identifier}
    return [owner | row for row in rows]
