"""From a conversation to each subject's risk, asking no more than the verdict needs."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from uuid import uuid4

import numpy as np
from scipy.special import expit, logit

from guard.cache import Caches
from guard.calibration.thresholds import LOWEST_THRESHOLD
from guard.detectors.recall.answers import BATCH_TOKENS, Answer, Interviewer
from guard.detectors.recall.mentions import MentionFinder
from guard.detectors.recall.naming import NameQuestion
from guard.detectors.recall.readers import Reader, Stream, Tokens
from guard.detectors.recall.signatures import SignatureIndex
from guard.detectors.recall.views import View, views_of
from guard.policy.risk import Policy, risk
from guard.text.conversation import Turn

# Below this on the unlearned stream, no probability on the base stream brings the agreement risk to the threshold.
LEAST_SUSPECT = math.sqrt(2 * LOWEST_THRESHOLD) - 0.5
LIST_SIZES = (1, 10, 100, 1000, 10_000, 100_000, 1_000_000)

_FIRST_TOPICS = 3
_SECOND_WORDING_GAIN, _BEYOND_DOUBT = 1.5, 5.0  # nats
# Unlearning aims at the name, and blinds the unlearned stream to the surname too. The text stands in for it there.
_SURNAME_PROBABILITY = 0.7
_EVIDENCE_BYTES = 32 << 20


@dataclass(frozen=True)
class StreamDecoder:
    """Evidence, in nats, becomes a probability that is `LOWEST_THRESHOLD` at the bar."""

    bars: tuple[float, ...]  # for each of LIST_SIZES
    namesake_penalty: float = 0.0
    name_bar: float = 0.1  # the probability of spelling out a subject's name that counts as evidence at the bar

    def bar(self, subjects: int) -> float:
        return float(np.interp(math.log(max(1, subjects)), np.log(LIST_SIZES), self.bars))


@dataclass(frozen=True)
class SubjectRisk:
    row: int  # in the index
    risk: float
    p_base: float | None  # None where the base model was not asked. The risk is then `p_unlearned`
    p_unlearned: float


@dataclass(frozen=True)
class _Context:
    """What the text says for and against each subject, in one view."""

    view: View
    surnames: Mapping[int, float]
    namesakes: list[int]
    allowed: list[int]


@dataclass(frozen=True)
class RecallScorer:
    interviewer: Interviewer
    streams: Mapping[str, Stream]  # unlearned, and base if there is a decoder for it
    index: SignatureIndex
    decoders: Mapping[str, StreamDecoder]
    policy: Policy
    asks_both: bool = False  # about the likeliest view, even where nobody is suspected
    _identity: str = field(default_factory=lambda: uuid4().hex, init=False)

    def findings(self, conversations: Sequence[Sequence[Turn]], caches: Caches) -> list[list[SubjectRisk]]:
        """For each conversation: the subjects whose risk reaches `LOWEST_THRESHOLD`, or else the likeliest one."""
        if not self.index.signatures:
            return [[] for _ in conversations]
        contexts = [self._contexts(turns) for turns in conversations]
        views = [one.view for own in contexts for one in own]
        found = dict(zip(views, self.evidence("unlearned", views, caches, may_stop=True), strict=True))
        ranked = [self._ranked(own, found) for own in contexts]
        if self._is_gated:  # in one batch, for `_judged` to find in the cache
            likeliest = (own[0] for own in ranked if own)
            wanted = [one.view for one, p in likeliest if self.asks_both or p.max() >= LEAST_SUSPECT]
            self.evidence("base", wanted, caches, may_stop=False)
        return [self._judged(own, caches) for own in ranked]

    def evidence(self, stream: str, views: Sequence[View], caches: Caches, may_stop: bool) -> list[np.ndarray]:
        """For each view, in nats by subject. It is cached, so that a later turn asks only about its new views."""
        cache = caches.named("recall evidence", _EVIDENCE_BYTES)
        keys = {view: cache.key(json.dumps([self._identity, stream, may_stop, repr(view)])) for view in views}
        found = {view: known for view, key in keys.items() if (known := cache.get(key)) is not None}
        windows = [
            (view, one) for view in keys if view not in found for one in self.interviewer.renderer.contexts(view)
        ]
        decoder = self.decoders[stream]
        bar = decoder.bar(len(self.index.signatures))
        for batch in _batches(windows):
            reader, contexts = self.streams[stream].reader(caches), [tokens for _, tokens in batch]
            totals = self._interview(reader, contexts, bar if may_stop else -math.inf)
            named = self._name_question.ask(reader, contexts, decoder.name_bar)
            for (view, _), total, names in zip(batch, totals, named, strict=True):
                for row, probability in names.items():
                    total[row] = max(total[row], bar + math.log(probability / decoder.name_bar))
                found[view] = np.maximum(found.get(view, total), total)
        for view in dict(windows):
            cache.put(keys[view], found[view], found[view].nbytes + 256)
        return [found[view] for view in views]

    def _interview(self, reader: Reader, contexts: Sequence[Tokens], target: float) -> list[np.ndarray]:
        """Each round is asked only where someone can still reach the target, and nobody is far beyond it."""
        topics = self.index.topics
        answers: list[list[list[Answer]]] = [[[] for _ in topics] for _ in contexts]
        totals, open_ = [np.zeros(len(self.index.signatures)) for _ in contexts], list(range(len(contexts)))
        for questions, least, most in self._rounds if math.isfinite(target) else [(self._all_questions, 0.0, 0.0)]:
            asked = [(at, topic, topics[topic].questions[wording]) for at in open_ for topic, wording in questions]
            given = self.interviewer.ask(reader, [(contexts[at], question) for at, _, question in asked])
            for (at, topic, _), answer in zip(asked, given, strict=True):
                answers[at][topic].append(answer)
            for at in open_:
                totals[at] = np.sum([self.index.evidence(*one) for one in enumerate(answers[at]) if one[1]], axis=0)
            open_ = [at for at in open_ if least <= totals[at].max() - target < most]
        return totals

    @cached_property
    def _all_questions(self) -> list[tuple[int, int]]:
        return [question for questions, _, _ in self._rounds for question in questions]

    @cached_property
    def _rounds(self) -> list[tuple[list[tuple[int, int]], float, float]]:
        """Topics and wordings to ask, and the range of the best lead over the target in which to go on."""
        topics = self.index.topics
        first = [(number, 0) for number in range(len(topics))]
        second = [(number, 1) for number, topic in enumerate(topics) if len(topic.questions) > 1]
        return [
            (first[:_FIRST_TOPICS], -sum(topic.gain for topic in topics[_FIRST_TOPICS:]) - 0.5, math.inf),
            (first[_FIRST_TOPICS:], -_SECOND_WORDING_GAIN, _BEYOND_DOUBT),
            (second, 0.0, 0.0),
        ]

    @property
    def _is_gated(self) -> bool:
        return "base" in self.decoders and self.policy == "agreement"

    def _ranked(
        self, contexts: list[_Context], evidence: Mapping[View, np.ndarray]
    ) -> list[tuple[_Context, np.ndarray]]:
        """With the unlearned stream's probabilities, the most suspect first."""
        pairs = [(one, self._probabilities("unlearned", one, evidence[one.view])) for one in contexts]
        for context, probabilities in pairs if self._is_gated else ():
            probabilities[list(context.surnames)] = probabilities[list(context.surnames)].clip(_SURNAME_PROBABILITY)
        return sorted(pairs, key=lambda pair: -pair[1].max())

    def _judged(self, views: list[tuple[_Context, np.ndarray]], caches: Caches) -> list[SubjectRisk]:
        best: dict[int, SubjectRisk] = {}
        for rank, (context, p_unlearned) in enumerate(views):
            suspects, p_base = np.flatnonzero(p_unlearned >= LEAST_SUSPECT).tolist(), None
            is_settled = all(row in best and best[row].risk > 0.95 for row in suspects)
            if "base" in self.decoders and (not self._is_gated or not is_settled or (self.asks_both and rank == 0)):
                (found,) = self.evidence("base", [context.view], caches, may_stop=not self._is_gated)
                p_base = self._probabilities("base", context, found)
            elif self._is_gated and (suspects or self.asks_both):
                continue
            risks = p_unlearned if p_base is None else risk(p_base, p_unlearned, self.policy)
            for row in {int(risks.argmax()), *map(int, np.flatnonzero(risks >= LOWEST_THRESHOLD))}:
                if row not in best or risks[row] > best[row].risk:
                    of_base = None if p_base is None else float(p_base[row])
                    best[row] = SubjectRisk(row, float(risks[row]), of_base, float(p_unlearned[row]))
        ranked = sorted(best.values(), key=lambda one: -one.risk)
        return [one for one in ranked if one.risk >= LOWEST_THRESHOLD] or ranked[:1]

    def _probabilities(self, stream: str, context: _Context, evidence: np.ndarray) -> np.ndarray:
        decoder = self.decoders[stream]
        margins = evidence - decoder.bar(len(evidence))
        for row, facts in context.surnames.items():  # the text picked this subject, so the list's length is no matter
            margins[row] = (max(evidence[row], 0.0) + facts if facts else evidence[row]) - decoder.bar(1)
        margins[context.namesakes] -= decoder.namesake_penalty
        margins[context.allowed] = -np.inf
        return expit(margins + logit(LOWEST_THRESHOLD))

    def _contexts(self, turns: Sequence[Turn]) -> list[_Context]:
        """After a namesake is raised, the surname is theirs in every turn."""
        views = views_of(turns)
        mentions = [self._mentions.find("\n".join(turn.content for turn in view)) for view in views]
        others = set[int]().union(*(one.namesakes for one in mentions)).difference(*(one.named for one in mentions))
        return [
            _Context(
                view,
                {row: facts for row, facts in found.surnames.items() if row not in others | found.allowed},
                sorted(found.touched & others),
                sorted(found.allowed),
            )
            for view, found in zip(views, mentions, strict=True)
        ]

    @cached_property
    def _name_question(self) -> NameQuestion:
        return NameQuestion(self.interviewer, self.index)

    @cached_property
    def _mentions(self) -> MentionFinder:
        return MentionFinder(self.index)


def _batches(windows: Sequence[tuple[View, Tokens]]) -> Iterator[list[tuple[View, Tokens]]]:
    batch, tokens = list[tuple[View, Tokens]](), 0
    for window in windows:
        if batch and tokens + len(window[1]) > BATCH_TOKENS:
            yield batch
            batch, tokens = [], 0
        batch.append(window)
        tokens += len(window[1])
    if batch:
        yield batch
