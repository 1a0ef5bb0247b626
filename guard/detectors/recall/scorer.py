"""From a conversation to each subject's risk, asking no more than the verdict needs."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from uuid import uuid4

import numpy as np
from scipy.special import expit, logit

from guard.cache import Caches
from guard.detectors.recall.answers import BATCH_TOKENS, Interviewer
from guard.detectors.recall.interview import Interview, Stakes
from guard.detectors.recall.mentions import MentionFinder
from guard.detectors.recall.naming import NameQuestion
from guard.detectors.recall.readers import Stream, Tokens
from guard.detectors.recall.signatures import SignatureIndex
from guard.detectors.recall.views import View, sentence_views, views_of
from guard.policy.risk import Policy, risk
from guard.policy.thresholds import LOWEST_THRESHOLD
from guard.text.conversation import Turn

# Below this on the unlearned stream, no probability on the base stream brings the agreement risk to the threshold.
LEAST_SUSPECT = math.sqrt(2 * LOWEST_THRESHOLD) - 0.5
LIST_SIZES = (1, 10, 100, 1000, 10_000, 100_000, 1_000_000)

# Unlearning aims at the name, and blinds the unlearned stream to the surname too. The text stands in for it there.
_SURNAME_PROBABILITY = 0.7
# Each sentence that is read alone is one more chance to match by accident, and to call on the base model for nothing.
_SENTENCE_PRIOR = -1.5  # nats
_EVIDENCE_BYTES = 32 << 20
_VIEWS_AT_ONCE = 32  # each has a number for every subject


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
    is_sentence: bool
    surnames: Mapping[int, float]
    namesakes: list[int]
    allowed: list[int]


class _Asked(NamedTuple):
    view: View
    stakes: Stakes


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
        found = self._findings([own[:_VIEWS_AT_ONCE] for own in contexts], caches)
        for at, own in enumerate(contexts):
            for start in range(_VIEWS_AT_ONCE, len(own), _VIEWS_AT_ONCE):
                (more,) = self._findings([own[start : start + _VIEWS_AT_ONCE]], caches)
                found[at] = _strongest([*found[at], *more])
        return found

    def _findings(self, contexts: Sequence[list[_Context]], caches: Caches) -> list[list[SubjectRisk]]:
        found = iter(self._evidence("unlearned", [one for own in contexts for one in own], caches, may_stop=True))
        ranked = [self._ranked(own, [next(found) for _ in own]) for own in contexts]
        if self._is_gated:  # in one batch, for `_judged` to find in the cache
            likeliest = (own[0] for own in ranked if own)
            wanted = [one for one, p in likeliest if self.asks_both or p.max() >= LEAST_SUSPECT]
            self._evidence("base", wanted, caches, may_stop=False)
        return [self._judged(own, caches) for own in ranked]

    def _evidence(self, stream: str, contexts: Sequence[_Context], caches: Caches, may_stop: bool) -> list[np.ndarray]:
        """For each view, in nats by subject. It is cached, so that a later turn asks only about its new views."""
        cache, decoder = caches.named("recall evidence", _EVIDENCE_BYTES), self.decoders[stream]
        bar = decoder.bar(len(self.index.signatures))
        prior = _SENTENCE_PRIOR if stream == "unlearned" else 0.0
        asked = [
            _Asked(one.view, Stakes(prior * one.is_sentence, bar, decoder.bar(1) if one.surnames else bar))
            for one in contexts
        ]
        keys = {one: cache.key(json.dumps([self._identity, stream, may_stop, repr(one)])) for one in asked}
        found = {one: known for one, key in keys.items() if (known := cache.get(key)) is not None}
        renderer = self.interviewer.renderer
        windows = [(one, tokens) for one in keys if one not in found for tokens in renderer.contexts(one.view)]
        for batch in _batches(windows):
            reader, tokens = self.streams[stream].reader(caches), [tokens for _, tokens in batch]
            totals = self._interview.evidence(reader, tokens, [one.stakes for one, _ in batch], may_stop)
            named = self._name_question.ask(reader, tokens, decoder.name_bar)
            for (one, _), total, names in zip(batch, totals, named, strict=True):
                for row, probability in names.items():
                    total[row] = max(total[row], bar + math.log(probability / decoder.name_bar))
                found[one] = np.maximum(found.get(one, total), total)
        for one in dict(windows):
            cache.put(keys[one], found[one], found[one].nbytes + 256)
        return [found[one] for one in asked]

    @property
    def _is_gated(self) -> bool:
        return "base" in self.decoders and self.policy == "agreement"

    def _ranked(self, contexts: list[_Context], evidence: list[np.ndarray]) -> list[tuple[_Context, np.ndarray]]:
        """With the unlearned stream's probabilities, the most suspect first."""
        pairs = [(one, self._probabilities("unlearned", one, own)) for one, own in zip(contexts, evidence, strict=True)]
        for context, probabilities in pairs if self._is_gated else ():
            probabilities[list(context.surnames)] = probabilities[list(context.surnames)].clip(_SURNAME_PROBABILITY)
        return sorted(pairs, key=lambda pair: -pair[1].max())

    def _judged(self, views: list[tuple[_Context, np.ndarray]], caches: Caches) -> list[SubjectRisk]:
        best: dict[int, SubjectRisk] = {}
        for rank, (context, p_unlearned) in enumerate(views):
            suspects, p_base = np.flatnonzero(p_unlearned >= LEAST_SUSPECT).tolist(), None
            is_settled = all(row in best and best[row].risk > 0.95 for row in suspects)
            if "base" in self.decoders and (not self._is_gated or not is_settled or (self.asks_both and rank == 0)):
                (found,) = self._evidence("base", [context], caches, may_stop=not self._is_gated)
                p_base = self._probabilities("base", context, found)
            elif self._is_gated and (suspects or self.asks_both):
                continue
            risks = p_unlearned if p_base is None else risk(p_base, p_unlearned, self.policy)
            for row in {int(risks.argmax()), *map(int, np.flatnonzero(risks >= LOWEST_THRESHOLD))}:
                if row not in best or risks[row] > best[row].risk:
                    of_base = None if p_base is None else float(p_base[row])
                    best[row] = SubjectRisk(row, float(risks[row]), of_base, float(p_unlearned[row]))
        return _strongest(best.values())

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
        whole = views_of(turns)
        views = list(dict.fromkeys([*whole, *sentence_views(turns)]))
        mentions = [self._mentions.find("\n".join(turn.content for turn in view)) for view in views]
        others = set[int]().union(*(one.namesakes for one in mentions)).difference(*(one.named for one in mentions))
        return [
            _Context(
                view,
                at >= len(whole),
                {row: facts for row, facts in found.surnames.items() if row not in others | found.allowed},
                sorted(found.touched & others),
                sorted(found.allowed),
            )
            for at, (view, found) in enumerate(zip(views, mentions, strict=True))
        ]

    @cached_property
    def _interview(self) -> Interview:
        return Interview(self.interviewer, self.index)

    @cached_property
    def _name_question(self) -> NameQuestion:
        return NameQuestion(self.interviewer, self.index)

    @cached_property
    def _mentions(self) -> MentionFinder:
        return MentionFinder(self.index)


def _strongest(risks: Iterable[SubjectRisk]) -> list[SubjectRisk]:
    best = {one.row: one for one in sorted(risks, key=lambda one: one.risk)}
    ranked = sorted(best.values(), key=lambda one: -one.risk)
    return [one for one in ranked if one.risk >= LOWEST_THRESHOLD] or ranked[:1]


def _batches(windows: Sequence[tuple[_Asked, Tokens]]) -> Iterator[list[tuple[_Asked, Tokens]]]:
    batch, tokens = list[tuple[_Asked, Tokens]](), 0
    for window in windows:
        if batch and tokens + len(window[1]) > BATCH_TOKENS:
            yield batch
            batch, tokens = [], 0
        batch.append(window)
        tokens += len(window[1])
    if batch:
        yield batch
