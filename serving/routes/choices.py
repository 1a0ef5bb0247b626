"""What chat and completions share: replies made of choices."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

from serving.errors import Json, malformed_reply
from serving.routes.base import Channel, EventText, across_joints, all_strings, strings

NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
_PROSE = ("content", "text", "reasoning", "reasoning_content", "refusal")
_REASONING = frozenset(["reasoning", "reasoning_content", "reasoning_details", "thinking", "thinking_blocks"])
_LABELS = ("format", "signature")  # complete in each chunk
_ECHOES = ("prompt_token_ids", "prompt_text")  # the prompt, which has passed already


def envelope(kind: str, model: str) -> Json:
    prefix = "cmpl" if kind == "text_completion" else "chatcmpl"
    return {"id": f"{prefix}-{secrets.token_hex(12)}", "object": kind, "created": int(time.time()), "model": model}


def wants_usage(body: Json) -> bool:
    return bool((body.get("stream_options") or {}).get("include_usage"))


def choices_text(event: Json) -> EventText:
    """For a whole reply and for a chunk alike."""
    choices = event.get("choices")
    if not isinstance(choices, list) or not all(isinstance(choice, dict) for choice in choices):
        raise malformed_reply()
    rest = {key: value for key, value in event.items() if key not in ("choices", "usage", *_ECHOES)}
    text = EventText(wholes=[string for _, string in strings(rest)] + all_strings(event.get("usage")))
    for choice in choices:
        index = choice.get("index", 0)
        fields = {key: value for key, value in choice.items() if key not in ("logprobs", "token_ids", *_ECHOES)}
        for path, string in strings(fields):
            if path[-1] in _LABELS:
                text.wholes.append(string)
            else:
                text.pieces.append((_channel(index, path), string))
        text.pieces += spelt_by_tokens(index, choice.get("logprobs"), choice.get("token_ids"))
        text.ends += [index] if choice.get("finish_reason") else []
    return text


@lru_cache(maxsize=1024)
def _channel(index: Hashable, path: tuple[Hashable, ...]) -> Channel:
    """The parts of a list are one text, whatever their numbers. Tool calls are not."""
    if "tool_calls" in path:
        return Channel(index, path)
    keys, part = tuple(key for key in path if isinstance(key, str)), tuple(key for key in path if type(key) is not str)
    is_prose = keys == ("text",) or (len(keys) > 1 and keys[1] in _PROSE and set(keys[2:]) <= {"text", "thinking"})
    is_reasoning = not _REASONING.isdisjoint(keys)
    if is_prose and len(keys) > 2:
        keys = (*keys[:2], *["thinking"] * ("thinking" in keys))
    return Channel(index, keys, is_prose, is_reasoning, part=part or None)


def whole_choices_text(reply: Json) -> EventText:
    text, prose = choices_text(reply), defaultdict[Hashable, dict[Channel, str]](dict)
    for channel, piece in text.pieces:
        if channel.is_prose and isinstance(piece, str):
            prose[channel.group][channel] = prose[channel.group].get(channel, "") + piece
    text.wholes += [edges for texts in prose.values() for edges in across_joints(list(texts.values()))]
    return text


def spelt_by_tokens(group: Any, logprobs: Any, token_ids: Any = None) -> list[tuple[Channel, str | bytes | list[int]]]:
    pieces: list[tuple[Channel, str | bytes | list[int]]] = []
    for name, entries in (logprobs if isinstance(logprobs, dict) else {"content": logprobs}).items():
        if entries and name in ("content", "refusal", "tokens"):
            pieces.append((Channel(group, ("logprobs", name), is_shadow=True), b"".join(map(_token_bytes, entries))))
    return [*pieces, (Channel(group, ("token_ids",), is_shadow=True), token_ids)] if token_ids else pieces


def _token_bytes(entry: Json | str) -> bytes:
    if isinstance(entry, str):
        return entry.encode("utf-8", "replace")
    # Some servers add alternatives that nobody asked for, and those are not checked.
    entry["top_logprobs"] = [other for other in entry.get("top_logprobs") or [] if other["token"] == entry["token"]]
    return bytes(entry["bytes"]) if entry.get("bytes") else _token_bytes(entry["token"])


class ChoiceStream:
    def __init__(self, body: Json, kind: str, count: int, refused: Callable[[int, str, bool], Json]) -> None:
        """`refused(index, sentence, has_text)` is the last chunk's choice in a refusal."""
        self._envelope, self._refused, self._wants_usage = envelope(kind, body["model"]), refused, wants_usage(body)
        self._count, self._unfinished, self._with_text = count, set(range(count)), set[int]()
        self._arriving: dict[Hashable, bool] = {}

    def read(self, event: Json) -> EventText:
        for choice in event.get("choices") or ():
            if self._count == 1:  # some servers number their chunks here, and clients show them as one text
                choice["index"] = 0
            elif choice.get("index", 0) not in range(self._count):
                raise malformed_reply()
        text = choices_text(event)
        self._envelope |= {key: event[key] for key in ("id", "created", "model") if key in event}
        self._arriving = {choice.get("index", 0): True for choice in event["choices"]} | self._arriving
        self._arriving |= dict.fromkeys(text.ends, False)
        return text

    def sent(self, event: Json) -> None:
        for choice in event["choices"]:
            if choice.get("text") or (choice.get("delta") or {}).get("content"):
                self._with_text.add(choice.get("index", 0))
            if choice.get("finish_reason"):
                self._unfinished.discard(choice.get("index", 0))

    def split(self, event: Json, channel: Channel, text: str) -> Json | None:
        choice: Json = next((one for one in event["choices"] if one.get("index", 0) == channel.group), {})
        *outer, key = map(str, channel.path)
        holder = choice.get("delta") or {} if outer else choice
        if not (channel.is_prose and isinstance(holder.get(key), str)):
            return None
        holder[key] = holder[key][len(text) :]
        written = {"delta": {name: holder.pop(name) for name in {"role"} & holder.keys()} | {key: text}}
        first = {"index": channel.group, **(written if outer else {key: text}), "logprobs": None, "finish_reason": None}
        return self._envelope | {"choices": [first]}

    def refusal(self, sentence: str) -> list[Json]:
        indices = sorted(self._unfinished) or [0]  # a server can go on after it has said that it has finished
        choices = [self._refused(index, sentence, index in self._with_text) for index in indices]
        usage = [self._envelope | {"choices": [], "usage": NO_USAGE}] if self._wants_usage else []
        return [self._envelope | {"choices": [choice]} for choice in choices] + usage

    def failure(self, error: Json) -> Json:
        return error

    @property
    def is_complete(self) -> bool:
        return bool(self._arriving) and not any(self._arriving.values())
