"""Bringing an upstream's JSON in line with OpenAI's description, for clients that validate it.

vLLM writes null for every field that it has no value for, where the description wants most left out and a few present.
"""

from typing import Any

_NULL_IS_REQUIRED = frozenset(
    [
        "content",
        "refusal",
        "logprobs",
        "finish_reason",
        "bytes",
        "error",
        "incomplete_details",
        "instructions",
        "metadata",
        "temperature",
        "top_p",
    ]
)
_THE_CALLERS_OWN = frozenset(["tools", "metadata", "schema", "arguments", "top_logprobs"])


def tidied(value: Any, key: str = "") -> Any:
    if key in _THE_CALLERS_OWN or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [tidied(inner, key) for inner in value]
    kept = {
        name: tidied(inner, name) for name, inner in value.items() if inner is not None or name in _NULL_IS_REQUIRED
    }
    if key == "message" or (key == "logprobs" and "content" in kept):
        kept.setdefault("refusal", None)
    elif key == "input_tokens_details":
        kept.setdefault("cache_write_tokens", 0)
    elif kept.get("type") == "output_text":
        kept |= {name: kept.get(name) or [] for name in ("annotations", "logprobs")}
    elif kept.get("object") == "response":
        kept.setdefault("error", None)
    return kept
