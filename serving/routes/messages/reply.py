"""From a chat completion that has passed the reply check to a message, whole or as events."""

import json
import secrets
from contextlib import aclosing
from typing import Any

from serving.errors import Json, malformed_reply, reading_reply
from serving.sse import Bursts

_SIGNATURE = "unsigned"  # clients want one, and it is never read back
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


def whole_message(reply: Json) -> Json:
    (choice,) = reply["choices"]
    message, ending = choice["message"], _ending(choice, bool(choice["message"].get("tool_calls")))
    content = [_block(kind, text) for kind, text in _prose(message)]
    content += [_tool_use(call, ending) for call in message.get("tool_calls") or []]
    return _empty_message(reply) | {"content": content, **ending, "usage": _usage(reply.get("usage"))}


async def message_events(bursts: Bursts) -> Bursts:
    stream = _MessageStream()
    async with aclosing(bursts):
        async for chunks in bursts:
            with reading_reply():
                events = [event for chunk in chunks for event in stream.add(chunk)]
            yield events
    with reading_reply():
        events = stream.end()
    yield events


class _MessageStream:
    """Tool calls are sent whole at the end: chunks can interleave them, blocks cannot, and half a call is of no use."""

    def __init__(self) -> None:
        self._has_begun, self._index = False, -1
        self._open: str | None = None
        self._calls: dict[int, Json] = {}
        self._last_choice: Json = {}
        self._usage: Json | None = None

    def add(self, chunk: Json) -> list[Json]:
        events: list[Json] = [] if self._has_begun else [{"type": "message_start", "message": _empty_message(chunk)}]
        self._has_begun, self._usage = True, chunk.get("usage") or self._usage
        for choice in chunk["choices"]:
            self._last_choice = choice if choice.get("finish_reason") else self._last_choice
            delta = choice.get("delta") or {}
            for kind, text in _prose(delta):
                events += self._start(_block(kind, "")) if kind != self._open else []
                events.append(self._delta({"type": f"{kind}_delta", kind: text}))
            for piece in delta.get("tool_calls") or []:
                self._collect(piece)
        return events

    def end(self) -> list[Json]:
        events, ending = [], _ending(self._last_choice, bool(self._calls))
        for call in self._calls.values() if ending["stop_reason"] != "refusal" else ():
            use = _tool_use(call, ending)
            events += self._start(use | {"input": {}})
            events.append(self._delta({"type": "input_json_delta", "partial_json": json.dumps(use["input"])}))
        closing = {"type": "message_delta", "delta": ending, "usage": _usage(self._usage)}
        return [*events, *self._stop(), closing, {"type": "message_stop"}]

    def _collect(self, piece: Json) -> None:
        call = self._calls.setdefault(piece.get("index", 0), {"function": {"name": "", "arguments": ""}})
        function, more = call["function"], piece.get("function") or {}
        call["id"], function["name"] = call.get("id") or piece.get("id"), function["name"] or more.get("name")
        arguments = more.get("arguments") or ""
        function["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)

    def _start(self, block: Json) -> list[Json]:
        events = self._stop()
        self._open, self._index = block["type"], self._index + 1
        return [*events, {"type": "content_block_start", "index": self._index, "content_block": block}]

    def _stop(self) -> list[Json]:
        signed = [self._delta({"type": "signature_delta", "signature": _SIGNATURE})] * (self._open == "thinking")
        return [*signed, {"type": "content_block_stop", "index": self._index}] if self._open else []

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": self._index, "delta": delta}


def _empty_message(reply: Json) -> Json:
    head = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant", "model": reply.get("model")}
    return head | {"content": [], "stop_reason": None, "stop_sequence": None, "usage": _usage(None)}


def _prose(message: Json) -> list[tuple[str, str]]:
    thought = message.get("reasoning") or message.get("reasoning_content")
    return [*_texts("thinking", thought), *_texts("text", message.get("content") or message.get("refusal"))]


def _texts(kind: str, content: Any) -> list[tuple[str, str]]:
    """Some servers give a list of text and thinking parts."""
    if not content or isinstance(content, str):
        return [(kind, content)] if content else []
    if not isinstance(content, list):
        raise malformed_reply()
    inner = (("thinking", one["thinking"]) if "thinking" in one else (kind, one.get("text")) for one in content)
    return [text for one in inner for text in _texts(*one)]


def _block(kind: str, text: str) -> Json:
    return {"type": kind, kind: text} | ({"signature": _SIGNATURE if text else ""} if kind == "thinking" else {})


def _tool_use(call: Json, ending: Json) -> Json:
    arguments: Any = call["function"].get("arguments") or {}
    try:
        given = dict(json.loads(arguments) if isinstance(arguments, str) else arguments)
    except ValueError:
        if ending["stop_reason"] != "max_tokens":
            raise
        given = {}
    identifier = call.get("id") or f"toolu_{secrets.token_hex(12)}"
    return {"type": "tool_use", "id": identifier, "name": call["function"]["name"], "input": given}


def _ending(choice: Json, has_calls: bool) -> Json:
    sequence = choice.get("stop_reason")  # vLLM's: the stop string, or a token's id
    otherwise = "tool_use" if has_calls else "stop_sequence" if isinstance(sequence, str) else "end_turn"
    reason = _STOP_REASONS.get(choice.get("finish_reason") or "", otherwise)
    return {"stop_reason": reason, "stop_sequence": sequence if reason == "stop_sequence" else None}


def _usage(usage: Json | None) -> Json:
    names = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
    return {name: int((usage or {}).get(theirs) or 0) for name, theirs in names.items()}
