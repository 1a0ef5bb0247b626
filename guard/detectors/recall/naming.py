"""Asking outright who is meant. A model that learned running text gives a name more readily than a bare fact."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from guard.detectors.recall.answers import Interviewer, Question
from guard.detectors.recall.readers import FollowUp, Reader, Tokens
from guard.detectors.recall.signatures import SignatureIndex
from guard.text.hashing import keyed_hash
from guard.text.words import fold

QUESTION = Question("The full name is")
_LEAST_LETTERS, _SURNAME_LETTERS = 10, 4  # enough to tell one Christopher from another
_MOST_PATHS, _MOST_TOKENS, _MOST_BLANK_TOKENS = 2, 24, 2


def name_hashes(key: bytes, name: str) -> tuple[int, ...]:
    """Of each beginning of the name, and of the one that settles it. Sorted, so that their order tells nothing."""
    if len(words := fold(name)) < 2:
        return ()
    letters = "".join(words)[: max(_LEAST_LETTERS, len(words[0]) + _SURNAME_LETTERS)]
    beginnings = {_hash(key, "begins", letters[:end]) for end in range(1, len(letters))}
    return tuple(sorted({*beginnings, _hash(key, "is", letters)}))


class _Path(NamedTuple):
    probability: float
    context: int
    tokens: Tokens


class NameQuestion:
    """Only tokens that go on spelling some subject's name are followed, so most answers end at the first."""

    def __init__(self, interviewer: Interviewer, index: SignatureIndex) -> None:
        self._interviewer, self._key = interviewer, index.key
        self._rows: dict[int, list[int]] = defaultdict(list)
        for row, signature in enumerate(index.signatures):
            for hashed in signature.spelling:
                self._rows[hashed].append(row)

    def ask(self, reader: Reader, contexts: Sequence[Tokens], least: float) -> list[dict[int, float]]:
        """For each context, by subject's row: the probability that the model spells their name, if at least `least`."""
        found: list[dict[int, float]] = [defaultdict(float) for _ in contexts]
        opening = self._interviewer.tokens(QUESTION)
        paths = [_Path(1.0, at, ()) for at in range(len(contexts))] if self._rows else []
        while paths:
            read = reader.next_tokens([FollowUp(contexts[one.context], opening + one.tokens) for one in paths])
            longer = [
                _Path(probability, path.context, (*path.tokens, token))
                for path, tokens in zip(paths, read, strict=True)
                for token, log_probability in tokens
                if (probability := path.probability * math.exp(log_probability)) >= least
            ]
            open_: dict[int, list[_Path]] = defaultdict(list)
            spelt = [(self._letters(path.tokens), path) for path in longer]
            for letters, path in sorted(spelt, key=lambda pair: (not pair[0], -pair[1].probability)):
                for row in (rows := self._named_by(letters)):
                    found[path.context][row] += path.probability
                if not rows and self._may_go_on(letters, len(path.tokens)):
                    open_[path.context].append(path)
            paths = [path for own in open_.values() for path in own[:_MOST_PATHS]]
        return found

    def _letters(self, tokens: Tokens) -> str:
        text = self._interviewer.renderer.tokenizer.decode(list(tokens), skip_special_tokens=True)
        return "".join(fold(text.replace("\ufffd", "")))

    def _may_go_on(self, letters: str, tokens: int) -> bool:
        if not letters:  # a space or a quotation mark
            return tokens <= _MOST_BLANK_TOKENS
        return tokens < _MOST_TOKENS and _hash(self._key, "begins", letters) in self._rows

    def _named_by(self, letters: str) -> list[int]:
        hashes = (_hash(self._key, "is", letters[:end]) for end in range(1, len(letters) + 1))
        return [row for hashed in hashes for row in self._rows.get(hashed, ())]


def _hash(key: bytes, kind: str, letters: str) -> int:
    return keyed_hash(key, f"name {kind} {letters}")
