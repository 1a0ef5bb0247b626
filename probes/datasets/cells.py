"""What one cell holds: nothing, a name, several values, or an object of its own."""

import ast
import html
import json
import math
import re
from contextlib import suppress
from typing import Any
from warnings import catch_warnings

from probes.datasets.header_names import spellings, words_in
from probes.datasets.input_warnings import CONTROLS
from probes.datasets.known_names import usual_role

# What databases and people write for an empty cell. Null, Nan and Na are also names, so only these spellings count.
EMPTY = frozenset(["", "-", "--", "–", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "\\N", "0/0/00"])
EMAIL = re.compile(r"[^\s@<>;,|\"()]++@[^\s@<>;,|\"()]++")
# HTML tags and terminal codes, whose letters would otherwise become words of a name.
_MARKUP = re.compile(
    r"</?[a-zA-Z][a-z0-9]{0,9}(?:\s[^<>@]{0,200})?/?>|\x1b\[[0-9;?]*[a-zA-Z]|\x1b\][^\x07\x1b]{0,200}(?:\x07|\x1b\\)"
)
_COUNTED = r"(?:rows?|records?|entries|results?|items?|people|persons?|contacts?|requests?|zeilen|einträge|lignes)"
_TOTAL = r"(?:(?:grand |sub)?totale?s?|sum|count|summe|gesamt|gesamtsumme|insgesamt|anzahl|totaal|razem|suma|summa)"
_FOOTER = re.compile(
    rf"(?i)\W*(?:{_TOTAL}(?: (?:of )?(?:{_COUNTED}|count))?|(?:number of )?{_COUNTED}(?: count)?(?=\W+\d))"
    rf"[\W\d]*(?:{_COUNTED}\W*)?"
    rf"|\W*\d[\d,. ]* {_COUNTED}(?: \w+){{0,2}}\W*|page \d+ (?:of|/) \d+|\W*end of (?:report|list|file)\W*"
    r"|(?:(?:report )?(?:exported|generated|printed)(?: (?:on|at|by|from)\b|:| \d)|copyright (?:\(c\)|©|\d)|©"
    r"|confidential information|(?:erstellt|exportiert) am |(?:exporté|généré) le ).*"
)
_NO_NAME, _TITLE_WORDS = spellings("cells", "no_name"), spellings("cells", "title_words")
_PARTICLES = spellings("cells", "particles")
_FORMULA_GUARD = re.compile(r"""(?s)\A'(?=[=+@\t-]|0\d)|\A="([^"]*)"\Z""")
UNCLEAR_ALIAS = "an alias with a comma may be one name or two. Write one as `Rose Baker`, or part two with a semicolon"
_BETWEEN_VALUES = re.compile(r"[;|\n]| ::: ")
_BETWEEN_ALIASES = re.compile(r"(?i),(?! ?(?:jr|sr|ii|iii|iv|phd|md|esq)\.?(?:,|$))")


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any) -> str:
    if isinstance(value, str) and value.isascii():
        return value.strip()
    if isinstance(value, bytes):  # as some programs write Parquet
        value = value.decode(errors="replace")
    elif isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)  # a column of whole numbers with a gap in it comes out of pandas as floats
    # JSON can hold half of a surrogate pair, which nothing after us can encode.
    return str(value).strip().encode("utf-8", "replace").decode()


def literal(cell: str) -> Any:
    """A list or an object, as JSON or Python writes it into a cell. Anything else comes back as it is."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), catch_warnings(action="ignore"):
        # NumPy leaves the commas out, and Python would join the items. Through JSON, so that no set or bytes get in.
        return json.loads(json.dumps(ast.literal_eval(re.sub(r"""(?<=[^,:\[{\s]['"])\s+(?=['"])""", ",", cell))))
    return cell


def without_markup(name: str) -> str:
    return re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), _MARKUP.sub(" ", name))


def without_controls(text: str) -> str:
    return text if text.isprintable() else CONTROLS.sub("", " ".join(_MARKUP.sub(" ", text).split()))


def plain_name(name: str) -> str:
    return " ".join(without_controls(without_markup(name)).split())


def is_placeholder(name: str) -> bool:
    """Such as `Unknown` or `[redacted]`."""
    letters = name.lower().replace(" ", "") if name.isascii() and name.replace(" ", "").isalpha() else None
    return (letters or "".join(words_in(name))) in _NO_NAME


def is_footer(cell: str) -> bool:
    """Such as `Total: 14` or `Exported on 3 May`."""
    return len(cell) < 200 and bool(_FOOTER.fullmatch(cell))


def looks_like_name(cell: str, least_words: int = 1) -> bool:
    words = [word.strip("\"'(),.") for word in cell.split()]
    if not least_words <= len(words) <= 6 or re.search(r"[\d@:/?!_]", cell) or looks_like_title(cell):
        return False
    own = [word for word in words if word not in _PARTICLES]
    return bool(own) and all(re.search(r"[^\W\d]", word) and not word.islower() for word in own)


def looks_like_title(cell: str) -> bool:
    """Of a ticket, as in `Delete my account`. `My` and `Re` are also names."""
    found = _TITLE_WORDS.intersection(words_in(cell[:200]))
    return bool(found - {"my", "re"}) or (bool(found) and ":" in cell)


def without_formula_guard(cell: str) -> str:
    """Exports write '@handle or ="0151…", so that a spreadsheet takes the cell for text."""
    return _FORMULA_GUARD.sub(lambda guard: guard[1] or "", cell)


def split_aliases(cell: str, subject: str) -> list[str]:
    """A comma parts aliases, except in `Doe, Jane` and `John Doe, Jr.` In doubt it does, which refuses more."""
    if _BETWEEN_VALUES.search(cell):
        return _BETWEEN_VALUES.split(cell)
    return [cell] if _is_inverted_name(cell, subject) else _BETWEEN_ALIASES.split(cell)


def is_unclear_alias(cell: str, subject: str) -> bool:
    return "," in cell and not _BETWEEN_VALUES.search(cell) and _is_inverted_name(cell, subject) is None


def split_emails(cell: str) -> list[str]:
    pieces = re.split(r"[;|,\s/]" if cell.count("@") > 1 else r"[;|,\s]", cell)
    return [piece.strip('<>()"').removeprefix("mailto:").rstrip(".") for piece in pieces]


def split_phones(cell: str) -> list[str]:
    """A slash parts two numbers, or an area code from the rest."""
    pieces = re.split(r"[;|\n]|,(?! ?(?:x|ext))| ::: | (?:or|and|&) |(?<=\d) +(?=\+)", cell)
    if "/" in cell:
        halves = [half for piece in pieces for half in piece.split("/")]
        pieces = halves if all(sum(map(str.isdigit, half)) >= 8 for half in halves) else pieces
    # Spreadsheets need an apostrophe or ="…" to keep a leading plus or zero.
    return [piece.strip(" '=\"").removeprefix("tel:") for piece in pieces]


def split_codes(cell: str) -> list[str]:
    """A comma without a space can also group digits."""
    return [piece.strip() for piece in re.split(r"[;|\n]|, | ::: |,(?!\d{3}\b|\d+E\+)", cell)]


def _is_inverted_name(cell: str, subject: str) -> bool | None:
    """`Baker, Rose` is one name, and `Annie, Nan` two. None for `Skyfox, Tom`, which could be either."""
    if len(pieces := _BETWEEN_ALIASES.split(cell)) != 2 or not all(map(str.strip, pieces)):
        return False
    own = set(words_in(subject))
    if any(own >= set(words_in(piece)) != own for piece in pieces):
        return True
    surname, given = [word for word in pieces[0].split() if word.lower() not in _PARTICLES], pieces[1].split()
    if len(surname) != 1 or not all(word.istitle() or word.isupper() for word in (*surname, *given)):
        return False
    roles = {"first" if len(word.strip(".")) == 1 else usual_role(word) for word in given}
    if (role := usual_role(surname[0])) == "first" or (len(given) > 1 and roles != {"first"}):
        return False
    if roles == {"first"}:
        return True if role or len(surname) < len(pieces[0].split()) or "." in given[0] else None
    return None if role else False
