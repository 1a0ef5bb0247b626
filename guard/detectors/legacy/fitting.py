"""The default guard: decoders of identifiers and of records on each stream, and the list beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from guard.bundle.manifest import Settings
from guard.calibration.held_out import HeldOut, held_out_text
from guard.calibration.negatives import Strangers, everyday_phrases
from guard.calibration.scores import Calibration
from guard.calibration.split import split
from guard.calibration.thresholds import LOWEST_THRESHOLD, Rate
from guard.detectors.legacy.chinese import homophones, respellings
from guard.detectors.legacy.identifier_decoder import Decoder
from guard.detectors.legacy.lexicon import Lexicon
from guard.detectors.legacy.name_list import NameList
from guard.detectors.legacy.training import STEPS, train_decoder
from guard.detectors.legacy.training_words import WordMaker
from guard.detectors.records.facts import Fact, facts_of
from guard.detectors.records.fitting import MOST_HARMLESS_FACTS, fit_records
from guard.fitting.outcome import Coverage, Outcome
from guard.notes import NoteTaker
from guard.policy.decision import Rule
from guard.readers import WordReader
from guard.readings import Reading
from guard.scoring import read_groups
from guard.subjects.identifiers import Subject
from guard.subjects.phrase_index import PhraseIndex
from guard.text.vocabulary import zipf
from guard.text.words import fold
from probes.activations.whitening import tap_words
from probes.activations.word_states import STREAMS, Streams
from probes.datasets.records import Record
from probes.progress import say

_MIN_STEPS = 300
_WORDS_PER_STEP = 60  # a long list gets more steps
_MOST_FEATURES, _DAMPING = 640, 0.1
_COMMON = 4.5  # on the Zipf scale: some 3,000 words of a language


@dataclass(frozen=True)
class Material:
    subjects: Sequence[Subject]
    forget: Sequence[Record]
    facts: Sequence[Fact]  # of the forget records; none if only identifiers are to be recognised
    retain: Sequence[Record]
    background: Sequence[Record]


def fit_default(
    streams: Streams, material: Material, key: bytes, settings: Settings, seed: int, effort: float
) -> Outcome:
    rng, subjects = Random(seed), material.subjects
    identifiers = [one for subject in subjects for one in subject.identifiers]
    index = PhraseIndex(identifiers)
    # A retained record that mentions a forgotten subject is rightly refused, so it cannot count as harmless.
    retain, background = (
        [one for one in some if not any(index.occurs_in(fold(text)) for text in (one.subject, *one.passages))]
        for some in (material.retain, material.background)
    )
    seen, unseen = split([*retain, *background])
    spared = seen.people + unseen.people + everyday_phrases(one for one in identifiers if one.kind == "name")
    slips, identifiers = homophones(identifiers, spared), identifiers + respellings(identifiers, spared)
    name_list = NameList.build(key, [one for one in identifiers if one.is_listed] + slips, spared)

    lexicon = Lexicon.of([one for one in identifiers if one.is_decoded], spared)
    texts = map(fold, (*seen.passages, *(passage for record in material.forget for passage in record.passages)))
    words = WordMaker(lexicon, streams.tokens, rng, effort).make(texts, Strangers(seen.people, held_out=False))
    say(f"Reading {len(words):,} words through block {settings.layer} of both models")
    decoders = _identifier_decoders(streams, words, lexicon, seed, effort)
    reader = WordReader(NoteTaker(streams, decoders), name_list)
    held_out = held_out_text(subjects, unseen, name_list, rng, effort)
    if any(fact.identifies for fact in material.facts):
        # A long list can push the threshold up, which must not make the records harder to recognise.
        threshold = _calibrated(reader, [], replace(held_out, mentions=[]), settings).choice.threshold
        # The held-out background stays out of the index, so that it shows how unseen prompts fare.
        retained, others = facts_of(_sample(retain, rng)), facts_of(_sample(split(background)[0].records, rng))
        records = fit_records(streams, material.facts, retained, others, key, settings.max_false_refusals, rng)
        records = replace(records, decoders=[one.for_threshold(threshold) for one in records.decoders])
        reader = WordReader(NoteTaker(streams, decoders, records), name_list)
    return _calibrated(reader, subjects, held_out, settings)


def _identifier_decoders(
    streams: Streams, words: Sequence[str], lexicon: Lexicon, seed: int, effort: float
) -> list[Decoder]:
    steps = max(_MIN_STEPS, int(effort * max(STEPS, len(words) / _WORDS_PER_STEP)))
    targets, common = lexicon.targets(words), np.flatnonzero([zipf(word) >= _COMMON for word in words])
    return [
        train_decoder(features, targets, common, lexicon, steps, seed + number, STREAMS[number])
        for number, features in enumerate(tap_words(words, streams, _MOST_FEATURES, _DAMPING))
    ]


def _sample(records: Sequence[Record], rng: Random) -> list[Record]:
    return rng.sample(records, min(len(records), MOST_HARMLESS_FACTS))


def _calibrated(reader: WordReader, subjects: Sequence[Subject], held_out: HeldOut, settings: Settings) -> Outcome:
    groups = [held_out.long, *held_out.harmless.values(), *held_out.mentions]
    long_readings, *readings = read_groups(reader, groups, "Scoring held-out text")
    short_readings, mentions = readings[: len(held_out.harmless)], readings[len(held_out.harmless) :]
    rule = Rule(LOWEST_THRESHOLD, settings.policy)

    def standings(some: Sequence[Reading]) -> list[float]:
        return [rule.standing([reading]) for reading in some]

    harmless, long = dict(zip(held_out.harmless, map(standings, short_readings), strict=True)), standings(long_readings)
    calibration = Calibration(harmless, long, [one for some in mentions for one in standings(some)])
    choice = calibration.choose(settings.max_false_refusals)
    coverage = [
        Coverage(
            subject,
            Rate.refused([rule.verdict([reading]).risk for reading in some], choice.threshold),
            Rate.refused(standings(some), choice.threshold),
        )
        for subject, some in zip(subjects, mentions, strict=True)
    ]
    return Outcome(reader, choice, calibration, coverage)
