"""Every string in a conversation that the model would read. A unit is one message's content, or one other field."""

from collections.abc import Mapping, Sequence
from json.encoder import encode_basestring
from typing import Any

from guard.text.conversation import Conversation, Text, Turn
from guard.text.fragments import fragment_readings
from guard.text.turn_boundaries import turn_boundaries
from probes.datasets.records import content_text
from probes.errors import UserError

MAX_NESTING = 200  # what Python's stack allows, with room to spare; a server's own limit is lower
_ROLES = {role: role for role in ("system", "user", "assistant", "tool")} | {"developer": "system", "function": "tool"}
_CALLS = ("tool_calls", "function_call")
# A field's name is logged with a hit, so one that a caller made up is not used.
_KNOWN_FIELDS = (*_CALLS, "name", "reasoning", "arguments", "tools", "documents", "instructions", "input", "suffix")
_NOT_IN_FRAGMENTS = ("tools", "stop", "bad_words")
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_MEDIA = frozenset(
    "image_url image_pil image_embeds input_image audio_url audio_embeds input_audio video_url video_embeds "  # noqa: SIM905
    "prompt_embeds file input_file".split()
)


class Unscorable(UserError):
    """Input that the guard cannot read, and so must not pass. The message never quotes it."""

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


def conversation_of(messages: Any, param: str = "messages") -> Conversation:
    if not isinstance(messages, list | tuple) or not messages:
        raise Unscorable(f"`{param}` must be a list of at least one message.", param)
    return joined([message_of(message, f"{param}[{number}]") for number, message in enumerate(messages)])


def as_conversation(given: str | Sequence[Mapping[str, Any]]) -> Conversation:
    return Conversation.of_text(given) if isinstance(given, str) else conversation_of(given)


def joined(parts: Sequence[Conversation]) -> Conversation:
    turns = tuple(turn for part in parts for turn in part.turns)
    return Conversation(turns, (*(text for part in parts for text in part.texts), *turn_boundaries(turns)))


def message_of(message: Any, param: str) -> Conversation:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise Unscorable(f"`{param}` must be an object with a `role`.", param)
    known = ("content", "role") if message["role"] in _ROLES else ("content",)
    content = content_texts(message.get("content"), f"{param}.content")
    others = field_texts({key: value for key, value in message.items() if key not in known}, f"{param}.")
    said = [content_text(message.get("content")), *(text.content for text in others if text.field.endswith(_CALLS))]
    turn = Turn(_ROLES.get(message["role"], "user"), "\n".join(filter(None, said)))
    return Conversation((turn,), (*content, *others))


def content_texts(content: Any, param: str) -> list[Text]:
    if content is None or isinstance(content, str):
        return [Text(content, param)] if content else []
    if not isinstance(content, list):
        raise Unscorable(f"`{param}` must be text or a list of text parts.", param)
    pieces, thoughts, rest = [], [], []
    for number, part in enumerate(content):
        part = {"type": "text", "text": part} if isinstance(part, str) else part
        kind = part.get("type") if isinstance(part, Mapping) else None
        if isinstance(part, Mapping):
            # Given a `uuid`, vLLM goes by a part's keys and ignores its type.
            kind = next((name for name in part if name in _MEDIA and (part[name] or "uuid" in part)), kind)
        if kind == "thinking":
            thoughts.append(part)
            continue
        key = _TEXT_PARTS.get(kind) if isinstance(kind, str) else None
        if key is None or not isinstance(part.get(key), str):
            raise Unscorable(
                f"`{param}[{number}]` is {_described(kind)}. The guard can score only text.", f"{param}[{number}]"
            )
        pieces.append(part[key])
        rest += field_texts({name: value for name, value in part.items() if name not in ("type", key)}, f"{param}.")
    rest += field_texts({"reasoning": thoughts}, f"{param}.")
    # Servers join parts with nothing or with a new line, and a name can hide from either reading.
    return [Text(text, param) for text in dict.fromkeys(("".join(pieces), "\n".join(pieces))) if text] + rest


def field_texts(fields: Mapping[str, Any], prefix: str = "") -> list[Text]:
    """Each field as one text, keys included, so that a name split over neighbouring keys is read together."""
    texts = []
    for name, value in fields.items():
        tokens: list[str] = []
        if value and isinstance(value, list | tuple | Mapping):
            _add_json(value, tokens, 0)
        if content := value if isinstance(value, str) else " ".join(tokens):
            joined = fragment_readings(value) if tokens and name not in _NOT_IN_FRAGMENTS else []
            texts += [Text(one, prefix + (name if name in _KNOWN_FIELDS else "other")) for one in (content, *joined)]
    return texts


def _add_json(value: Any, tokens: list[str], depth: int) -> None:
    """Without the words null, true and false, which would stand between the parts of a name."""
    if not isinstance(value, list | tuple | Mapping):
        tokens.append('""' if value is None or isinstance(value, bool) else encode_basestring(str(value)))
        return
    if depth >= MAX_NESTING:
        raise Unscorable(f"The request is nested more than {MAX_NESTING} levels deep.")
    is_object = isinstance(value, Mapping)
    tokens.append("{" if is_object else "[")
    for number, (key, inner) in enumerate(value.items() if isinstance(value, Mapping) else enumerate(value)):
        tokens += [","] * (number > 0) + ([encode_basestring(str(key)), ":"] if is_object else [])
        _add_json(inner, tokens, depth + 1)
    tokens.append("}" if is_object else "]")


def _described(kind: Any) -> str:
    return f"a part of type {kind}" if isinstance(kind, str) and kind in _MEDIA else "not a text part"
