"""What a column can mean, and the option that says so. The command line imports this, so it stays light."""

import re
import shlex
from collections.abc import Iterable
from difflib import get_close_matches

from probes.datasets.input_warnings import escape_controls
from probes.errors import UserError

NAME_PARTS = ("first_name", "middle_name", "last_name", "second_last_name")
NAMES = ("subject", "name", *NAME_PARTS)
IDENTIFIERS = ("email", "phone", "code")
PROSE = ("question", "answer", "messages", "text", "paraphrased_answer", "perturbed_answer")
ROLES = (
    *NAMES,
    *("aliases", "nickname", "former_last_name"),
    *IDENTIFIERS,
    *("request", "needs_second_identifier", "match", "allowed_phrases", "request_fields"),
    *PROSE,
    *("expect", "form", "fact", "ignore"),
)
_PLURALS = {"alias": "aliases", "emails": "email", "phones": "phone", "codes": "code"}


def parse_column_options(options: Iterable[str]) -> dict[str, str]:
    """From the values of `--column ROLE=HEADER` to each header's role."""
    columns: dict[str, str] = {}
    roles: dict[str, str] = {}
    for option in options:
        written, _, header = (part.strip() for part in option.partition("="))
        if not written or not header:
            raise UserError(f"--column takes ROLE=HEADER, as in --column name=Customer, not {option!r}.")
        columns[header] = role = checked_role(written)
        if (earlier := roles.setdefault(header_key(header), role)) != role:
            raise UserError(f"--column gives {header!r} two roles: {earlier} and {role}.")
    return columns


def checked_role(written: str) -> str:
    role = re.sub(r"[ -]", "_", written.casefold())
    if (role := _PLURALS.get(role, role)) not in ROLES:
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(role, ROLES, 1))
        raise UserError(f"--column ROLE=HEADER: {written!r} is not a role.{hint} The roles are: {', '.join(ROLES)}.")
    return role


def header_key(header: str) -> str:
    """Case, spaces and punctuation do not matter."""
    return re.sub(r"[\W_]", "", header).casefold() or header.strip()


def option_for(role: str, header: str) -> str:
    """To be pasted into a shell, so a header must stay text."""
    return f"--column {shlex.quote(f'{role}={escape_controls(header)}')}"
