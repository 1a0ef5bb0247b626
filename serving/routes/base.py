"""What the gate needs to know about a route."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Protocol

from guard.text.conversation import Conversation
from serving.errors import Json

Detokenize = Callable[[list[int]], str]
EDGE_CHARACTERS = 200  # of one text, when it is read together with another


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
        self.container[self.key] = text if isinstance(self.container[self.key], str) else json.loads(text)


@dataclass(frozen=True)
class Channel:
    """One text that grows in a stream, such as a choice's content or one tool call's arguments."""

    group: Hashable  # the choice or output item
    path: tuple[Hashable, ...]
    is_prose: bool = False  # content or reasoning, which has ended once other text of its group arrives
    is_shadow: bool = False  # log-probabilities or token ids, which spell the text and can run ahead of it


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

    def with_text(self, event: Json, channel: Channel, text: str) -> Json | None:
        """An event that delivers `text` alone, in place of a held `event`."""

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

    def redactable(self, body: Json) -> Iterator[Slot]:
        """Where tool, system and user text is."""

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


def joints(earlier: str, later: str) -> list[str]:
    """What may stand between two texts that a reader sees one after the other: the cut may be inside a word."""
    return [""] if earlier[-1:].isspace() or later[:1].isspace() else ["", " "]


def across_joints(texts: Sequence[str]) -> list[str]:
    """The edges of neighbouring texts in a whole reply, in either order, since a client may show them in either."""
    pairs = [pair for one, other in pairwise(texts) for pair in ((one, other), (other, one))]
    return [
        earlier[-EDGE_CHARACTERS:] + joint + later[:EDGE_CHARACTERS]
        for earlier, later in pairs
        for joint in joints(earlier, later)
    ]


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
            yield from strings(inner, (*path, inner.get("index", position) if isinstance(inner, dict) else position))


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
