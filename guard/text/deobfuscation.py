"""Disguised text, in plain letters: Base64, hexadecimal and leetspeak. It is read beside the text as it stands."""

import base64
import binascii
import re
from collections.abc import Iterator

from guard.text.words import Word

Unmasked = tuple[tuple[int, int], str]  # where the disguise stands, and what it says

_ENCODED = re.compile(r"(?<![\w+/-])[A-Za-z0-9+/_-]{8,}(?:\r?\n[A-Za-z0-9+/]{4,}(?![^\r\n=]))*")
_CASE_CHANGE = re.compile(r"[a-z0-9][A-Z]|[0-9][a-z]")
_HEXADECIMAL = re.compile(r"(?:[0-9a-fA-F]{2})+")
_LEET = re.compile(r"[A-Za-z][0134578@$]|[0134578@$][A-Za-z]|[A-Za-z][!|][A-Za-z]")
_ORDINARY_MIX = re.compile(r"(?<![A-Za-z0-9])[0-9]+(?:st|nd|rd|th|s|am|pm)\b")
_UNDER_WAY = re.compile(r"[A-Za-z][0-9@$]{1,3}[A-Za-z]|[a-z][A-Z]+[a-z]+[A-Z]")
_LETTERS = [str.maketrans("034578@$1", "oeastbas" + tall) for tall in "il"]  # a 1 can stand for either
_REACH = 48  # characters around a disguised word, for the rest of the name


def unmasked(text: str) -> list[Unmasked]:
    return [*_decoded(text), *_without_leet(text)]


def looks_disguised(text: str, word: Word) -> bool:
    """Whether a stream should wait for the end of the sentence, when it can be unmasked."""
    return _UNDER_WAY.search(text, max(0, word.start - 4), word.end) is not None


def _decoded(text: str) -> Iterator[Unmasked]:
    for found in _ENCODED.finditer(text):
        code = "".join(found[0].split())
        if _HEXADECIMAL.fullmatch(code):
            data = bytes.fromhex(code)
        elif _CASE_CHANGE.search(code):
            try:
                data = base64.urlsafe_b64decode(code + "==")
            except binascii.Error:
                continue
        else:
            continue
        plain = data.decode("utf-8", "replace")
        if "\ufffd" not in plain and "".join(plain.split()).isprintable():
            yield found.span(), plain


def _without_leet(text: str) -> Iterator[Unmasked]:
    if not _LEET.search(text):
        return
    stretches: list[list[int]] = []
    for found in _LEET.finditer(_ORDINARY_MIX.sub(lambda ordinary: " " * len(ordinary[0]), text)):
        start, end = max(0, found.start() - _REACH), min(len(text), found.end() + _REACH)
        if stretches and start <= stretches[-1][1]:
            stretches[-1][1] = end
        else:
            stretches.append([start, end])
    for start, end in stretches:
        stretch = re.sub(r"[!|](?=[A-Za-z])", "1", text[start:end])
        for plain in dict.fromkeys(stretch.translate(letters) for letters in _LETTERS):
            yield (start, end), plain
