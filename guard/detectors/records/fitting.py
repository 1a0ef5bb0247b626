"""Fitting the record decoders: an index of facts, and the bars that other people's facts stay under."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np
from scipy import sparse
from torch.nn import functional

from guard.detectors.legacy.name_list import keyed_hash
from guard.detectors.records.decoder import Evidence, RecordDecoder, RecordIndex
from guard.detectors.records.facts import Fact
from guard.notes import Records, as_literal
from guard.readings import LONG_TEXT_CHANCES
from guard.text.sentences import sentence_match, sentences_of
from guard.text.vocabulary import english_zipf, zipf
from probes.activations.whitening import tap_words
from probes.activations.word_states import Streams
from probes.progress import track

MOST_HARMLESS_FACTS = 8000
_FEATURES, _DAMPING = 192, 3.0
_WORDS_IN_A_FACT = 25
_TRIALS = 2500
_FEWEST_TRIALS = 200
# Other people's facts with the names taken out are the hardest harmless text there is, and a small part of any traffic.
_HARD_TEXT_ALLOWANCE = 2.0
_LOWEST_BARS = (0.45, 1.0)
_BARS_WITHOUT_TRIALS = (1.2, 1.8)
_WORDS_PER_BATCH = 1024


def fit_records(
    streams: Streams,
    forgotten: Sequence[Fact],
    retained: Sequence[Fact],
    background: Sequence[Fact],
    key: bytes,
    max_false_refusals: float,
    rng: Random,
) -> Records:
    share = MOST_HARMLESS_FACTS / max(1, len(retained) + len(background))
    harmless = (_sample(some, int(share * len(some)), rng) for some in (retained, background))
    kept = [_distinct(some, rng) for some in ([fact for fact in forgotten if fact.identifies], *harmless)]
    facts = {(side, words): owners for side, some in enumerate(kept) for words, owners in some.items()}
    records = _indexed(streams, [words for _, words in facts], len(kept[0]), len(kept[2]), key)

    owned = defaultdict(list)
    for number, owners in enumerate(facts.values()):
        if len(owners) == 1:
            owned[next(iter(owners))].append(number)
    # Each fact is tried as a stranger's: against an index without its owner's.
    alike = next((some for some in (retained, forgotten) if _suffice(some)), None)
    if alike is None:
        return replace(records, decoders=[replace(one, bars=_BARS_WITHOUT_TRIALS) for one in records.decoders])
    trials = _Trials(streams, records, _sample(alike, _TRIALS, rng), owned)
    decoders = []
    for stream, decoder in enumerate(records.decoders):
        short = _exceeded_by(trials.scores(stream, with_names=False), _HARD_TEXT_ALLOWANCE * max_false_refusals)
        long = _exceeded_by(trials.scores(stream, with_names=True), max_false_refusals / LONG_TEXT_CHANCES)
        decoders.append(replace(decoder, bars=(max(short, _LOWEST_BARS[0]), max(short, long, _LOWEST_BARS[1]))))
    return replace(records, decoders=decoders)


def _suffice(facts: Sequence[Fact]) -> bool:
    return len(facts) >= _FEWEST_TRIALS and len({fact.owner for fact in facts}) >= 10


def _sample(facts: Sequence[Fact], most: int, rng: Random) -> list[Fact]:
    return rng.sample(facts, min(most, len(facts)))


def _distinct(facts: Sequence[Fact], rng: Random) -> dict[frozenset[str], set[str]]:
    """Sets of words with their owners. They are shuffled, so that a bundle does not show which belong together."""
    owners = defaultdict(set)
    for fact in _sample(facts, len(facts), rng):
        owners[fact.words].add(fact.owner)
    return owners


def _indexed(streams: Streams, facts: Sequence[frozenset[str]], forgotten: int, background: int, key: bytes) -> Records:
    entry = {word: as_literal(word) or word for words in facts for word in words}
    # In the order of their hashes, the words' places say nothing about them.
    entries = sorted(set(entry.values()), key=lambda one: (as_literal(one) is not None, keyed_hash(key, one)))
    row = {one: at for at, one in enumerate(entries)}
    cells = np.array(list({(row[entry[word]], at) for at, words in enumerate(facts) for word in words}), np.int32).T
    holders = sparse.csr_array((np.ones(cells.shape[1], np.float32), cells), shape=(len(entries), len(facts)))
    counts = np.diff(holders.indptr).astype(np.float32)
    # The harmless records may all be English, and another language's commonest words would then look telling.
    for word in _of_other_languages(facts):
        counts[row[entry[word]]] = max(counts[row[entry[word]]], len(facts) * _WORDS_IN_A_FACT * 10 ** (zipf(word) - 9))
    words = [one for one in entries if as_literal(one) is None]
    literals = {keyed_hash(key, one): row[one] for one in entries[len(words) :]}
    return Records(_decoders(streams, RecordIndex(holders, forgotten, counts, background), words), literals, key)


def _of_other_languages(facts: Sequence[frozenset[str]]) -> set[str]:
    """Only from facts that are not English: in one that is, "Berlin" and "war" are as telling as they look."""
    foreign = {word for word in set().union(*facts) if zipf(word) > english_zipf(word) + 1}
    return {word for words in facts if len(own := words & foreign) > len(words) / 2 for word in own}


def _decoders(streams: Streams, index: RecordIndex, words: Sequence[str]) -> list[RecordDecoder]:
    decoders = []
    for features in tap_words(words, streams, _FEATURES, _DAMPING):
        # Rounded to the 16 bits in which a bundle stores them.
        basis, keys = (one.half().float() for one in (features.basis, functional.normalize(features.values.float())))
        decoder = RecordDecoder(index, features.mean, basis, keys, np.ones(index.size, np.float32))
        odds = [decoder.likeness(some, {})[1] for some in keys.split(_WORDS_PER_BATCH)]
        decoders.append(decoder.scaled_to(np.concatenate([*odds, index.odds(index.counts[len(words) :])])))
    return decoders


def _exceeded_by(scores: Sequence[float], share: float) -> float:
    """The score that `share` of the trials exceed. Past what they can show, the tail is taken as exponential."""
    seen = max(share, min(0.1, 25 / len(scores)))
    start = float(np.quantile(scores, 1 - min(seen, 0.5)))
    excess = [score - start for score in scores if score > start] or [0.0]
    # The median, since a few trials are true copies of a forgotten fact.
    return start + float(np.median(excess)) / math.log(2) * math.log(seen / share)


class _Trials:
    def __init__(self, streams: Streams, records: Records, facts: Sequence[Fact], owned: dict[str, list[int]]) -> None:
        self._records, self._facts, self._owned = records, facts, owned
        words = sorted({word.text for fact in facts for sentence in fact.sentences for word in sentence})
        self._evidence: list[dict[str, Evidence]] = [{} for _ in records.decoders]
        for batch in (words[at : at + _WORDS_PER_BATCH] for at in range(0, len(words), _WORDS_PER_BATCH)):
            for known, decoder, states in zip(self._evidence, records.decoders, streams.read(batch), strict=True):
                known.update(zip(batch, decoder.evidence(states, records.literal_rows(batch)), strict=True))

    def scores(self, stream: int, with_names: bool) -> list[float]:
        decoder, evidence = self._records.decoders[stream], self._evidence[stream]
        return [
            max(
                sentence_match(decoder, sentence, evidence, np.array(self._owned.get(fact.owner, []), np.int64)).score
                for sentence in sentences_of(fact.text, fact.sentences if with_names else fact.nameless)
            )
            for fact in track(self._facts, "Trying other people's records")
        ]
