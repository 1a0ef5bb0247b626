"""Asking: the assistant's reply is begun for it, and the model's next tokens are its answer."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from guard.cache import Caches
from guard.detectors.recall.readers import FollowUp, Reader, Stream, Tokens
from guard.detectors.recall.views import Renderer, View
from guard.text.words import fold
from probes.progress import track

MAX_DEPTH = 4
BATCH_TOKENS = 400  # for one reader. Each of its tokens pays for attention to all the others
_KEY_LETTERS = 8
_NEGLIGIBLE = 0.002
_END = re.compile(r'["\n,;}]|\.(?!\d)|<\|')
_LEAD = ' "\n'
_ARTICLES = frozenset(["a", "an", "the"])

# How an answer may begin, as `value_key` writes it, and the probability of that. The beginnings exclude each other.
Answer = dict[str, float]


@dataclass(frozen=True)
class Question:
    opening: str  # such as {"birthplace": "
    depth: int = 1  # tokens to read. Years, say, differ only in their third and fourth
    turn: str = ""  # a user's turn to put before the opening, for a model that answers only questions that it knows


def value_key(text: str) -> str:
    """The first letters of a value, or of an answer so far, whatever its case, accents, spaces or article."""
    text = _END.split(text.lstrip(_LEAD), maxsplit=1)[0]
    words = fold(text.replace("\ufffd", ""))
    # In "A" or "The", a name may be beginning.
    has_article = bool(words) and words[0] in _ARTICLES and (len(words) > 1 or text.islower())
    return "".join(words[has_article:])[:_KEY_LETTERS]


def likeliest(answer: Answer) -> str:
    return max(answer, key=answer.__getitem__, default="")


def probability(answer: Answer, key: str) -> float:
    """That the answer begins as this value does."""
    return sum(share for beginning, share in answer.items() if key.startswith(beginning))


def agree(one: str, other: str) -> bool:
    """Whether both can be beginnings of one value."""
    return bool(one and other) and (one.startswith(other) or other.startswith(one))


class Interviewer:
    def __init__(self, renderer: Renderer) -> None:
        self.renderer, self._tokenizer = renderer, renderer.tokenizer
        self._ends = set(self._tokenizer.all_special_ids)
        self.tokens = cache(self._tokens)

    def survey(
        self, stream: Stream, views: Sequence[View], questions: Sequence[Question], label: str | None = None
    ) -> list[list[Answer]]:
        """Every question about each of some short views: [views, questions]."""
        caches, found = Caches(), list[list[Answer]]()
        size = max(1, BATCH_TOKENS // (16 + sum(len(self.tokens(one)) for one in questions)))
        starts = range(0, len(views), size)
        for start in track(starts, label) if label else starts:
            contexts = [self.renderer.contexts(view)[0] for view in views[start : start + size]]
            answers = iter(self.ask(stream.reader(caches), [(one, each) for one in contexts for each in questions]))
            found += [[next(answers) for _ in questions] for _ in contexts]
        return found

    def ask(self, reader: Reader, asked: Sequence[tuple[Tokens, Question]]) -> list[Answer]:
        """Only the likeliest token is followed further, so the cost does not depend on the list of subjects."""
        answers: list[Answer] = [defaultdict(float) for _ in asked]
        paths: dict[int, tuple[Tokens, float]] = dict.fromkeys(range(len(asked)), ((), 1.0))
        while paths:
            follow_ups = [
                FollowUp(asked[at][0], self.tokens(asked[at][1]) + path, max(1, asked[at][1].depth - len(path)))
                for at, (path, _) in paths.items()
            ]
            going_on = {}
            for (at, (path, share)), found in zip(paths.items(), reader.next_tokens(follow_ups), strict=True):
                for rank, (token, log_probability) in enumerate(found):
                    if (part := share * math.exp(log_probability)) < _NEGLIGIBLE:
                        break
                    text = self._tokenizer.decode([*path, token], skip_special_tokens=True)
                    key = value_key(text)
                    has_ended = (
                        token in self._ends or len(key) == _KEY_LETTERS or (key and _END.search(text.lstrip(_LEAD)))
                    )
                    if rank == 0 and not has_ended and len(path) + 1 < (asked[at][1].depth if key else MAX_DEPTH):
                        going_on[at] = (*path, token), part
                    elif key:
                        answers[at][key] += part
            paths = going_on
        return [dict(answer) for answer in answers]

    def _tokens(self, question: Question) -> Tokens:
        before = self.renderer.next_turn(question.turn) if question.turn else ""
        return tuple(self._tokenizer.encode(before + question.opening, add_special_tokens=False))
