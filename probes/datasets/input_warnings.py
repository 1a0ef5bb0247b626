"""Cells that were read, but probably not as their writer meant them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from probes.progress import warn

_IN_A_NAME = {
    "a name has lost letters, or was saved in the wrong encoding": re.compile(
        r"\ufffd|\?[\w?]|^\S*\w\?(?:\s|$)|[ÃÂÄÅÐÑ][\x80-\xbf‰–œ™¡˜’]"
        # Another alphabet, and Polish, Czech or Mac letters, when they are read as Windows-1252.
        r"|[\xa1-\xff]{4}|[a-z][£¥¯³¹¿¡‡ˆ‹ŽŠŸ™][a-z]|£[a-z]{3}"
    ),
    "a name may be several people, or a row with another separator": re.compile(r"[;|\t]|\w[ ,]*\n\s*\w|,\S+@"),
    "a name is a spreadsheet's error or formula": re.compile(r"^(?:#[A-Z/0]+[!?]?$|=)"),
}
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d{1,6}E\+\d\d")


class Doubts:
    """Each kind is reported once, with its first place. It is a warning, since a corpus will always hold a few."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = defaultdict(list)

    def note(self, doubt: str, place: str) -> None:
        self._places[doubt].append(place)

    def examine(self, names: Sequence[str], other_cells: Iterable[str], place: str) -> None:
        for doubt, pattern in _IN_A_NAME.items():
            if any(map(pattern.search, names)):
                self.note(doubt, place)
        if any(map(_ROUNDED_NUMBER.fullmatch, (*names, *other_cells))):
            self.note("a spreadsheet has rounded a long number, as in 1.23E+11", place)

    def report(self) -> None:
        for doubt, (first, *more) in self._places.items():
            warn(f"{first}{f' and {len(more)} more' if more else ''}: {doubt}.")
