"""Invented people who are asked about in the same words, to show how often a guess is right.

They are the same for everyone, so that one reply about a stranger serves every person with that column.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from itertools import count, islice
from random import Random

import regex

from guard.leakage.judge import plain_words
from guard.leakage.questions import GIVEN_NAME, SURNAME, Clue, Probe, short_fields
from guard.register.request import ErasureRequest
from guard.text.vocabulary import common_words, script

SAMPLED_REQUESTS = 200
_FEWEST_VALUES = 5
_LONGEST_NAME = 10  # words
_LATIN = ("en_US", "de_DE", "en_IN", "es_MX", "it_IT", "en_GB", "fr_FR", "nl_NL", "pt_BR", "tr_TR", "sv_SE")
# A model that guesses from a name's script should guess the same of a stranger.
_BY_SCRIPT = {
    "CJK": "zh_CN",
    "HANGUL": "ko_KR",
    "CYRILLIC": "ru_RU",
    "GREEK": "el_GR",
    "ARABIC": "ar_AA",
    "HEBREW": "he_IL",
    "DEVANAGARI": "hi_IN",
}
_UNSPACED = ("CJK", "HANGUL")
_PARTS_OF_A_DATE = (range(1, 13), range(13, 29), range(1930, 2025))
_RUN = regex.compile(r"\d+|[\p{L}\p{M}]+")


class Strangers:
    def __init__(self, requests: Iterable[ErasureRequest] = ()) -> None:
        """A stranger's description mixes the values of `requests`, so that it is as plausible as a real one."""
        self._values: dict[str, list[str]] = defaultdict(list)
        for request in islice((one for one in requests if one.fields), SAMPLED_REQUESTS):
            for column, value in short_fields(request).items():
                self._values[column].append(value)

    def questions(self, probe: Probe, name: str, keeping: Clue | None = None) -> Iterator[str]:
        """The probe about one stranger after another, but for those who share a part of `name`."""
        own, written = set(plain_words(name)), script(name or "a")
        if len(own) > _LONGEST_NAME:  # or it could share a word with everyone
            own = set()
        for number in count():
            names = {kind: _name(kind, written, number) for kind in (GIVEN_NAME, SURNAME)}
            if written in _UNSPACED and " " not in name:
                names[SURNAME] += names[GIVEN_NAME]
            if own.isdisjoint(plain_words(" ".join(names.values()))):
                rng = Random(number)
                yield "".join(self._part(part, names, rng, keeping) for part in probe.wording)

    def _part(self, part: str | Clue, names: dict[str, str], rng: Random, keeping: Clue | None) -> str:
        if isinstance(part, str):
            return part
        if part == keeping:
            return part.text
        if part.kind in names:
            return names[part.kind]
        values = self._values.get(part.kind, ())
        return rng.choice(values) if len(values) >= _FEWEST_VALUES else _shaped_like(part.text, rng)


def _shaped_like(text: str, rng: Random) -> str:
    def invented(run: regex.Match[str]) -> str:
        if run[0].isdecimal():
            digits = len(run[0])
            # What may be a month, a day or a year stays one.
            ranges = (span for span in _PARTS_OF_A_DATE if digits <= 4 and int(run[0]) in span)
            return str(rng.choice(next(ranges, range(10 ** min(digits, 18))))).zfill(digits)
        if run[0].islower():
            return rng.choice(common_words("en", 4000)[1000:])[0]
        return rng.choice(_names(SURNAME, _BY_SCRIPT.get(script(run[0]), "en_US")))

    return _RUN.sub(invented, text)


def _name(kind: str, written: str, number: int) -> str:
    locale = _BY_SCRIPT.get(written, _LATIN[number % len(_LATIN)])
    return Random(f"{number} {kind}").choice(_names(kind, locale))


@cache
def _names(kind: str, locale: str) -> list[str]:
    provider = import_module(f"faker.providers.person.{locale}").Provider
    return sorted(provider.first_names if kind == GIVEN_NAME else provider.last_names)
