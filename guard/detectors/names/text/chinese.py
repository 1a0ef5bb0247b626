"""Chinese and Korean names: their other scripts, and how likely their characters are to meet by chance."""

import math
from collections import defaultdict
from functools import cache, lru_cache
from itertools import product

import regex
from anyascii import anyascii
from opencc import OpenCC
from pypinyin import lazy_pinyin
from wordfreq import get_frequency_dict

LONGEST_NAME = 4
_HAN, _HANGUL = regex.compile(r"\p{Han}+"), regex.compile(r"\p{Hangul}+")
# Korean surnames keep older romanisations than given names do.
_KOREAN_SURNAMES = dict(
    zip(
        "김이박최정강조윤임오신유노문서권",
        "kim lee,yi,rhee park,pak choi jung,chung kang cho yoon lim oh shin yoo roh,noh moon suh kwon".split(),  # noqa: SIM905
        strict=True,
    )
)


def is_han(text: str) -> bool:
    return _HAN.fullmatch(text) is not None


def simplified(text: str) -> str:
    """Character by character, so that a name is converted as the same characters in a stream are."""
    return "".join(map(_simplified, text)) if _HAN.search(text) else text


@lru_cache(maxsize=1 << 15)
def pinyin(character: str) -> str:
    return lazy_pinyin(character)[0]


def romanisations(part: str) -> set[str]:
    if is_han(part):
        return {"".join(map(pinyin, part))}
    syllables = [anyascii(character).lower() for character in part]
    if not _HANGUL.fullmatch(part):
        return {"".join(syllables)}
    spoken = "".join(regex.sub("^l", "r", regex.sub("(?<!n)g$", "k", one)) for one in syllables)
    customary = spoken.replace("yeong", "young").replace("eo", "u")
    return {"".join(syllables), spoken, customary, *_KOREAN_SURNAMES.get(part, spoken).split(",")}


def chance(characters: str) -> float:
    """That they follow each other in ordinary text, inside a word or across words that are drawn independently."""
    # "ab$ ^c" is a word that ends in "ab", and then one that starts with "c".
    readings = product(characters[0], *((one, f"$ ^{one}") for one in characters[1:]))
    return sum(math.prod(_piece_frequencies().get(piece, 0.0) for piece in "".join(one).split()) for one in readings)


@cache
def _piece_frequencies() -> dict[str, float]:
    """Of the words that hold each run of characters, where ^ is a word's start and $ its end."""
    pieces: dict[str, float] = defaultdict(float)
    for word, frequency in get_frequency_dict("zh", "small").items():
        marked = f"^{word}$"
        for piece in {marked[at : at + size] for at in range(len(marked)) for size in range(2, LONGEST_NAME + 1)}:
            pieces[piece] += frequency
    return pieces


@lru_cache(maxsize=1 << 15)
def _simplified(character: str) -> str:
    return _converter().convert(character) if is_han(character) else character


@cache
def _converter() -> OpenCC:
    return OpenCC("t2s")
