"""What is known about words without a model: how common they are, and which are names."""

import importlib
import math
import pkgutil
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Any, Literal

import faker.providers.person
from wordfreq import get_frequency_dict

from guard.subjects.identifiers import Part
from guard.text.words import fold, fold_character

RARE = 2.7  # on the Zipf scale, where 3 is once in a million words and 6 once in a thousand
FUNCTION_WORD = 5.7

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
    return any(part in _name_set(role) for role in roles or ("first", "last"))


def _strings(table: Any) -> list[str]:
    return [name for name in table if isinstance(name, str)] if isinstance(table, dict | list | tuple) else []


@cache
def _zipf_table() -> dict[str, float]:
    table: dict[str, float] = {}
    for language, size in [("en", "best"), ("zh", "small"), *((language, "small") for language in _LANGUAGES)]:
        for word, frequency in get_frequency_dict(language, size).items():
            folded = word if word.isascii() else "".join(map(fold_character, word))
            table[folded] = max(table.get(folded, 0.0), math.log10(frequency) + 9)
    return table
