"""Server-sent events. Lines are split as bytes: text splitters also break at U+2028 and U+0085, inside JSON."""

import json
import re

from serving.errors import Json, malformed_reply

DONE = b"data: [DONE]\n\n"
MAX_EVENT_BYTES = 64 << 20
_COMPACT = json.JSONEncoder(separators=(",", ":"))  # `json.dumps` would build one for each token


def encode(event: Json, named: bool) -> bytes:
    name = f"event: {event['type']}\n" if named else ""
    return f"{name}data: {_COMPACT.encode(event)}\n\n".encode()


class EventParser:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._after_return = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        if not chunk:
            return []
        *lines, rest = re.split(rb"\r\n|\r|\n", chunk.removeprefix(b"\n") if self._after_return else chunk)
        self._after_return = chunk.endswith(b"\r")
        events = []
        for piece in lines:
            line, self._line = bytes(self._line + piece), bytearray()
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
                self._size += len(line)
            elif not line and self._data:
                events.append(b"\n".join(self._data))
                self._data, self._size = [], 0
        self._line += rest
        if self._size + len(self._line) > MAX_EVENT_BYTES:
            raise malformed_reply()
        return events
