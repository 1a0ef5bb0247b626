"""Cells that were read, but probably not as their writer meant them."""

import re
from collections.abc import Callable, Iterable

from probes.errors import UserError

# Control characters, and the marks that reverse the text after them.
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Read as Windows-1252: a word in another alphabet; UTF-8 in part of the file; a Polish, Czech or Mac letter.
_GARBLED = re.compile(r"[\xa1-\xff]{4}|[ÃÂ][\xa0-\xbf]|[a-z][£¥¯³¹¿¡‡ˆ‹ŽŠŸ][a-z]|£[a-z]{3}")
_IN_A_NAME = {
    "a name has lost letters, or was saved in the wrong encoding": re.compile(
        r"\ufffd|\?[\w?]|^\S*\w\?(?:\s|$)|[ÃÂÄÅÐÑ][\x80-\xbf‰–œ™¡˜’]"
    ),
    "a name may be several people, or a row with another separator": re.compile(r"[;|\t]|\w[ ,]*\n\s*\w|,\S+@"),
    "a name is a spreadsheet's error or formula": re.compile(r"^(?:#[A-Z/0]+[!?]?$|=)"),
    "a name holds control characters, which were left out": re.compile(rf"(?![\t\n]){CONTROLS.pattern}"),
}
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d{1,6}E\+\d\d")


def escape_controls(text: str) -> str:
    """For a message, which a terminal would otherwise obey."""
    return CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def refuse_garbled(texts: Iterable[str], place: str) -> None:
    """For a file read as Windows-1252. If it was not, every accented name is wrong, and its owner unguarded."""
    if any(map(_GARBLED.search, texts)):
        raise UserError(f"{place}: not UTF-8, and garbled as Windows-1252. Save the file as UTF-8.")


class InputWarnings:
    """Each kind is reported once, with its first place. It is a warning, since a corpus will always hold a few."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._found: dict[str, tuple[str, int]] = {}
        self.is_windows_1252 = False

    def warn(self, message: str) -> None:
        self._warn(escape_controls(message))

    def note(self, kind: str, place: str) -> None:
        first, count = self._found.get(kind, (place, 0))
        self._found[kind] = first, count + 1

    def examine_name(self, name: str, place: str) -> None:
        for kind, pattern in _IN_A_NAME.items():
            if pattern.search(name):
                self.note(kind, place)

    def is_rounded(self, cell: str, place: str) -> bool:
        if found := bool(_ROUNDED_NUMBER.fullmatch(cell)):
            self.note("a spreadsheet has rounded a long number, as in 1.23E+11", place)
        return found

    def report(self) -> None:
        for kind, (first, count) in self._found.items():
            self.warn(f"{first}{f' and {count - 1} more' if count > 1 else ''}: {kind}.")
