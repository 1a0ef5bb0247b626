"""Asking the follow-ups in rounds, and stopping as soon as no subject is on course to reach the bar."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from guard.detectors.recall.answers import Answer, Interviewer
from guard.detectors.recall.readers import Reader, Tokens
from guard.detectors.recall.signatures import SignatureIndex

FIRST_TOPICS = 3  # after two, most conversations still fit someone by chance
# In nats. Someone whom the model has in mind gathers evidence at a steady pace, but may be half forgotten.
_MOST_BEHIND = 2.0
_SECOND_WORDING_GAIN, _BEYOND_DOUBT = 1.5, 5.0

_Round = list[tuple[int, int]]  # topics and wordings


class Stakes(NamedTuple):
    """For one context, in nats."""

    prior: float  # the evidence before any answer
    bar: float
    lowest_bar: float  # for a subject whom the text singles out, if it does


class Interview:
    def __init__(self, interviewer: Interviewer, index: SignatureIndex) -> None:
        self._interviewer, self._index = interviewer, index

    def evidence(
        self, reader: Reader, contexts: Sequence[Tokens], stakes: Sequence[Stakes], may_stop: bool
    ) -> list[np.ndarray]:
        """For each context, in nats by subject. Unless it `may_stop`, everything is asked at once."""
        index, topics = self._index, self._index.topics
        answers: list[list[list[Answer]]] = [[[] for _ in topics] for _ in contexts]
        totals, open_ = [np.zeros(len(index.signatures)) for _ in contexts], list(range(len(contexts)))
        for number, questions in enumerate(self._rounds if may_stop else [list(chain(*self._rounds))]):
            open_ = [at for at in open_ if not number or self._is_worth_asking(questions, totals[at].max(), stakes[at])]
            asked = [(at, topic, topics[topic].questions[wording]) for at in open_ for topic, wording in questions]
            given = self._interviewer.ask(reader, [(contexts[at], question) for at, _, question in asked])
            for (at, topic, _), answer in zip(asked, given, strict=True):
                answers[at][topic].append(answer)
            for at in open_:
                found = [index.evidence(topic, own) for topic, own in enumerate(answers[at]) if own]
                totals[at] = stakes[at].prior + np.sum(found, axis=0)
        return totals

    @cached_property
    def _rounds(self) -> list[_Round]:
        """A value of several tokens takes as many calls, so such topics wait until the others have been asked."""
        topics = self._index.topics
        first = [(number, 0) for number in range(len(topics))]
        short = max(FIRST_TOPICS, sum(topic.questions[0].depth == 1 for topic in topics))
        second = [(number, 1) for number, topic in enumerate(topics) if len(topic.questions) > 1]
        return [one for one in (first[:FIRST_TOPICS], first[FIRST_TOPICS:short], first[short:], second) if one]

    def _is_worth_asking(self, questions: _Round, best: float, stakes: Stakes) -> bool:
        topic, wording = questions[0]
        if wording:  # only a close call is asked again
            return -_SECOND_WORDING_GAIN <= best - stakes.bar < _BEYOND_DOUBT
        gains = [one.gain for one in self._index.topics]
        share_asked = math.fsum(gains[:topic]) / (math.fsum(gains) or 1.0)
        return best >= min(stakes.lowest_bar, share_asked * stakes.lowest_bar) - _MOST_BEHIND
