"""What is known about words without a model: how common they are, and which are names."""

import importlib
import math
import pkgutil
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Any, Literal

import faker.providers.lorem
import faker.providers.person
from wordfreq import get_frequency_dict

from guard.subjects.identifiers import Part
from guard.text.words import fold, fold_character

RARE = 2.7  # on the Zipf scale, where 3 is once in a million words and 6 once in a thousand
FUNCTION_WORD = 5.7
_INFLECTED = 1.25  # how much rarer than a word its commonest inflected form may be

_LANGUAGES = (
    "de",
    "fr",
    "es",
    "it",
    "pt",
    "nl",
    "pl",
    "tr",
    "sv",
    "ru",
    "uk",
    "el",
    "ar",
    "fa",
    "he",
    "hi",
    "ko",
    "ja",
)
_DICTIONARIES = (("en", "best"), ("zh", "small"), *((language, "small") for language in _LANGUAGES))
ENGLISH = 1  # its bit, in what `ordinary_in` returns
Role = Literal["first", "last"]


def zipf(word: str) -> float:
    """How common a folded word is in the language where it is most common; 0 if it is unknown."""
    return _zipf_table().get(unicodedata.normalize("NFD", word), 0.0)


def english_zipf(word: str) -> float:
    return math.log10(get_frequency_dict("en", "best").get(word, 1e-9)) + 9


def information(words: Iterable[str]) -> float:
    """Digits of surprise, if words were drawn independently. A phrase with little of it turns up by chance."""
    return sum(9 - zipf(word) for word in words)


def script(word: str) -> str:
    return unicodedata.name(word[0], "?").split()[0]


@cache
def common_words(language: str, count: int) -> list[Part]:
    listed = islice(get_frequency_dict(language, "small"), count)
    return [part for word in listed if 0 < len(part := fold(word)) < 4]


@cache
def names(role: Role) -> list[Part]:
    """Faker's given names or surnames, from all its locales."""
    found: set[Part] = set()
    for locale in pkgutil.iter_modules(faker.providers.person.__path__):
        provider = importlib.import_module(f"faker.providers.person.{locale.name}").Provider
        for attribute in dir(provider):
            if f"{role}_" in attribute and "names" in attribute:
                found.update(part for name in _strings(getattr(provider, attribute)) if 0 < len(part := fold(name)) < 4)
    return sorted(found)


@cache
def _name_set(role: Role) -> frozenset[Part]:
    return frozenset(names(role))


def is_name(part: Part, *roles: Role) -> bool:
    if len(roles) == 1:
        return part in _name_set(roles[0])
    return part in _name_set("first") or part in _name_set("last")


def ordinary_in(word: str, lowest_zipf: float) -> int:
    """A bit for each language that uses a folded word other than as a name, as English uses "page" and not "john"."""
    languages = _languages_by_word(lowest_zipf).get(unicodedata.normalize("NFD", word), 0)
    return languages and _ordinary_in(word, languages)


@cache
def _ordinary_in(word: str, languages: int) -> int:
    if not is_name((word,)) or zipf(word) >= FUNCTION_WORD or word in _basic_words():
        return languages
    # Frequencies ignore case, but names take no endings. "Roberts" is no plural.
    stem, own = word.removesuffix("e"), english_zipf(word)
    forms = (f"{word}s", f"{stem}ed", f"{stem}ing", f"{word}ly")
    return languages & any(english_zipf(one) >= own - _INFLECTED and not is_name((one,)) for one in forms)


@cache
def _languages_by_word(lowest_zipf: float) -> dict[str, int]:
    table: dict[str, int] = {}
    for bit, (language, size) in enumerate(_DICTIONARIES):
        for word, frequency in get_frequency_dict(language, size).items():  # the commonest first
            if frequency < 10 ** (lowest_zipf - 9):
                break
            table[_folded(word)] = table.get(_folded(word), 0) | 1 << bit
    return table


def _folded(word: str) -> str:
    return word if word.isascii() else "".join(map(fold_character, word))


@cache
def _basic_words() -> frozenset[str]:
    """Faker's lists of common words, from all its locales."""
    found: set[str] = set()
    for locale in pkgutil.iter_modules(faker.providers.lorem.__path__):
        provider = importlib.import_module(f"faker.providers.lorem.{locale.name}").Provider
        for words in (provider.word_list, *getattr(provider, "parts_of_speech", {}).values()):
            found.update("".join(fold(word)) for word in words if word.islower() and locale.name != "la")
    return frozenset(found)


def _strings(table: Any) -> list[str]:
    return [name for name in table if isinstance(name, str)] if isinstance(table, dict | list | tuple) else []


@cache
def _zipf_table() -> dict[str, float]:
    table: dict[str, float] = {}
    for language, size in _DICTIONARIES:
        for word, frequency in get_frequency_dict(language, size).items():
            folded = _folded(word)
            table[folded] = max(table.get(folded, 0.0), math.log10(frequency) + 9)
    return table
