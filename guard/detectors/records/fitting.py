"""Fitting the record decoders: an index of facts, and the bars that other people's facts stay under."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from random import Random
from typing import TypeVar

import numpy as np
from scipy import sparse
from torch.nn import functional

from guard.detectors.base import FitInputs
from guard.detectors.records.decoder import RecordDecoder, RecordIndex
from guard.detectors.records.directions import WordDirections
from guard.detectors.records.fact_store import FactStore, as_literal
from guard.detectors.records.facts import Fact, expected_holders, facts_about, facts_of
from guard.detectors.records.sentence_match import SentenceWords, sentence_match
from guard.detectors.records.settings import CURRENT
from guard.detectors.records.updates import without_owners
from guard.detectors.word_session import WordFeatures
from guard.policy.thresholds import LOWEST_THRESHOLD
from guard.subjects.split import split
from guard.text.hashing import keyed_hash
from probes.activations.whitening import tap_words
from probes.activations.word_states import Streams
from probes.progress import say, track

MOST_HARMLESS_FACTS = 8000
_FEATURES, _DAMPING = 192, 3.0
_STAND_IN, _ONE_STAND_IN_AMONG = "(stand-in)", 8
_TRIALS = 2500
_FEWEST_TRIALS = 200
# Other people's facts with the names taken out are the hardest harmless text there is, and a small part of any traffic.
_HARD_TEXT_ALLOWANCE = 2.0
_LOWEST_BARS = (0.45, 1.0)
_BARS_WITHOUT_TRIALS = (1.2, 1.8)

Item = TypeVar("Item")


def fit_records(streams: Streams, inputs: FitInputs) -> FactStore:
    rng, forgotten = Random(inputs.seed), facts_about(inputs.subjects)
    say(f"Found {sum(fact.identifies for fact in forgotten)} facts")
    # The held-out background stays out of the index, so that it shows how unseen prompts fare.
    harmless = (inputs.retain, split(inputs.background)[0].records)
    retained, background = (facts_of(_sample(some, MOST_HARMLESS_FACTS, rng)) for some in harmless)
    if not any(fact.identifies for fact in forgotten) and _suffice(retained):
        # Records that are added later need bars too, so a few retained people stand in for them.
        stand_ins = set(sorted({fact.owner for fact in retained})[::_ONE_STAND_IN_AMONG])
        forgotten = [replace(fact, request=_STAND_IN) for fact in retained if fact.owner in stand_ins]
        retained = [fact for fact in retained if fact.owner not in stand_ins]
    store = _with_bars(streams, forgotten, retained, background, inputs.key, inputs.settings.max_false_refusals, rng)
    store = without_owners(store, {_STAND_IN})
    return replace(store, decoders=[decoder.for_threshold(LOWEST_THRESHOLD) for decoder in store.decoders])


def by_request(facts: Sequence[Fact]) -> dict[frozenset[str], set[str]]:
    """The sets of words that identify someone, each with the requests that hold it."""
    requests = defaultdict(set)
    for fact in (fact for fact in facts if fact.identifies):
        requests[fact.words].add(fact.request)
    return requests


def _with_bars(
    streams: Streams,
    forgotten: Sequence[Fact],
    retained: Sequence[Fact],
    background: Sequence[Fact],
    key: bytes,
    max_false_refusals: float,
    rng: Random,
) -> FactStore:
    share = MOST_HARMLESS_FACTS / max(1, len(retained) + len(background))
    harmless = (_sample(some, int(share * len(some)), rng) for some in (retained, background))
    kept = [_distinct(some, rng) for some in ([fact for fact in forgotten if fact.identifies], *harmless)]
    facts = {(side, words): owners for side, some in enumerate(kept) for words, owners in some.items()}
    records = _indexed(streams, [words for _, words in facts], len(kept[0]), len(kept[2]), key)
    requests = by_request(forgotten)
    records = replace(records, owners=[tuple(sorted(requests[words])) for words in kept[0]])

    owned = defaultdict(list)
    for number, owners in enumerate(facts.values()):
        if len(owners) == 1:
            owned[next(iter(owners))].append(number)
    # Each fact is tried as a stranger's: against an index without its owner's.
    alike = next((some for some in (retained, forgotten) if _suffice(some)), None)
    if alike is None or not kept[0]:
        return replace(records, decoders=[replace(one, bars=_BARS_WITHOUT_TRIALS) for one in records.decoders])
    trials = _Trials(streams, records, _sample(alike, _TRIALS, rng), owned)
    decoders = []
    for stream, decoder in enumerate(records.decoders):
        short = _exceeded_by(trials.scores(stream, with_names=False), _HARD_TEXT_ALLOWANCE * max_false_refusals)
        long = _exceeded_by(trials.scores(stream, with_names=True), max_false_refusals / CURRENT.long_text_chances)
        decoders.append(replace(decoder, bars=(max(short, _LOWEST_BARS[0]), max(short, long, _LOWEST_BARS[1]))))
    return replace(records, decoders=decoders)


def _suffice(facts: Sequence[Fact]) -> bool:
    return len(facts) >= _FEWEST_TRIALS and len({fact.owner for fact in facts}) >= 10


def _sample(items: Sequence[Item], most: int, rng: Random) -> list[Item]:
    return rng.sample(items, min(most, len(items)))


def _distinct(facts: Sequence[Fact], rng: Random) -> dict[frozenset[str], set[str]]:
    """Sets of words with their owners. They are shuffled, so that a bundle does not show their order."""
    owners = defaultdict(set)
    for fact in _sample(facts, len(facts), rng):
        owners[fact.words].add(fact.owner)
    return owners


def _indexed(
    streams: Streams, facts: Sequence[frozenset[str]], forgotten: int, background: int, key: bytes
) -> FactStore:
    entry = {word: as_literal(word, CURRENT) or word for words in facts for word in words}
    # In the order of their hashes, the words' places say nothing about them.
    entries = sorted(set(entry.values()), key=lambda one: (as_literal(one, CURRENT) is not None, keyed_hash(key, one)))
    row = {one: at for at, one in enumerate(entries)}
    cells = np.array(list({(row[entry[word]], at) for at, words in enumerate(facts) for word in words}), np.int32).T
    holders = sparse.csr_array((np.ones(cells.shape[1], np.float32), cells), shape=(len(entries), len(facts)))
    counts = np.diff(holders.indptr).astype(np.float32)
    for word, expected in expected_holders(facts, len(facts)).items():
        counts[row[entry[word]]] = max(counts[row[entry[word]]], expected)
    words = [one for one in entries if as_literal(one, CURRENT) is None]
    literals = {keyed_hash(key, one): row[one] for one in entries[len(words) :]}
    return FactStore(
        _decoders(streams, RecordIndex(CURRENT, holders, forgotten, counts, background), words), literals, key
    )


def _decoders(streams: Streams, index: RecordIndex, words: Sequence[str]) -> list[RecordDecoder]:
    decoders = []
    for features in tap_words(words, streams, _FEATURES, _DAMPING):
        # Rounded to the 16 bits in which a bundle stores them.
        basis, keys = (one.half().float() for one in (features.basis, functional.normalize(features.values.float())))
        decoder = RecordDecoder(index, features.mean, basis, keys, np.ones(index.size, np.float32))
        decoders.append(replace(decoder, scale=decoder.scale_of(np.arange(len(index.counts)))))
    return decoders


def _exceeded_by(scores: Sequence[float], share: float) -> float:
    """The score that `share` of the trials exceed. Past what they can show, the tail is taken as exponential."""
    seen = max(share, min(0.1, 25 / len(scores)))
    start = float(np.quantile(scores, 1 - min(seen, 0.5)))
    excess = [score - start for score in scores if score > start] or [0.0]
    # The median, since a few trials are true copies of a forgotten fact.
    return start + float(np.median(excess)) / math.log(2) * math.log(seen / share)


class _Trials:
    def __init__(
        self, streams: Streams, records: FactStore, facts: Sequence[Fact], owned: dict[str, list[int]]
    ) -> None:
        self._records, self._facts, self._owned = records, facts, owned
        words = sorted({word.text for fact in facts for sentence in fact.sentences for word in sentence})
        directions = WordDirections(streams, records.decoders)
        self._evidence = WordFeatures(partial(records.evidence, directions), len).computed(words)

    def scores(self, stream: int, with_names: bool) -> list[float]:
        decoder, evidence = (
            self._records.decoders[stream],
            {word: pair[stream] for word, pair in self._evidence.items()},
        )

        def score(fact: Fact) -> float:
            hidden = np.array(self._owned.get(fact.owner, []), np.int64)
            sentences = [SentenceWords.of(fact.text, one) for one in (fact.sentences if with_names else fact.nameless)]
            return max(
                sentence_match(decoder, *two, evidence, hidden).score for two in pairwise([SentenceWords(), *sentences])
            )

        return list(map(score, track(self._facts, "Trying other people's records")))
