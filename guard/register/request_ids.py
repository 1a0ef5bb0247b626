"""Request ids, which users choose."""

import re
import secrets

from probes.errors import UserError

# Ids stand in URLs, logs and spreadsheets, where a line break, a leading = or a path's dots would mean something.
_PLAIN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}")
_TICKET_NUMBER = re.compile(r"(?a)(?=.*\d)#?[^\W_][\w.:-]*+(?:(?: ?#|[ /])[^\W_][\w.:-]*+)*+(?<!/evidence)")


def is_plain_id(request_id: str) -> bool:
    return _PLAIN_ID.fullmatch(request_id) is not None


def is_valid_id(request_id: str) -> bool:
    return is_plain_id(request_id) or (len(request_id) <= 128 and _TICKET_NUMBER.fullmatch(request_id) is not None)


def require_valid_id(request_id: str) -> str:
    if not is_valid_id(request_id):
        raise UserError(
            "A request id is 1 to 128 ASCII letters, digits, dots, colons, hyphens and underscores, and starts with "
            "a letter or a digit. One with a digit may also have a space, / or # before each part, as in REQ 2026/17."
        )
    return request_id


def new_id() -> str:
    return f"er-{secrets.token_hex(8)}"
