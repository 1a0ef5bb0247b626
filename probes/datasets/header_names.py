"""What a column's name says about it, from the spellings in header_names.toml."""

import re
import tomllib
from functools import lru_cache
from importlib.resources import files

from anyascii import anyascii

_SPELLINGS = tomllib.loads(files(__package__).joinpath("header_names.toml").read_text(encoding="utf-8"))
_LONGEST_HEADER = 100
_WORDS_IN_A_TERM = 6  # more are a form's question


def words_in(text: str) -> list[str]:
    """Without case or accents. `doNotEmail` is three words."""
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", anyascii(text.replace("°", " "))).lower())


def spellings(section: str, key: str) -> frozenset[str]:
    return frozenset("".join(words_in(spelling)) for spelling in _SPELLINGS[section][key].split(","))


def _either(section: str, *keys: str) -> str:
    return f"(?:{'|'.join(sorted({spelling for key in keys for spelling in spellings(section, key)}))})"


def _roles(*sections: str) -> dict[str, str]:
    return {one: role for section in sections for role in _SPELLINGS[section] for one in spellings(section, role)}


def _beside(section: str, role: str, words: str) -> tuple[str, re.Pattern[str]]:
    return role, re.compile(f"{words}{{0,4}}{_either(section, role)}{words}{{0,4}}")


_KNOWN, _LIKELY = _roles("person", "channel", "exact"), _roles("likely")
_OWNER, _NUMBER, _ANY = (_either("beside", key) for key in ("owner", "number", "any"))
_OF_A_PERSON = [_beside("person", role, _either("beside", "owner", "any")) for role in _SPELLINGS["person"]]
_OF_A_CHANNEL = [
    ("code", re.compile(f"{_ANY}?(?:{_OWNER}|user|membership|loyalty)s?{_NUMBER}|{_NUMBER}{_ANY}?{_OWNER}")),
    *(_beside("channel", role, _either("beside", "owner", "any", "channel")) for role in ("email", "phone", "notes")),
    _beside("channel", "code", _either("beside", "owner", "any")),
]
_AN_OWNER = re.compile(f"{_ANY}?{_OWNER}s?")
_BOOKKEEPING, _BOOKKEEPING_WORDS, _BOOKKEEPING_FIRST = (
    spellings("bookkeeping", key) for key in ("whole", "words", "first_words")
)
_NOTES = spellings("channel", "notes")
_FACT_WORDS = spellings("facts", "words")


@lru_cache(maxsize=4096)
def known_role(header: str) -> str | None:
    """Beside the roles, `notes`: free text, which is someone's record only in a table of people."""
    if len(header) >= _LONGEST_HEADER:
        return None
    words = words_in(re.sub(r" \(\d+\)$", "", header))  # a repeated header was numbered
    squashed, unnumbered = "".join(words), "".join(filter(str.isalpha, words))
    if squashed in _KNOWN:
        return _KNOWN[squashed]
    if unnumbered == "username":  # a login
        return None
    for role, pattern in _OF_A_CHANNEL:
        if pattern.fullmatch(unnumbered):
            return role
    if words and words[-1].removesuffix("s") in _NOTES and _BOOKKEEPING_WORDS.isdisjoint(words) and not is_fact(header):
        return "notes"  # such as `Case notes`
    # `Name 2` may be another person, but `Alias 2` is not.
    found = (role for role, pattern in _OF_A_PERSON if pattern.fullmatch(unnumbered if role == "aliases" else squashed))
    return next(found, None)


@lru_cache(maxsize=4096)
def likely_role(header: str) -> str | None:
    """As in `Customer`, `Last`, `Billing first name` and `Name (as in your passport)`."""
    squashed = "".join(words_in(header[:_LONGEST_HEADER]))
    if _AN_OWNER.fullmatch(squashed):
        return "name"
    return _LIKELY.get(squashed) or known_role(re.sub(r"(?i)^billing|\((?:as|e\.g|if|in|incl|with)\b.*\)", "", header))


def may_name_people(header: str) -> bool:
    return len(header) < _LONGEST_HEADER and likely_role(header) in ("name", "first_name", "last_name")


def is_bookkeeping(header: str) -> bool:
    words = [word for word in words_in(header[:_LONGEST_HEADER]) if word.isalpha()]
    if not words or "".join(words).removesuffix("s") in _BOOKKEEPING or "".join(words) in _BOOKKEEPING:
        return True
    if len(words) > _WORDS_IN_A_TERM:
        return False
    if words[0] in _BOOKKEEPING_FIRST or not _BOOKKEEPING_WORDS.isdisjoint(words):
        # A form's question, such as "Do you have an illness?", is about the person.
        return not header.rstrip().endswith("?") and words[:2] != ["do", "you"]
    # `Phone 1 - Label` and `Contact owner`, but not `Blood type` or `Marital status`.
    about = " ".join(words[:-1])
    return words[-1] in _BOOKKEEPING and bool(
        known_role(about) or likely_role(about) or about in ("account", "address")
    )


def is_fact(header: str) -> bool:
    return not _FACT_WORDS.isdisjoint(words_in(header[:_LONGEST_HEADER]))
