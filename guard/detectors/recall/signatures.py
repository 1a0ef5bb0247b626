"""What is kept of a subject, as keyed hashes, and how well a model's answers match each subject."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from guard.detectors.recall.answers import Answer, Question
from guard.text.hashing import keyed_hash


@dataclass(frozen=True)
class Topic:
    """One fact about a person, in one or more wordings."""

    questions: tuple[Question, ...]  # the most telling first
    shares: tuple[dict[int, float], ...]  # for each question: how often an answer begins so, by the beginning's hash
    least_share: float  # for a beginning that was never seen
    column: str | None  # a header or a stem, if the model's answers agree with the operator's data
    slip: float  # how often the model misses the value of someone whom it has in mind
    gain: float  # the evidence that a right answer gives, in nats


@dataclass(frozen=True)
class Signature:
    request: str
    values: tuple[tuple[int, ...], ...]  # for each topic, the hashes of every beginning of the value, if there is one
    names: tuple[int, ...] = ()  # the words of their name in order, then those of their aliases
    surname_at: int = 0  # among `names`; 0 if the name is one word
    allowed: tuple[tuple[int, ...], ...] = ()  # the words of phrases that are someone else
    spelling: tuple[int, ...] = ()  # how their name begins, if the model learned running text about them


def beginnings(key: bytes, values: Iterable[str]) -> tuple[int, ...]:
    """Sorted, so that their order tells nothing."""
    return tuple(sorted({keyed_hash(key, f"value {one[:end]}") for one in values for end in range(1, len(one) + 1)}))


def word_hashes(key: bytes, words: Iterable[str]) -> tuple[int, ...]:
    return tuple(keyed_hash(key, f"word {word}") for word in words)


def value_hash(key: bytes, beginning: str) -> int:
    return keyed_hash(key, f"value {beginning}")


class SignatureIndex:
    """Look-ups go from an answer to those who have that value, so a longer list costs next to nothing."""

    def __init__(self, key: bytes, topics: Sequence[Topic], signatures: Sequence[Signature]) -> None:
        self.key, self.topics, self.signatures = key, topics, signatures
        holders: dict[tuple[int, int], list[int]] = defaultdict(list)
        for row, signature in enumerate(signatures):
            for topic, values in enumerate(signature.values):
                for value in values:
                    holders[topic, value].append(row)
        self._holders = {entry: np.array(rows) for entry, rows in holders.items()}
        self.has_value = np.array([[bool(one.values[at]) for one in signatures] for at in range(len(topics))], bool)

    def evidence(self, number: int, answers: Sequence[Answer]) -> np.ndarray:
        """For each subject, the log-likelihood ratio of a topic's answers: about them, against about anyone.

        A value counts by its probability over its share of the population, so a rare one counts for more.
        """
        topic, ratios = self.topics[number], np.zeros(len(self.signatures))
        for answer, shares in zip(answers, topic.shares, strict=False):
            for beginning, probability in answer.items():
                if (rows := self._holders.get((number, value_hash(self.key, beginning)))) is not None:
                    ratios[rows] += probability / self._share(beginning, shares, topic.least_share) / len(answers)
        return np.where(self.has_value[number], np.log(topic.slip + (1 - topic.slip) * ratios), 0.0)

    def holds(self, row: int, number: int, beginning: str) -> bool:
        return value_hash(self.key, beginning) in self.signatures[row].values[number]

    def _share(self, beginning: str, shares: dict[int, float], least: float) -> float:
        known = (shares.get(value_hash(self.key, beginning[:end])) for end in range(len(beginning), 0, -1))
        return max(least, next(filter(None, known), 0.0))
