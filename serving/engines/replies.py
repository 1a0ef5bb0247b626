"""The embedded engine's tokens in each route's JSON."""

from collections.abc import Sequence

from serving.engines.generation import GeneratedToken, Step
from serving.engines.reply_tags import TagParser
from serving.errors import Json


def usage(prompt_tokens: int, completion_tokens: int) -> Json:
    total = prompt_tokens + completion_tokens
    return {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens, "total_tokens": total}


def chat_choice(index: int, steps: Sequence[Step], logprobs: bool, key: str, extras: Json, parser: TagParser) -> Json:
    """`key` is `message` or `delta`."""
    entries = [_entry(step.token) | {"top_logprobs": list(map(_entry, step.token.alternatives))} for step in steps]
    finish_reason = steps[-1].finish_reason
    written = parser.feed("".join(step.text for step in steps), is_last=finish_reason is not None)
    return {
        "index": index,
        key: extras | written,
        "logprobs": {"content": entries, "refusal": None} if logprobs else None,
        "finish_reason": "tool_calls" if parser.calls and finish_reason == "stop" else finish_reason,
    } | ({"stop_reason": steps[-1].stop_string} if steps[-1].stop_string else {})  # as vLLM names it


def completion_choice(index: int, steps: Sequence[Step], logprobs: bool, echo: str, offset: int = 0) -> Json:
    tokens, offsets = [step.token for step in steps], []
    for token in tokens:
        offsets.append(offset)
        offset += len(token.text)
    details = {
        "tokens": [token.text for token in tokens],
        "token_logprobs": [token.logprob for token in tokens],
        "top_logprobs": [{one.text: one.logprob for one in (*token.alternatives, token)} for token in tokens],
        "text_offset": offsets,
    }
    text = echo + "".join(step.text for step in steps)
    return {
        "index": index,
        "text": text,
        "logprobs": details if logprobs else None,
        "finish_reason": steps[-1].finish_reason,
    }


def _entry(token: GeneratedToken) -> Json:
    return {"token": token.text, "logprob": token.logprob, "bytes": list(token.text.encode())}
