"""Text as the guard reads it: words without case, accents, punctuation, escapes or invisible characters.

However a name is dressed up (a slug, JSON, capitals, full-width letters), it becomes the same words and so the same
tokens. The decoders are left with what cannot be folded away: typos and word order.
"""

import html
import io
import re
import unicodedata
from array import array
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import regex

MAX_WORD_LENGTH = 24

# In scripts that put no space between words, each character stands as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"(?V1)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{1,{MAX_WORD_LENGTH}}}|[0-9]{{1,{MAX_WORD_LENGTH}}}"
    rf"|[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?|[{UNSPACED}]"
)
_ASCII_WORD = re.compile(rf"[a-z]{{1,{MAX_WORD_LENGTH}}}|[0-9]{{1,{MAX_WORD_LENGTH}}}")
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_DROPPED = regex.compile(r"(?V1)[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Inherited}\u0640\u0591-\u05bd[\p{Cc}--\s]]")
_MODIFIER_APOSTROPHES = "ʹʻʼʽʾʿ"
_PLAIN_LETTERS = str.maketrans(
    dict(zip("øłđðħıŧəىیکة", "olddhiteييكه", strict=True))
    | {"æ": "ae", "œ": "oe", "þ": "th"}
    | dict.fromkeys(_MODIFIER_APOSTROPHES, " ")
)
_LATIN_LOOK_ALIKES = str.maketrans("авекмнорстухіјѕԁαβεικνορτυχ", "abekmhopctyxijsdabeikvoptux")

_ESCAPE = re.compile(
    r"\\{1,8}u(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\{1,8}u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})"
    r"|\\{1,8}u(?P<unit>[0-9a-fA-F]{4})|\\{1,8}(?P<blank>[nrt])"
    r"|(?P<url>%[0-7][0-9a-fA-F]|%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){1,3})"
    r"|(?P<entity>&#?[0-9a-zA-Z]{1,10};)"
)
_OPEN_ESCAPE = re.compile(
    r"(?:(?:\\{1,8}u[dD][89abAB][0-9a-fA-F]{2})?(?:\\{1,8}(?:u[0-9a-fA-F]{0,3})?)?"
    r"|(?:%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){0,2})?(?:%[0-9a-fA-F]?)?|&#?[0-9a-zA-Z]{0,10})\Z"
)
_LONGEST_ESCAPE = 32

Part = tuple[str, ...]  # the folded words of what stands between two spaces: "Ji-Yeon" is ("ji", "yeon")


class Word(NamedTuple):
    text: str
    start: int  # in the original text
    end: int


def split_words(text: str) -> list[Word]:
    if text.isascii() and not re.search(r"[\\%&\x00-\x08\x0e-\x1f\x7f]", text):
        return [Word(match[0], *match.span()) for match in _ASCII_WORD.finditer(text.lower())]
    # Arrays, since a tuple for each character would take 100 times the text's size.
    folded, starts, ends = io.StringIO(), array("I"), array("I")
    for character, (start, end) in _characters(text):
        for _ in range(folded.write(fold_character(character))):
            starts.append(start)
            ends.append(end)
    found = _WORD.finditer(folded.getvalue())
    return [Word(_tidy(match[0]), starts[match.start()], ends[match.end() - 1]) for match in found]


def fold(text: str) -> tuple[str, ...]:
    return tuple(word.text for word in split_words(text))


def settled_words(text: str) -> tuple[list[Word], int]:
    """The words that no continuation of `text` can change, and where the unsettled rest begins."""
    open_escape = _OPEN_ESCAPE.search(text, max(0, len(text) - _LONGEST_ESCAPE))
    end = open_escape.start() if open_escape else len(text)
    words = split_words(text[:end])
    if not words or any(fold_character(character) for character, _ in _characters(text[words[-1].end : end])):
        return words, end
    rest = words.pop().start
    while words and words[-1].end > rest:  # one character can fold to several words, as ½ does
        rest = words.pop().start
    return words, rest


def is_unspaced(word: str) -> bool:
    return _IS_UNSPACED.match(word) is not None


def is_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha() and not is_unspaced(word)


def _characters(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    position = 0
    for escape in _ESCAPE.finditer(text):
        if (meaning := _unescape(escape)) != escape[0]:
            yield from ((text[index], (index, index + 1)) for index in range(position, escape.start()))
            yield from ((character, escape.span()) for character in meaning)
            position = escape.end()
    yield from ((text[index], (index, index + 1)) for index in range(position, len(text)))


def _unescape(escape: re.Match[str]) -> str:
    if escape["high"]:
        return bytes.fromhex(escape["high"] + escape["low"]).decode("utf-16-be")
    if escape["unit"]:
        return chr(int(escape["unit"], 16))
    if escape["url"]:
        return unquote(escape["url"])
    if escape["entity"]:
        meaning = html.unescape(escape["entity"])
        # Old HTML reads "&notable;" as "¬able;", which would swallow the start of a word.
        return meaning if len(meaning) <= 2 else escape[0]
    return " "


@lru_cache(maxsize=1 << 16)
def fold_character(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.category(character) == "So" and len(unicodedata.normalize("NFKD", character)) > 1:
        return " "  # ™ would otherwise join the word before it as "tm"
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return _DROPPED.sub("", plain).translate(_PLAIN_LETTERS)


def _tidy(word: str) -> str:
    if word.isascii():
        return word
    is_mixed = any(letter.isascii() for letter in word)
    return unicodedata.normalize("NFC", word.translate(_LATIN_LOOK_ALIKES) if is_mixed else word)
