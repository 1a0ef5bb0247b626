"""A user's file as bytes, within the size limit, and as text."""

import codecs
import os
import re
from functools import partial
from pathlib import Path

from probes.errors import UserError
from probes.progress import warn

LIMIT_VARIABLE = "UNLEARN_GUARD_MAX_FILE_BYTES"
_DEFAULT_LIMIT = 1 << 30
# A byte that it does not define; a word in another alphabet; UTF-8 in part of the file; a Polish or Mac letter.
_NOT_WINDOWS_1252 = re.compile(r"\ufffd|[\xa1-\xff]{4}|[ÃÂ][\xa0-\xbf]|[a-z][£¥¯³¹¿¡‡ˆ‹][a-z]|£[a-z]{3}")


def require_within_limit(size: int, source: object) -> None:
    limit = os.environ.get(LIMIT_VARIABLE) or str(_DEFAULT_LIMIT)
    if not limit.isdecimal():
        raise UserError(f"{LIMIT_VARIABLE} must be a number of bytes.")
    if size > int(limit):
        raise UserError(f"{source} is larger than the limit of {int(limit):,} bytes. Set {LIMIT_VARIABLE} to raise it.")


def read_bytes(path: Path) -> bytes:
    data = bytearray()
    try:
        with path.open("rb") as file:
            require_within_limit(path.stat().st_size, path)
            for block in iter(partial(file.read, 1 << 20), b""):  # a pipe has no size
                data += block
                require_within_limit(len(data), path)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    return bytes(data)


def decode(data: bytes, source: object) -> str:
    """With line feeds as line ends. A fixed order and no statistical guess, which could misspell names unnoticed."""
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if b"\0" in data and not is_utf_16:
        raise _not_text(source)
    try:
        text = data.decode("utf-16" if is_utf_16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        if is_utf_16:
            raise UserError(f"{source} is damaged or cut short: it stops being UTF-16 at byte {error.start}.") from None
        text = _as_windows_1252(data, error.start, source)
    if "\0" in text:
        raise _not_text(source)
    # Files that were joined have a byte-order mark at each seam.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").rstrip("\x1a")


def _as_windows_1252(data: bytes, first_odd_byte: int, source: object) -> str:
    text = data.decode("cp1252", errors="replace")
    misread = _NOT_WINDOWS_1252.search(text, max(0, first_odd_byte - 1))
    is_partly_utf_8 = not data[:first_odd_byte].isascii()
    line = 1 + text.count("\n", 0, misread.start() if misread and not is_partly_utf_8 else first_odd_byte)
    if misread or is_partly_utf_8:
        raise UserError(f"{source}, line {line}: not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    warn(f"{source} is not UTF-8, and was read as Windows-1252. Check the accented letters, from line {line} on.")
    return text


def _not_text(source: object) -> UserError:
    return UserError(f"{source} is neither text, a workbook (.xlsx) nor Parquet. Save it as UTF-8.")
