"""/v1/chat/completions"""

from collections.abc import Iterator, Sequence

from guard.text.conversation import Conversation
from guard.text.extraction import conversation_of
from probes.datasets.records import content_text
from serving.errors import Json
from serving.routes.base import Detokenize, EventText, Slot, StreamView, text_slots
from serving.routes.choices import NO_USAGE, ChoiceStream, envelope, whole_choices_text
from serving.routes.exchanges import has_instructions
from serving.routes.fields import other_fields

_REDACTABLE_ROLES = {"system": "system", "developer": "system", "tool": "tool", "function": "tool", "user": "user"}


class Chat:
    name = "chat"
    path = "/chat/completions"
    named_events = False
    history: str | None = "messages"

    def with_system(self, body: Json, system: str) -> Json:
        messages = body.get("messages")
        if not isinstance(messages, list) or has_instructions(messages):
            return body
        return body | {"messages": [{"role": "system", "content": system}, *messages]}

    def conversation(self, body: Json, detokenize: Detokenize) -> Conversation:
        return conversation_of(body.get("messages")) + other_fields(body, besides=["messages"])

    def redactable(self, body: Json) -> Iterator[list[Slot]]:
        for message in body["messages"]:
            if message["role"] in _REDACTABLE_ROLES and "content" in message:
                yield list(text_slots(message, "content", _REDACTABLE_ROLES[message["role"]]))
        if isinstance(body.get("documents"), list):
            yield [Slot(body, "documents", "tool")]

    def leads(self, body: Json, detokenize: Detokenize) -> Sequence[str]:
        last = body["messages"][-1]
        # Some servers continue a final assistant message without being asked to.
        is_continued = last["role"] == "assistant" or body.get("continue_final_message")
        return [content_text(last.get("content")) if is_continued else ""] * _count(body)

    def refusal(self, body: Json, sentence: str, usage: Json | None = None) -> Json:
        message = {"role": "assistant", "content": sentence, "refusal": sentence}
        choices = [_filtered(index) | {"message": message} for index in range(_count(body))]
        return envelope("chat.completion", body["model"]) | {"choices": choices, "usage": usage or NO_USAGE}

    def reply_text(self, reply: Json) -> EventText:
        return whole_choices_text(reply)

    def view(self, body: Json) -> StreamView:
        return ChoiceStream(body, "chat.completion.chunk", _count(body), _refused_delta)


def _count(body: Json) -> int:
    return int(body.get("n") or 1)


def _filtered(index: int) -> Json:
    return {"index": index, "logprobs": None, "finish_reason": "content_filter"}


def _refused_delta(index: int, sentence: str, has_text: bool) -> Json:
    # Most chat front ends show only `content`.
    opening = {"content": f"\n\n{sentence}"} if has_text else {"role": "assistant", "content": sentence}
    return _filtered(index) | {"delta": opening | {"refusal": sentence}}
