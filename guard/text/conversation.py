"""A request as detectors see it: its turns in order, and every text that the model would read."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

# A turn boundary is the end of one user turn with the start of the next. A transcript stands for all the turns.
TextKind = Literal["prompt", "turn_boundary", "transcript", "reply"]


@dataclass(frozen=True)
class Text:
    content: str
    field: str  # where it stands in the body, such as messages[2].content. It is logged, so it quotes no caller
    kind: TextKind = "prompt"


@dataclass(frozen=True)
class Turn:
    role: str  # system, user, assistant or tool; or completion, for a prompt that no chat template wraps
    content: str  # with the arguments of its tool calls


@dataclass(frozen=True)
class Conversation:
    turns: tuple[Turn, ...] = ()
    texts: tuple[Text, ...] = ()

    @classmethod
    def of_text(cls, content: str, field: str = "text") -> "Conversation":
        return cls((Turn("user", content),), (Text(content, field),))

    def __add__(self, other: "Conversation") -> "Conversation":
        return Conversation(self.turns + other.turns, self.texts + other.texts)

    @cached_property
    def transcript(self) -> Text:
        """Equal only for equal turns, so that hits on it can be cached as those on any other text are."""
        content = json.dumps([[turn.role, turn.content] for turn in self.turns], ensure_ascii=False)
        return Text(content, "conversation", "transcript")
