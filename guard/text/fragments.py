"""Texts that a reader puts together: the parts of a message, or reasoning that is stored one token at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

EDGE_CHARACTERS = 200  # of one text, when it is read together with another
_TEXT_KEYS = frozenset(["text", "thinking", "summary", "reasoning", "content", "refusal", "delta", "token"])


def joined_readings(texts: Sequence[str]) -> list[str]:
    """With nothing between them and with a space, since a cut may be inside a word. Long ones lose their middles."""
    edge = EDGE_CHARACTERS
    edges = [one if len(one) <= 2 * edge else f"{one[:edge]} … … …\n\n{one[-edge:]}" for one in texts if one]
    spaced = "".join(joint(before, one) + one for before, one in zip(["", *edges], edges, strict=False))
    return list(dict.fromkeys(("".join(edges), spaced))) if len(edges) > 1 else []


def joint(earlier: str, later: str) -> str:
    return "" if not earlier or earlier[-1].isspace() or later[:1].isspace() else " "


def fragment_readings(value: Any) -> list[str]:
    """Of the texts under each key such as `thinking`, wherever they stand in a JSON value."""
    fragments: dict[str, list[str]] = defaultdict(list)
    unread: list[tuple[str, Any]] = [("text", value)]
    while unread:
        key, inner = unread.pop()
        if isinstance(inner, str) and key in _TEXT_KEYS:
            fragments[key].append(inner)
        elif isinstance(inner, Mapping):
            unread += reversed(list(inner.items()))
        elif isinstance(inner, list | tuple):
            unread += ((key, one) for one in reversed(inner))
    return [reading for texts in fragments.values() for reading in joined_readings(texts)]
