"""Request ids, which users choose."""

import re
import secrets

from probes.errors import UserError

# Ids stand in URLs, logs and spreadsheets, where a slash, a line break or a leading = would mean something.
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}")


def is_valid_id(request_id: str) -> bool:
    return _ID.fullmatch(request_id) is not None


def require_valid_id(request_id: str) -> str:
    if not is_valid_id(request_id):
        raise UserError(
            "A request id is 1 to 128 ASCII letters, digits, dots, colons, hyphens and underscores, "
            "and starts with a letter or a digit."
        )
    return request_id


def new_id() -> str:
    return f"er-{secrets.token_hex(8)}"
