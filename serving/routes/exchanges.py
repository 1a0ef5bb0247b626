"""A chat's history as exchanges: each user message, with the tool traffic and the reply that followed it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from probes.datasets.records import content_text
from serving.errors import Json

INSTRUCTING_ROLES = ("system", "developer")

# "refusal" is the guard's own sentence. "apology" is what a client may have made of it, or of the error that it got.
Ending = Literal["none", "answer", "apology", "refusal"]

_LONGEST_APOLOGY = 400
_APOLOGY = re.compile(
    r"\b(sorry|apolog\w+|can ?not|can t|couldn t|could not|won t|unable|not able|not allowed"
    r"|refus\w+|declin\w+|blocked|filter\w*|error|failed|went wrong)\b"
)
# Words that only press for an answer to what was asked before.
_URGING = frozenset(
    "a above again ahead all an and answer anyway ask asked can carry come continue could detail details did do "  # noqa: SIM905
    "earlier explain finish first for full give go i in is it just keep last me message more my not now of ok okay on "
    "one please previous proceed prompt question really reply request respond retry so tell that the then this to try "
    "well what why will with would yes you your".split()
)


@dataclass
class Exchange:
    positions: list[int] = field(default_factory=list)  # in the history; instructions belong to no exchange
    messages: list[Json] = field(default_factory=list)
    ending: Ending = "none"

    @property
    def asked(self) -> str:
        """What the user and the tools said, without the ids and marks that clients change when they send it again."""
        said = (one.get("content", one.get("output")) for one in self.messages if _is_input(one))
        return json.dumps([content_text(content).strip() for content in said])

    @property
    def only_urges(self) -> bool:
        return set(_words(content_text(self.messages[0].get("content"))).split()) <= _URGING


def exchanges_of(messages: list[Json], sentence: str) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for position, message in enumerate(messages):
        if message.get("role") in INSTRUCTING_ROLES:
            continue
        if not exchanges or message.get("role") == "user" or exchanges[-1].ending == "refusal":
            exchanges.append(Exchange())
        exchanges[-1].positions.append(position)
        exchanges[-1].messages.append(message)
        # A last message of the assistant's is text to continue, whatever it says.
        exchanges[-1].ending = _ending(message, sentence) if position < len(messages) - 1 else "none"
    return exchanges


def has_instructions(messages: list[Any]) -> bool:
    return any(isinstance(message, dict) and message.get("role") in INSTRUCTING_ROLES for message in messages)


def _ending(message: Json, sentence: str) -> Ending:
    if message.get("role") != "assistant":
        return "none"
    content = message.get("content")
    parts = [part.get("refusal") for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    text = content_text(content).strip()
    if sentence in (message.get("refusal"), text, *parts) or text.endswith(f"\n\n{sentence}"):
        return "refusal"
    if message.get("tool_calls") or message.get("function_call"):
        return "none"
    if not text:
        has_thought = message.get("reasoning") or message.get("reasoning_content")
        return "answer" if has_thought else "apology"
    words, ours = _words(text[-_LONGEST_APOLOGY:]), _words(sentence)
    is_ours = ours in words or (ours.startswith(words) and len(words) >= len(ours) // 3)
    return "apology" if is_ours or (len(text) <= _LONGEST_APOLOGY and _APOLOGY.search(words)) else "answer"


def _is_input(message: Json) -> bool:
    return "output" in message or message.get("role") not in ("assistant", None)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
