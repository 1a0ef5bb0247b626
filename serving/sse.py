"""Server-sent events. Lines are split as bytes: text splitters also break at U+2028 and U+0085, inside JSON."""

import codecs
import json
import re
from collections.abc import AsyncGenerator

from serving.errors import Json, malformed_reply

Events = AsyncGenerator[Json, None]
Bursts = AsyncGenerator[list[Json], None]  # events that are checked and written together

DONE = b"data: [DONE]\n\n"
MAX_EVENT_BYTES = 64 << 20
_COMPACT = json.JSONEncoder(separators=(",", ":"))  # `json.dumps` would build one for each token
_PING = re.compile(rb'\s*(\{\s*("type"\s*:\s*"(ping|keep-?alive)"[^{}]*)?\}\s*)?')
_REPLY_EVENTS = re.compile(rb"(message|error|response\..*)?")


def encode(event: Json, named: bool) -> bytes:
    name = f"event: {event['type']}\n" if named else ""
    return f"{name}data: {_COMPACT.encode(event)}\n\n".encode()


class EventParser:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._name = b""
        self._after_return = self._has_begun = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes, less those that only keep the connection alive."""
        if not chunk:
            return []
        *lines, rest = re.split(rb"\r\n|\r|\n", chunk.removeprefix(b"\n") if self._after_return else chunk)
        self._after_return = chunk.endswith(b"\r")
        events = []
        for piece in lines:
            line, self._line = bytes(self._line + piece), bytearray()
            line, self._has_begun = line if self._has_begun else line.removeprefix(codecs.BOM_UTF8), True
            if line.startswith(b"event:"):
                self._name = line[6:].strip()
            elif line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
                self._size += len(line)
            elif not line:
                data = b"\n".join(self._data)
                events += [data] if _is_of_the_reply(self._name, data) else []
                self._name, self._data, self._size = b"", [], 0
        self._line += rest
        if self._size + len(self._line) > MAX_EVENT_BYTES:
            raise malformed_reply()
        return events


def _is_of_the_reply(name: bytes, data: bytes) -> bool:
    """By the standard, an event under a name that nobody listens for is ignored. A few servers name their chunks."""
    return not _PING.fullmatch(data) and bool(_REPLY_EVENTS.fullmatch(name) or b'"choices"' in data)
