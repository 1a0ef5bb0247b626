"""Every string in a conversation that the model would read. A unit is one message's content, or one other field."""

from collections.abc import Mapping
from typing import Any

from guard.text.turn_boundaries import user_seams
from probes.errors import UserError

MAX_NESTING = 200  # what Python's stack allows, with room to spare; a server's own limit is lower
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_MEDIA = frozenset(
    [
        "image_url",
        "image_pil",
        "image_embeds",
        "input_image",
        "audio_url",
        "audio_embeds",
        "input_audio",
        "video_url",
        "video_embeds",
        "prompt_embeds",
        "file",
        "input_file",
    ]
)


class Unscorable(UserError):
    """Input that the guard cannot read, and so must not pass. The message never quotes it."""

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


def conversation_texts(messages: Any, param: str = "messages") -> list[str]:
    if not isinstance(messages, list | tuple) or not messages:
        raise Unscorable(f"`{param}` must be a list of at least one message.", param)
    texts = [text for number, message in enumerate(messages) for text in message_texts(message, f"{param}[{number}]")]
    return [*texts, *user_seams(messages)]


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
        if isinstance(part, Mapping):
            # Given a `uuid`, vLLM goes by a part's keys and ignores its type.
            kind = next((name for name in part if name in _MEDIA and (part[name] or "uuid" in part)), kind)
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
    texts = []
    for value in fields.values():
        leaves: list[str] = []
        if isinstance(value, str | list | tuple | Mapping):
            _add_leaves(value, leaves, 0)
        texts.append(" ".join(leaves))
    return [text for text in texts if text]


def _add_leaves(value: Any, leaves: list[str], depth: int) -> None:
    """Not a generator, which would pass each leaf up through every level."""
    if isinstance(value, str | int | float):
        leaves += [] if isinstance(value, bool) else [str(value)]
    elif depth >= MAX_NESTING:
        raise Unscorable(f"The request is nested more than {MAX_NESTING} levels deep.")
    elif isinstance(value, list | tuple):
        for inner in value:
            _add_leaves(inner, leaves, depth + 1)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            leaves.append(str(key))
            _add_leaves(inner, leaves, depth + 1)
    elif value is not None:
        leaves.append(str(value))


def _described(kind: Any) -> str:
    return f"a part of type {kind}" if isinstance(kind, str) and kind in _MEDIA else "not a text part"
