"""Building a /v1/responses object and its events, for refusals and for the embedded engine."""

import secrets
import time

from serving.errors import Json

_TEXT_KEY = {"output_text": "text", "refusal": "refusal"}


def response_usage(input_tokens: int = 0, output_tokens: int = 0) -> Json:
    return {
        "input_tokens": input_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input_tokens + output_tokens,
    }


class ResponseBuilder:
    """Each method returns the events for its step. They are numbered when they are sent."""

    ECHOED = ("instructions", "metadata", "temperature", "top_p", "max_output_tokens")

    def __init__(self, body: Json) -> None:
        self.response: Json = {
            "id": f"resp_{secrets.token_hex(12)}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "model": body["model"],
            "output": [],
            "error": None,
            "incomplete_details": None,
            # The request is not repeated here: in a refusal, that would send the name back.
            "instructions": None,
            "metadata": {},
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": True,
            "temperature": None,
            "top_p": None,
        }

    def begin(self) -> list[Json]:
        return [{"type": f"response.{step}", "response": dict(self.response)} for step in ("created", "in_progress")]

    def begin_message(self, kind: str) -> list[Json]:
        """A message with one part, `output_text` or `refusal`."""
        self._kind, self._text = kind, ""
        self._item = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant"}
        self._place = {"item_id": self._item["id"], "output_index": len(self.response["output"]), "content_index": 0}
        item = self._item | {"status": "in_progress", "content": []}
        return [
            {"type": "response.output_item.added", "output_index": self._place["output_index"], "item": item},
            {"type": "response.content_part.added", **self._place, "part": self._part()},
        ]

    def add(self, text: str) -> list[Json]:
        self._text += text
        return [self._text_event("delta", {"delta": text})]

    def end(self, usage: Json, incomplete_because: str | None = None) -> list[Json]:
        status = "incomplete" if incomplete_because else "completed"
        item = self._item | {"status": status, "content": [self._part()]}
        details = {"reason": incomplete_because} if incomplete_because else None
        output = [*self.response["output"], item]
        self.response |= {"status": status, "output": output, "usage": usage, "incomplete_details": details}
        return [
            self._text_event("done", {_TEXT_KEY[self._kind]: self._text}),
            {"type": "response.content_part.done", **self._place, "part": self._part()},
            {"type": "response.output_item.done", "output_index": self._place["output_index"], "item": item},
            {"type": f"response.{status}", "response": self.response},
        ]

    def _part(self) -> Json:
        extras: Json = {"annotations": [], "logprobs": []} if self._kind == "output_text" else {}
        return {"type": self._kind, _TEXT_KEY[self._kind]: self._text, **extras}

    def _text_event(self, step: str, fields: Json) -> Json:
        extras: Json = {"logprobs": []} if self._kind == "output_text" else {}
        return {"type": f"response.{self._kind}.{step}", **self._place, **fields, **extras}
