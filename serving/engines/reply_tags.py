"""Thinking and tool calls in the embedded engine's text, for models that write them in tags as Qwen and Hermes do."""

import json
import secrets
from dataclasses import dataclass

from serving.errors import Json

_OPENING = {"<think>": "reasoning", "<tool_call>": "call"}
_CLOSING = {"reasoning": "</think>", "call": "</tool_call>"}


@dataclass(frozen=True)
class ReplyTags:
    """Which tags to look for."""

    openings: tuple[str, ...] = ()
    starts_thinking: bool = False  # the template has opened the tag already


def writes_json_calls(chat_template: str) -> bool:
    return "<tool_call>" in chat_template and not any(xml in chat_template for xml in ("<function=", "<arg_key>"))


class TagParser:
    """One choice. However its text is cut, the parts add up to the same."""

    def __init__(self, tags: ReplyTags) -> None:
        self._openings, self._field = tags.openings, "reasoning" if tags.starts_thinking else "content"
        self._unread, self.calls = "", 0

    def feed(self, piece: str, is_last: bool) -> Json:
        """The fields of a delta, or of a message if `piece` is all of it."""
        delta: Json = {"content": ""}
        self._unread += piece
        while found := [(at, tag) for tag in self._awaited if (at := self._unread.find(tag)) >= 0]:
            at, tag = min(found)
            self._put(delta, self._unread[:at], tag)
            self._field, self._unread = _OPENING.get(tag, "content"), self._unread[at + len(tag) :]
        if is_last or self._field != "call":
            text = self._unread
            forming = (at for at in range(len(text)) if any(tag.startswith(text[at:]) for tag in self._awaited))
            end = len(text) if is_last else next(forming, len(text))
            self._put(delta, text[:end])
            self._unread = text[end:]
        return delta

    @property
    def _awaited(self) -> tuple[str, ...]:
        return self._openings if self._field == "content" else (_CLOSING[self._field],)

    def _put(self, delta: Json, text: str, closed_by: str = "") -> None:
        if self._field != "call":
            delta |= {self._field: delta.get(self._field, "") + text} if text else {}
        elif function := _function(text):
            call = {"index": self.calls, "id": f"call_{secrets.token_hex(12)}", "type": "function"}
            delta.setdefault("tool_calls", []).append(call | {"function": function})
            self.calls += 1
        else:
            delta["content"] += f"<tool_call>{text}{closed_by}"


def _function(text: str) -> Json | None:
    try:
        call = json.loads(text)
        name, arguments = call["name"], call.get("arguments", {})
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    is_whole = isinstance(name, str) and isinstance(arguments, dict)
    return {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)} if is_whole else None
