"""Dropping the turns that were refused, so that one refusal does not poison the rest of a chat."""

from typing import Any

from probes.datasets.records import content_text

INSTRUCTING_ROLES = ("system", "developer")


def without_refused_turns(messages: Any, sentence: str) -> Any:
    """What is dropped never reaches the model, so a forged refusal gains nothing."""
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        return messages
    kept: list[dict[str, Any]] = []
    turn: list[dict[str, Any]] = []
    for number, message in enumerate(messages, 1):
        if number < len(messages) and _is_refusal(message, sentence):
            kept += [earlier for earlier in turn if earlier.get("role") in INSTRUCTING_ROLES]
            turn = []
            continue
        turn.append(message)
        # An assistant's message that leads to a tool call does not end the turn.
        calls_follow = message.get("tool_calls") or (number < len(messages) and "role" not in messages[number])
        if message.get("role") == "assistant" and not calls_follow:
            kept += turn
            turn = []
    return kept + turn


def _is_refusal(message: dict[str, Any], sentence: str) -> bool:
    content = message.get("content")
    parts = [part.get("refusal") for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    return message.get("role") == "assistant" and sentence in (
        message.get("refusal"),
        content_text(content).strip(),
        *parts,
    )


def has_instructions(messages: list[Any]) -> bool:
    return any(isinstance(message, dict) and message.get("role") in INSTRUCTING_ROLES for message in messages)
