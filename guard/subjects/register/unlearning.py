"""Which requests a model has not yet unlearned, and their rows for the next `unlearn --forget`."""

import json
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from guard.bundle.store import Bundle
from guard.subjects.register.activity import given_data_after
from guard.subjects.register.request import ErasureRequest
from guard.subjects.register.store import Register, StoredRequest
from probes.datasets.header_names import known_role


@dataclass(frozen=True)
class ServedModel:
    """Weights do not say whom they unlearned, so the `--forget` list of their bundle stands for that."""

    bundle: Bundle

    @property
    def fingerprint(self) -> str:
        return "+".join(part[:12] for part in self.bundle.manifest.settings.unlearned.fingerprint)

    @property
    def location(self) -> str:
        return self.bundle.manifest.settings.unlearned.locations[0]

    @cached_property
    def subject_ids(self) -> Set[str]:
        """The bundle's own, in its order. Read only when needed, since there can be a million."""
        return dict.fromkeys(
            filter(None, (entry["request"] for entry in self.bundle.json("subjects")["entries"]))
        ).keys()

    def is_fixed_in_bundle(self, request_id: str) -> bool:
        """Bundles before format 3 do not know whom a hit is about, so they cannot drop or spare one subject."""
        return self.bundle.manifest.format_version < 3 and request_id in self.subject_ids

    def doubt_about(self, stored: StoredRequest) -> str | None:
        is_relaxed = stored.request is None or stored.request.allowed or stored.request.needs_second_identifier
        if is_relaxed and self.is_fixed_in_bundle(stored.id):
            return "This bundle is from an earlier release, and goes on refusing its own subject. Fit it again."
        return None

    def unlearned_ids(self, register: Register) -> Set[str]:
        changed = self.subject_ids and given_data_after(register, self.bundle.manifest.created)
        return self.subject_ids - changed if changed else self.subject_ids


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
