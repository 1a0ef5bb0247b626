"""Misspellings. The decoders train on slips of the finger; respellings by ear are held out to measure recall."""

import re
import string
from functools import cache
from random import Random

from guard.text.vocabulary import script
from guard.text.words import fold

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: "".join(other[max(0, x - 1) : x + 2] for other in _KEYBOARD[max(0, y - 1) : y + 2]).replace(key, "")
    for y, row in enumerate(_KEYBOARD)
    for x, key in enumerate(row)
}
_SOUND_ALIKES = [
    pair.split(":")
    for pair in "ee:i i:y y:i ph:f f:ph c:k k:c s:z z:s ou:u u:ou v:w w:v a:e e:a o:a sh:ch j:g ai:ay th:t "  # noqa: SIM905
    "о:а е:и и:ы س:ص ت:ط ذ:ز".split()
]


def slip(text: str, rng: Random) -> str:
    """One edit: a letter dropped, added, doubled, replaced or swapped."""
    at = rng.randrange(len(text))
    before, letter, after = text[:at], text[at], text[at + 1 :]
    alphabet = string.ascii_lowercase if text.isascii() else _alphabet(text.strip()[0])
    other = rng.choice(rng.choice([_NEIGHBOURS.get(letter, alphabet), alphabet, alphabet]))
    edits = {
        before + after: 3,
        before + other + after: 4,
        before + other + letter + after: 1,
        before + letter + other + after: 1,
        before + letter + letter + after: 1,
        before + after[:1] + letter + after[1:]: 3,
    }
    return rng.choices(list(edits), list(edits.values()))[0]


@cache
def _alphabet(letter: str) -> str:
    """The letters that stand near `letter` in Unicode and that folding leaves as they are."""
    near = map(chr, range(max(0, ord(letter) - 40), ord(letter) + 40))
    return letter + "".join(other for other in near if fold(other) == (other,) and script(other) == script(letter))


def respelling(text: str, rng: Random) -> str:
    options = [
        text[: found.start()] + heard + text[found.end() :]
        for written, heard in _SOUND_ALIKES
        for found in re.finditer(written, text)
    ]
    return rng.choice(options) if options else text
