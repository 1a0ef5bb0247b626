"""Following a /v1/responses stream."""

import copy
from collections.abc import Hashable
from itertools import count
from typing import Any

from guard.text.fragments import fragment_readings, joined_readings
from serving.errors import Json, malformed_reply
from serving.routes.base import Channel, EventText, across_joints, all_strings, strings
from serving.routes.choices import spelt_by_tokens
from serving.routes.response_events import ResponseBuilder, response_usage

_LAST_EVENTS = ("response.completed", "response.incomplete")
_GENERATED = ("output", "output_text", "output_messages")  # the rest of a response repeats the request
_PROSE = 0  # the reasoning and text of all items are one group, as those of a choice are


def whole_texts(value: Any) -> list[str]:
    """The strings in an item or a part, with each run of log-probabilities read as the text that it spells."""
    if isinstance(value, list):
        return [text for inner in value for text in whole_texts(inner)]
    if not isinstance(value, dict):
        return [text for _, text in strings(value)]
    spelt = [piece for _, piece in spelt_by_tokens(0, value.get("logprobs")) if isinstance(piece, bytes)]
    nested = [inner for key, inner in value.items() if key != "logprobs" and isinstance(inner, dict | list)]
    own = strings({key: inner for key, inner in value.items() if isinstance(inner, str)})
    return [piece.decode(errors="replace") for piece in spelt] + [text for _, text in own] + whole_texts(nested)


def generated_texts(response: Json) -> list[str]:
    output = [item for item in response.get("output") or () if isinstance(item, dict)]
    said = _prose_in([item for item in output if item.get("type") != "reasoning"])
    joined = dict.fromkeys(across_joints(_prose_in(output)) + joined_readings(said) + fragment_readings(output))
    return [*whole_texts([response.get(key) for key in _GENERATED]), *joined, *all_strings(response.get("usage"))]


def _prose_in(value: Any) -> list[str]:
    return [text for path, text in strings(value) if path[-1:] in (("text",), ("refusal",))]


def _can_be_closed(event: Json) -> bool:
    """Whether the fields that a cut stream's ending is built from have their types."""
    kinds = {"output_index": int, "content_index": int, "item": dict, "part": dict}
    is_typed = all(isinstance(event[key], kind) for key, kind in kinds.items() if key in event)
    return is_typed and isinstance(event.get("item", {}).get("content") or [], list)


class ResponseStream:
    def __init__(self, body: Json) -> None:
        self._builder = ResponseBuilder(body)
        self._items: dict[int, Json] = {}  # as far as they were sent
        self._open_items: set[int] = set()
        self._open_parts: dict[tuple[int, int], Json] = {}
        self._sent = self._items_read = 0
        self._streamed, self._part_numbers = set[Hashable](), count()
        self.is_complete = False

    def read(self, event: Json) -> EventText:
        kind = event.get("type")
        if not isinstance(kind, str) or not kind.isprintable() or not _can_be_closed(event):
            raise malformed_reply()
        self.is_complete |= kind in _LAST_EVENTS
        self._place(kind, event)
        group: Hashable = ("item", event.get("output_index"))
        if "response" in event:
            return EventText(wholes=generated_texts(event["response"]))
        if not kind.endswith(".delta"):
            # Text that came without deltas is also one text with the parts before it.
            texts = [] if group in self._streamed else _prose_in(event)
            parts = [(Channel(kind, (), part=next(self._part_numbers)), text) for text in texts]
            return EventText([*parts], whole_texts(event), [group, kind] if kind.endswith(".done") else [kind])
        if not isinstance(event["delta"], str):
            raise malformed_reply()
        is_prose = kind.endswith(("_text.delta", ".refusal.delta"))
        part = (event.get("output_index"), event.get("content_index"), event.get("summary_index"))
        channel = Channel(_PROSE if is_prose else group, (kind,), is_prose, "reasoning" in kind, part=part)
        self._streamed.add(group)
        rest = {key: value for key, value in event.items() if key not in ("delta", "logprobs")}
        pieces = [(channel, event["delta"]), *spelt_by_tokens(group, event.get("logprobs"))]
        return EventText(pieces, whole_texts(rest), ends=[] if is_prose else [_PROSE])

    def sent(self, event: Json) -> None:
        event["sequence_number"], self._sent = self._sent, self._sent + 1
        kind, index = event["type"], event.get("output_index", 0)
        place = (index, event.get("content_index", 0))
        if kind == "response.created":
            self._builder.response |= {
                key: event["response"][key] for key in ("id", "model") if key in event["response"]
            }
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._items[index] = copy.deepcopy(event["item"])
            (self._open_items.add if kind.endswith("added") else self._open_items.discard)(index)
        elif kind == "response.content_part.added":
            self._open_parts[place] = dict(event["part"])
        elif kind == "response.content_part.done":
            self._open_parts.pop(place, None)
        elif kind.endswith("_text.delta") and place in self._open_parts:
            self._open_parts[place]["text"] = self._open_parts[place].get("text", "") + event["delta"]

    def split(self, event: Json, channel: Channel, text: str) -> Json | None:
        if "delta" not in event:
            return None
        event["delta"] = event["delta"][len(text) :]
        place = {key: value for key, value in event.items() if key in ("type", "item_id") or key.endswith("_index")}
        return place | {"delta": text} | ({"logprobs": []} if "logprobs" in event else {})

    def refusal(self, sentence: str) -> list[Json]:
        builder, was_cut = self._builder, self._sent > 0
        events = self._closing_events() if was_cut else builder.begin()
        builder.response["output"] = [self._items[index] for index in sorted(self._items)]
        events += builder.begin_message("refusal") + builder.add(sentence)
        return events + builder.end(response_usage(), "content_filter" if was_cut else None)

    def failure(self, error: Json) -> Json:
        # The SDKs raise on `error`, and the specification wants the flat fields.
        flat = {key: error["error"][key] for key in ("code", "message", "param")}
        return {"type": "error", **flat, "sequence_number": self._sent, **error}

    def _place(self, kind: str, event: Json) -> None:
        """llama.cpp leaves out where an event belongs, which both the SDKs and a cut stream's ending need."""
        self._items_read += kind == "response.output_item.added"
        if "item" in event or "item_id" in event:
            event.setdefault("output_index", max(0, self._items_read - 1))
        if kind.startswith(("response.content_part.", "response.output_text.")):
            event.setdefault("content_index", 0)
        if "response" in event:
            event["response"].setdefault("output", [])

    def _closing_events(self) -> list[Json]:
        events = []
        for (index, content_index), part in self._open_parts.items():
            item = self._items.get(index, {})
            item["content"] = [*(item.get("content") or []), part]
            place = {"item_id": item.get("id", ""), "output_index": index, "content_index": content_index}
            events.append({"type": "response.content_part.done", **place, "part": part})
        for index in sorted(self._open_items):
            self._items[index]["status"] = "incomplete"
            events.append({"type": "response.output_item.done", "output_index": index, "item": self._items[index]})
        return events
