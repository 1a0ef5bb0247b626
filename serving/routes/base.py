"""What the gate needs to know about a route."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Protocol

from guard.text.conversation import Conversation
from guard.text.fragments import joined_readings
from serving.errors import Json

Detokenize = Callable[[list[int]], str]


@dataclass(frozen=True)
class Slot:
    """Where a request holds a text, or a list of documents, that can be redacted."""

    container: Any
    key: Any
    role: str  # system, tool or user

    @property
    def text(self) -> str:
        value = self.container[self.key]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def replace(self, text: str) -> None:
        if isinstance(self.container[self.key], str):
            self.container[self.key] = text
        else:  # documents must stay a list
            self.container[self.key] = left if isinstance(left := json.loads(text), list) else []


@dataclass(frozen=True)
class Channel:
    """One text that grows in a stream, such as a choice's content or one tool call's arguments."""

    group: Hashable  # the choice or output item
    path: tuple[Hashable, ...]
    is_prose: bool = False  # content or reasoning, which a client shows one after the other
    is_reasoning: bool = False  # it has ended once other text of its group arrives
    is_shadow: bool = False  # log-probabilities or token ids, which spell the text and can run ahead of it
    part: Hashable = field(default=None, compare=False)  # which of a list of parts this piece belongs to


@dataclass
class EventText:
    """The text in one event of a stream."""

    pieces: list[tuple[Channel, str | bytes | list[int]]] = field(default_factory=list)
    wholes: list[str] = field(default_factory=list)  # complete texts
    ends: list[Hashable] = field(default_factory=list)  # groups that end with this event


class StreamView(Protocol):
    """Follows one stream, so that it can end it properly at any point."""

    def read(self, event: Json) -> EventText: ...

    def sent(self, event: Json) -> None: ...

    def split(self, event: Json, channel: Channel, text: str) -> Json | None:
        """An event that delivers `text` alone, which is taken off the start of a held `event`. None if it cannot be."""

    def refusal(self, sentence: str) -> list[Json]:
        """The events that end the stream with a refusal, whatever was sent before."""

    def failure(self, error: Json) -> Json: ...

    @property
    def is_complete(self) -> bool: ...


class Route(Protocol):
    name: str
    path: str
    named_events: bool  # events carry an `event:` line, and no [DONE] follows them
    history: str | None  # the field that holds the turns

    def with_system(self, body: Json, system: str) -> Json: ...

    def conversation(self, body: Json, detokenize: Detokenize) -> Conversation:
        """Every string that the model would read. Raises `Unscorable` for anything else."""

    def redactable(self, body: Json) -> Iterator[list[Slot]]:
        """Where tool, system and user text is, message by message."""

    def leads(self, body: Json, detokenize: Detokenize) -> Sequence[str]:
        """For each choice, the text that its reply continues directly."""

    def refusal(self, body: Json, sentence: str, usage: Json | None = None) -> Json: ...

    def reply_text(self, reply: Json) -> EventText: ...

    def view(self, body: Json) -> StreamView: ...


def text_slots(container: Any, key: Any, role: str) -> Iterator[Slot]:
    value = container[key]
    if isinstance(value, str):
        yield Slot(container, key, role)
    elif isinstance(value, dict | list):
        for inner in value if isinstance(value, dict) else range(len(value)):
            if inner != "type":
                yield from text_slots(value, inner, role)


def all_strings(value: Any) -> list[str]:
    """Under any key, the protocol's own included."""
    if isinstance(value, dict | list):
        return [text for inner in (value.values() if isinstance(value, dict) else value) for text in all_strings(inner)]
    return [value] if isinstance(value, str) else []


def across_joints(texts: Sequence[str]) -> list[str]:
    """The texts of a whole reply together, in either order, since a client may show them in either."""
    return joined_readings(texts) + [one for pair in pairwise(texts) for one in joined_readings(pair[::-1])]


def strings(value: Any, path: tuple[Hashable, ...] = ()) -> Iterator[tuple[tuple[Hashable, ...], str]]:
    """The strings in a piece of a reply, each with its path, less the protocol's own words and random ids."""
    if isinstance(value, str):
        yield from [(path, value)] if value else []
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key == "arguments" and isinstance(inner, dict | list):  # some servers parse them
                yield (*path, key), json.dumps(inner)
            elif key not in _PROTOCOL_KEYS:
                yield from strings(inner, (*path, key))
    elif isinstance(value, list):
        for position, inner in enumerate(value):
            index = inner.get("index", position) if isinstance(inner, dict) else position
            yield from strings(inner, (*path, index if path[-1:] == ("tool_calls",) else (index, position)))


_PROTOCOL_KEYS = frozenset(
    [
        "id",
        "call_id",
        "item_id",
        "object",
        "type",
        "role",
        "model",
        "status",
        "finish_reason",
        "system_fingerprint",
        "service_tier",
        "obfuscation",
    ]
)
