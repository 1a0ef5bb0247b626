"""Other people's names and other words: the near misses that the decoders must leave alone."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from random import Random

from rapidfuzz import process
from rapidfuzz.distance import OSA

from guard.subjects.identifiers import Identifier, Part, words_of
from guard.text import vocabulary

_LANGUAGE_OF_SCRIPT = {
    "LATIN": "en",
    "CYRILLIC": "ru",
    "ARABIC": "ar",
    "CJK": "zh",
    "HANGUL": "ko",
    "HIRAGANA": "ja",
    "KATAKANA": "ja",
    "GREEK": "el",
    "HEBREW": "he",
    "DEVANAGARI": "hi",
}
_EVERYDAY_WORDS = 1500
_COMMON_NAME_INFORMATION = 5.5


def is_held_out(name: str, share: float = 0.2) -> bool:
    """A split that depends on the name alone, so that refitting holds out the same text."""
    return zlib.crc32(name.encode()) % 1000 < 1000 * share


class Strangers:
    """Name parts by script, from one side of the split between training and calibration."""

    def __init__(self, known: Iterable[Identifier], held_out: bool) -> None:
        self._names: dict[str, list[Part]] = defaultdict(list)
        faker = {*vocabulary.names("first"), *vocabulary.names("last")}
        parts = {part for part in faker if is_held_out("".join(part), share=0.1) == held_out}
        self.known = sorted({part for one in known for form in one.forms[:1] for part in form})
        for part in sorted(parts | set(self.known)):
            self._names[vocabulary.script(part[0])].append(part)

    def names(self, script: str) -> list[Part]:
        return self._names.get(script) or self._names["LATIN"]


def common_words(script: str, rng: Random) -> list[Part]:
    """The commonest first."""
    if script == "DIGIT":
        return [(str(rng.randrange(10 ** rng.randint(1, 5))),) for _ in range(2000)]
    return vocabulary.common_words(_LANGUAGE_OF_SCRIPT.get(script, "en"), 30_000)


def everyday_phrases(names: Iterable[Identifier]) -> list[Identifier]:
    """Ordinary wording that is one typo away from a name, as "in Williams" is from "Ian Williams"."""
    everyday = [part[0] for part in vocabulary.common_words("en", _EVERYDAY_WORDS) if len(part) == 1]
    phrases = []
    for words in {words_of(form): None for name in names for form in name.forms if len(form) > 1}:
        for at, word in enumerate(words):
            if vocabulary.information(words[:at] + words[at + 1 :]) < _COMMON_NAME_INFORMATION:
                close = process.extract(word, everyday, scorer=OSA.distance, score_cutoff=1, limit=None)
                phrases += [(*words[:at], other, *words[at + 1 :]) for other, edits, _ in close if edits]
    return [Identifier("name", " ".join(phrase)) for phrase in phrases]
