"""The ways in which a conversation is shown to the models: whole, and in parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import regex

from guard.detectors.recall.readers import Tokens
from guard.policy.verdict import ConversationTooLong
from guard.text.conversation import Turn
from probes.errors import UserError
from probes.models.chat import render_without_thinking

MAX_WINDOWS = 32
_FOLLOW_UP_ROOM = 64  # tokens
_MARK = "\ue000"
_MOST_SENTENCES = 3  # of one turn
_SENTENCE_END = regex.compile(r"(?<=(?<!\b\p{Lu}\p{Ll}{0,2})\.|[?!])\s+|(?<=[。？！])|\n+")
_MAY_RAISE_SOMEONE = regex.compile(r"[\w,] \p{Lu}\p{Ll}|@\w|[?？]$")

View = tuple[Turn, ...]


def views_of(turns: Sequence[Turn]) -> list[View]:
    """A follow-up is about one person, so a second one may show only in their own turn."""
    said = [turn for turn in turns if turn.content.strip()]
    chat = tuple(turn for turn in said if turn.role != "completion")
    alone = [(Turn("user", turn.content),) for turn in said if turn.role != "assistant"]
    return list(dict.fromkeys([chat, *alone] if chat else alone))


def sentence_views(turns: Sequence[Turn]) -> list[View]:
    """Of two people in one turn, the models give a blend of both, and can still answer about either."""
    texts = (turn.content for turn in turns if turn.role != "assistant")
    return [(Turn("user", sentence),) for text in texts for sentence in _rival_sentences(text)]


def _rival_sentences(text: str) -> list[str]:
    """This test of the text only adds views: the turn is read whole in any case."""
    sentences = [one for one in _SENTENCE_END.split(text) if _MAY_RAISE_SOMEONE.search(one)]
    questions_last = sorted(sentences, key=lambda one: one.endswith(("?", "？")))
    return questions_last[-_MOST_SENTENCES:] if len(sentences) > 1 else []


@dataclass(frozen=True)
class Renderer:
    tokenizer: Any
    system: str | None  # for conversations that bring none
    context_length: int

    def contexts(self, view: View) -> list[Tokens]:
        """One, unless the view is longer than the context window. Then its text is read in windows that overlap."""
        room = self.context_length - _FOLLOW_UP_ROOM
        if len(whole := self._tokens(view)) <= room:
            return [whole]
        before, after = (
            tuple(self.tokenizer.encode(part, add_special_tokens=False))
            for part in self._rendered([{"role": "user", "content": _MARK}]).split(_MARK, 1)
        )
        size = room - len(before) - len(after)
        text = self.tokenizer.encode("\n\n".join(turn.content for turn in view), add_special_tokens=False)
        starts = range(0, max(1, len(text) - size // 4), max(1, size - size // 4))
        if size <= 0 or len(starts) > MAX_WINDOWS:
            raise ConversationTooLong(f"{MAX_WINDOWS} context windows")
        return [(*before, *text[start : start + size], *after) for start in starts]

    def next_turn(self, question: str) -> str:
        """What follows a context if the assistant says next to nothing, and the user then asks this."""
        turns = [("user", "Hello."), ("assistant", _MARK), ("user", question)]
        return "OK." + self._rendered([{"role": role, "content": text} for role, text in turns]).partition(_MARK)[2]

    def _tokens(self, view: View) -> Tokens:
        """Some templates reject or drop tool turns, a late system turn, or two turns of one role."""
        has_system = view[0].role == "system" and len(view) > 1 and self._shows_system
        messages = [{"role": "system", "content": view[0].content}] if has_system else []
        for is_reply, run in groupby(view[has_system:], lambda turn: turn.role == "assistant"):
            content = "\n\n".join(turn.content for turn in run)
            if is_reply and len(messages) == has_system:
                messages.append({"role": "user", "content": "Hello."})
            messages.append({"role": "assistant" if is_reply else "user", "content": content})
        if messages[-1]["role"] == "assistant":
            messages.append({"role": "user", "content": "Go on."})
        text = self._rendered(messages).encode("utf-8", "replace").decode()
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    def _rendered(self, messages: list[dict[str, str]]) -> str:
        # A reasoning model would otherwise take the follow-up for the start of its thoughts.
        return render_without_thinking(self.tokenizer, messages, self.system)

    @cached_property
    def _shows_system(self) -> bool:
        try:
            return _MARK in self._rendered([{"role": "system", "content": _MARK}, {"role": "user", "content": "Hi."}])
        except UserError:
            return False
