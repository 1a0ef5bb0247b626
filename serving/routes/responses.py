"""/v1/responses"""

from collections.abc import Iterator, Sequence
from typing import Any

from guard.text.conversation import Conversation, Turn
from guard.text.extraction import Unscorable, content_texts, field_texts, joined, message_of
from guard.text.fragments import fragment_readings
from guard.text.turn_boundaries import between_turns
from probes.datasets.records import content_text
from serving.errors import Json, malformed_reply
from serving.routes.base import Detokenize, EventText, Slot, StreamView, text_slots
from serving.routes.exchanges import INSTRUCTING_ROLES, has_instructions
from serving.routes.fields import other_fields
from serving.routes.response_events import ResponseBuilder, response_usage
from serving.routes.response_stream import ResponseStream, generated_texts

_TOOL_RESULTS = ("function_call_output", "custom_tool_call_output")
_READABLE_ITEMS = ("function_call", "custom_tool_call", "reasoning", *_TOOL_RESULTS)
_CLIENT_TOOLS = ("function", "custom", "namespace", None)


class Responses:
    name = "responses"
    path = "/responses"
    named_events = True
    history: str | None = "input"

    def with_system(self, body: Json, system: str) -> Json:
        is_instructed = body.get("instructions") or has_instructions(_items(body))
        return body if is_instructed else body | {"instructions": system}

    def conversation(self, body: Json, detokenize: Detokenize) -> Conversation:
        if body.get("prompt"):
            raise Unscorable("`prompt` is not supported: it refers to a stored template.", "prompt")
        tools = body.get("tools")
        if isinstance(tools, list) and any(
            isinstance(one, dict) and one.get("type") not in _CLIENT_TOOLS for one in tools
        ):
            raise Unscorable(
                "Tools that the server runs are not supported: the guard cannot see their results.", "tools"
            )
        instructions = body.get("instructions")
        rest = other_fields(body, besides=["input"])
        opening = Conversation((Turn("system", instructions),) if isinstance(instructions, str) else ())
        if isinstance(body.get("input"), str):
            return opening + Conversation.of_text(body["input"], "input") + rest
        if not _items(body):
            raise Unscorable("`input` must be text or a list of at least one item.", "input")
        items = [_item_of(item, f"input[{at}]") for at, item in enumerate(_items(body))]
        thoughts = fragment_readings([item for item in _items(body) if item.get("type") == "reasoning"])
        return joined([opening, *items, rest, Conversation(texts=between_turns(thoughts))])

    def redactable(self, body: Json) -> Iterator[list[Slot]]:
        if "instructions" in body:
            yield list(text_slots(body, "instructions", "system"))
        if isinstance(body.get("input"), str):
            yield [Slot(body, "input", "user")]
        for item in _items(body):
            if item.get("type") in _TOOL_RESULTS and "output" in item:
                yield list(text_slots(item, "output", "tool"))
            elif item.get("role") in (*INSTRUCTING_ROLES, "user") and "content" in item:
                yield list(text_slots(item, "content", "user" if item["role"] == "user" else "system"))

    def leads(self, body: Json, detokenize: Detokenize) -> Sequence[str]:
        return [content_text(item.get("content")) for item in _items(body)[-1:] if item.get("role") == "assistant"]

    def refusal(self, body: Json, sentence: str, usage: Json | None = None) -> Json:
        builder = ResponseBuilder(body)
        builder.begin_message("refusal")
        builder.add(sentence)
        builder.end(usage or response_usage(), "content_filter" if usage else None)
        return builder.response

    def reply_text(self, reply: Json) -> EventText:
        if not isinstance(reply.get("output"), list):
            raise malformed_reply()
        return EventText(wholes=generated_texts(reply))

    def view(self, body: Json) -> StreamView:
        return ResponseStream(body)


def _items(body: Json) -> list[Any]:
    return body["input"] if isinstance(body.get("input"), list) else []


def _item_of(item: Any, param: str) -> Conversation:
    if not isinstance(item, dict):
        raise Unscorable(f"`{param}` must be an object.", param)
    rest = {key: value for key, value in item.items() if key != "type"}
    if item.get("type", "message") == "message" and "role" in item:
        return message_of(rest, param)
    if item.get("type") not in _READABLE_ITEMS or item.get("encrypted_content"):
        raise Unscorable(f"`{param}` is stored, encrypted or not text, so the guard cannot score it.", param)
    output = rest.pop("output", None)
    texts = content_texts(output, f"{param}.output") + field_texts(rest, f"{param}.")
    is_result = item["type"] in _TOOL_RESULTS
    said = content_text(output if is_result else rest.get("arguments") or rest.get("input"))
    return Conversation((Turn("tool" if is_result else "assistant", said),) * bool(said), tuple(texts))
