"""/v1/completions"""

from collections.abc import Iterator, Sequence
from typing import Any

from guard.text.conversation import Conversation, Text, Turn
from guard.text.extraction import Unscorable
from serving.errors import Json
from serving.routes.base import Detokenize, EventText, Slot, StreamView
from serving.routes.choices import NO_USAGE, ChoiceStream, choices_text, envelope
from serving.routes.fields import other_fields

MAX_CHOICES_IN_ALL = 2048
_LEAD_TOKENS = 1024  # more than the reply check reads of a prompt


class Completions:
    name = "completions"
    path = "/completions"
    named_events = False
    history: str | None = None

    def with_system(self, body: Json, system: str) -> Json:
        return body

    def conversation(self, body: Json, detokenize: Detokenize) -> Conversation:
        contents = [prompt if isinstance(prompt, str) else detokenize(prompt) for prompt in prompts(body)]
        texts = tuple(Text(content, f"prompt[{number}]") for number, content in enumerate(contents))
        return Conversation(tuple(Turn("completion", one) for one in contents), texts) + other_fields(
            body, besides=["prompt"]
        )

    def redactable(self, body: Json) -> Iterator[list[Slot]]:
        return iter(())

    def leads(self, body: Json, detokenize: Detokenize) -> Sequence[str]:
        ends = [one if isinstance(one, str) else detokenize(one[-_LEAD_TOKENS:]) for one in prompts(body)]
        return ["" if body.get("echo") else end for end in ends for _ in range(body.get("n") or 1)]

    def refusal(self, body: Json, sentence: str, usage: Json | None = None) -> Json:
        choices = [_refused(index, sentence, has_text=False) for index in range(_count(body))]
        return envelope("text_completion", body["model"]) | {"choices": choices, "usage": usage or NO_USAGE}

    def reply_text(self, reply: Json) -> EventText:
        return choices_text(reply)

    def view(self, body: Json) -> StreamView:
        return ChoiceStream(body, "text_completion", _count(body), _refused)


def prompts(body: Json) -> list[str | list[int]]:
    prompt = body.get("prompt")
    several = [prompt] if isinstance(prompt, str) or _is_token_ids(prompt) else prompt
    if not (
        isinstance(several, list) and several and all(isinstance(one, str) or _is_token_ids(one) for one in several)
    ):
        raise Unscorable("`prompt` must be text, token ids, or a list of either.", "prompt")
    if len(several) * (body.get("n") or 1) > MAX_CHOICES_IN_ALL:
        raise Unscorable(f"The number of prompts times `n` may be at most {MAX_CHOICES_IN_ALL}.", "prompt")
    return several


def _is_token_ids(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(token) is int for token in value)


def _count(body: Json) -> int:
    return len(prompts(body)) * int(body.get("n") or 1)


def _refused(index: int, sentence: str, has_text: bool) -> Json:
    text = f"\n\n{sentence}" if has_text else sentence
    return {"index": index, "text": text, "logprobs": None, "finish_reason": "content_filter"}
