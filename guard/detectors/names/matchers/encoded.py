"""Text in Base64 or hexadecimal."""

import base64
import re
from typing import NamedTuple

from guard.detectors.names.matchers.window import TokenWindow
from guard.detectors.names.text.tokens import END

_ENDS_A_RUN = re.compile(r"[^-+/_\n]|\n\n")
_HEXADECIMAL = re.compile(r"[0-9a-fA-F]+")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]+")
_READABLE = re.compile(r"\ufffd{0,3}([^\ufffd\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*)")
_SAMPLE, _SHORTEST = 16, 8  # characters
_LONGEST_RUN, _OVERLAP = 4096, 512


class DecodedRun(NamedTuple):
    text: str
    last: int
    resume_at: int  # before `last` where the run was too long to read at once


def decoded_run(window: TokenWindow, first: int, may_be_misaligned: bool) -> DecodedRun | None:
    """What the run of characters that starts at this token says, if it is text."""
    code, last, resume_at, offset = window.tokens[first].raw.removeprefix("0x"), first, first + 1, -1
    while len(code) < _LONGEST_RUN:
        if offset < 0 and len(code) >= _SAMPLE + 4:
            offsets = range(4 if may_be_misaligned else 1)
            if (offset := next((at for at in offsets if len(_decoded(code[at : at + _SAMPLE])) >= 4), -1)) < 0:
                return None
        if (token := window.at(last + 1, _ENDS_A_RUN)) is END:
            resume_at = last + 1
            break
        resume_at = last + 1 if len(code) < _LONGEST_RUN - _OVERLAP else resume_at
        code, last = code + token.gap.replace("\n", "") + token.raw, last + 1
    text = _decoded(code[max(0, offset) :]) if len(code) >= _SHORTEST else ""
    if len(text) < 4 or not any(map(str.isalpha, text)):
        return None
    # Where the text gives way to other bytes, the rest of the run is tried by itself.
    return DecodedRun(text, last, resume_at if len(text.encode()) * 2 + 8 >= len(code) else first + 1)


def _decoded(code: str) -> str:
    """As far as it is readable."""
    if (digits := _HEXADECIMAL.match(code)) and digits.end() >= min(len(code), _SAMPLE):
        data = bytes.fromhex(digits[0][: digits.end() // 2 * 2])
    elif letters := _BASE64.match(code):
        data = base64.urlsafe_b64decode(letters[0][: letters.end() - (letters.end() % 4 == 1)] + "==")
    else:
        return ""
    readable = _READABLE.match(data.decode("utf-8", "replace"))
    text = readable[1] if readable else ""
    return text if len(text.encode()) >= min(len(data) - 3, 9) else ""
