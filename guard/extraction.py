"""Every string in a conversation that the model would read. A unit is one message's content, or one other field."""

from collections.abc import Iterator, Mapping
from typing import Any

from probes.errors import UserError

MAX_NESTING = 64
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}


class Unscorable(UserError):
    """Input that the guard cannot read, and so must not pass. The message never quotes it."""

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


def conversation_texts(messages: Any, param: str = "messages") -> list[str]:
    if not isinstance(messages, list | tuple) or not messages:
        raise Unscorable(f"`{param}` must be a list of at least one message.", param)
    return [text for number, message in enumerate(messages) for text in message_texts(message, f"{param}[{number}]")]


def message_texts(message: Any, param: str) -> list[str]:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise Unscorable(f"`{param}` must be an object with a `role`.", param)
    known = ("content", "role") if message["role"] in _ROLES else ("content",)
    others = {key: value for key, value in message.items() if key not in known}
    return content_texts(message.get("content"), f"{param}.content") + field_texts(others)


def content_texts(content: Any, param: str) -> list[str]:
    if content is None or isinstance(content, str):
        return [content] if content else []
    if not isinstance(content, list):
        raise Unscorable(f"`{param}` must be text or a list of text parts.", param)
    pieces, rest = [], []
    for number, part in enumerate(content):
        part = {"type": "text", "text": part} if isinstance(part, str) else part
        kind = part.get("type") if isinstance(part, Mapping) else None
        key = _TEXT_PARTS.get(kind) if isinstance(kind, str) else None
        if key is None or not isinstance(part.get(key), str):
            raise Unscorable(
                f"`{param}[{number}]` is {_described(kind)}. The guard can score only text.", f"{param}[{number}]"
            )
        pieces.append(part[key])
        rest += field_texts({name: value for name, value in part.items() if name not in ("type", key)})
    # Servers join parts with nothing or with a new line, and a name can hide from either reading.
    return [text for text in dict.fromkeys(("".join(pieces), "\n".join(pieces))) if text] + rest


def field_texts(fields: Mapping[str, Any]) -> list[str]:
    """Each field as one text, keys included, so that a name split over neighbouring keys is read together."""
    texts = (
        " ".join(_leaves(value, 0)) for value in fields.values() if isinstance(value, str | list | tuple | Mapping)
    )
    return [text for text in texts if text]


def _leaves(value: Any, depth: int) -> Iterator[str]:
    if depth > MAX_NESTING:
        raise Unscorable(f"The request is nested more than {MAX_NESTING} levels deep.")
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield str(key)
            yield from _leaves(inner, depth + 1)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner, depth + 1)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _described(kind: Any) -> str:
    media = ("image_url", "input_image", "input_audio", "audio_url", "video_url", "file", "input_file", "image_embeds")
    return f"a part of type {kind}" if kind in media else "not a text part"
