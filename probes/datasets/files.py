"""A user's file as bytes, within the size limit, and as text."""

import os
from functools import partial
from pathlib import Path

from charset_normalizer import from_bytes

from probes.datasets.input_warnings import InputWarnings
from probes.errors import UserError

LIMIT_VARIABLE = "UNLEARN_GUARD_MAX_FILE_BYTES"
_DEFAULT_LIMIT = 1 << 30
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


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


def decode(data: bytes, source: object, warnings: InputWarnings) -> str:
    """With line feeds as line ends."""
    # With no sample to score, the first encoding that fits every byte wins. Scores misjudge lists of rare names.
    match = from_bytes(data, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match)):
        raise UserError(
            f"{source} is neither text in UTF-8, UTF-16 or Windows-1252, a workbook (.xlsx) nor Parquet. "
            "It has another encoding, holds NUL characters or is cut short. Save it as UTF-8."
        )
    if match.encoding == "cp1252":
        warnings.is_windows_1252 = True
        warnings.warn(f"{source} is not UTF-8, and was read as Windows-1252. Check the accented letters.")
    # Files that were joined have a byte-order mark at each seam.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").rstrip("\x1a")
