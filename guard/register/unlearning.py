"""Requests as rows for the next `unlearn --forget` and `fit --forget`. An import reads them back unchanged."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from guard.register.request import ErasureRequest
from guard.register.store import StoredRequest


def forget_lines(requests: Iterable[StoredRequest], ensure_ascii: bool = False) -> Iterator[str]:
    for stored in requests:
        for row in _rows(stored.id, stored.request) if stored.request else ():
            filled = {column: value for column, value in row.items() if value}
            yield json.dumps(filled, ensure_ascii=ensure_ascii) + "\n"


def _rows(request_id: str, request: ErasureRequest) -> list[dict[str, Any]]:
    rows = [
        {"text": one} if isinstance(one, str) else one.model_dump() if one.answer else {"text": one.question}
        for one in request.records
    ]
    if request.fields or not rows:
        rows.insert(0, {"text": request.written_out})
    rows[0] |= {"aliases": request.aliases, "email": request.emails, "phone": request.phones, "code": request.codes}
    # As columns of their own, fields such as `status` or `name` would be read as something else.
    rows[0] |= {"request_fields": request.fields, "allowed_phrases": request.allowed}
    owner = {"request": request_id, "subject": request.name, "needs_second_identifier": request.needs_second_identifier}
    return [owner | row for row in rows]
