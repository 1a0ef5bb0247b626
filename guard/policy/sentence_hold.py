"""How much of a growing text may go, if no part of a sentence is to leave before its check has ended."""

import re
from collections.abc import Iterator

import regex

from guard.text.sentences import TITLES
from guard.text.words import UNSPACED, fold

MOST_HELD_WORDS = 60
WORD = regex.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]{{1,40}}")
# A single line break is no end: prose is wrapped, and a label stands above its value.
_END = re.compile(r"""(?P<stop>[.!?])['"”’)\]*_]*(?:\s|\\n)+|[。！？؟।]['"”’」』)]*\s*|(?:[ \r]*(?:\n|\\n)){2,}""")
_LAST_WORD = re.compile(r"[\w.]*\Z")
_ABBREVIATIONS = TITLES.union(
    fold("st mt no vs etc inc ltd co corp dept approx est ca cf fig vol gen col capt lt sgt gov sen rep hon pres"),
    fold("jan feb mar apr jun jul aug sep sept oct nov dec mme mlle sra srta hr fr nr bzw dipl ing tel ave rd"),
)
_LONGEST_ABBREVIATION = 12


def sentence_start(text: str, released: int, position: int) -> int:
    """Of the sentence that holds `position`, or `released` if it began before that."""
    return max((end for end in _ends(text, released) if end <= position), default=released)


def releasable(text: str, released: int, safe_until: int) -> int:
    """Whole sentences, and of a longer one all but its last words, so that code and tables flow."""
    ends = list(_ends(text, released))
    start = max((end for end in ends if end <= safe_until), default=released)
    end = min((end for end in ends if end > safe_until), default=len(text))
    if end - start > MOST_HELD_WORDS:
        words = [word.start() for word in WORD.finditer(text, start, end)]
        start = words[-MOST_HELD_WORDS] if len(words) > MOST_HELD_WORDS else start
    return max(released, min(start, safe_until))


def ends_a_sentence(text: str) -> bool:
    tail = text[-4 * _LONGEST_ABBREVIATION :] + " "
    return tail.isspace() or any(not tail[end:].strip() for end in _ends(tail, 0))


def _ends(text: str, start: int) -> Iterator[int]:
    for end in _END.finditer(text, start):
        if not end["stop"] or end[0].count("\n") > 1 or not _goes_on(text, end):
            yield end.end()


def _goes_on(text: str, end: re.Match[str]) -> bool:
    """After an abbreviation, an initial or a list's number. A small letter shows one that is not listed."""
    start = max(0, end.start() - _LONGEST_ABBREVIATION)
    word = _LAST_WORD.search(text, start, end.start())[0]  # type: ignore[index]
    last = word.rpartition(".")[2]
    if text[end.end() : end.end() + 1].islower() and not (end[0] == ". " and len(last) > 4 and last.islower()):
        return True
    is_short = (len(last) == 1 and last.isalpha()) or (last.isdigit() and len(word) <= 2)
    return end["stop"] == "." and (is_short or last.lower() in _ABBREVIATIONS)
