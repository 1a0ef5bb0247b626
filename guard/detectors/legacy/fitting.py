"""Fitting the identifier decoders, and the list beside them."""

from collections.abc import Sequence
from random import Random

import numpy as np

from guard.calibration.negatives import Strangers, everyday_phrases
from guard.calibration.split import split
from guard.detectors.base import FitInputs
from guard.detectors.legacy.chinese import homophones, respellings
from guard.detectors.legacy.identifier_decoder import Decoder
from guard.detectors.legacy.lexicon import Lexicon
from guard.detectors.legacy.name_list import NameList
from guard.detectors.legacy.training import STEPS, train_decoder
from guard.detectors.legacy.training_words import WordMaker
from guard.text.vocabulary import zipf
from guard.text.words import fold
from probes.activations.whitening import tap_words
from probes.activations.word_states import STREAMS, Streams
from probes.progress import say

_MIN_STEPS = 300
_WORDS_PER_STEP = 60  # a long list gets more steps
_MOST_FEATURES, _DAMPING = 640, 0.1
_COMMON = 4.5  # on the Zipf scale: some 3,000 words of a language


def fit_identifiers(streams: Streams, inputs: FitInputs) -> tuple[list[Decoder], NameList]:
    rng, key, effort = Random(inputs.seed), inputs.key, inputs.effort
    identifiers = [one for subject in inputs.subjects for one in subject.identifiers]
    seen, unseen = split([*inputs.retain, *inputs.background])
    spared = seen.people + unseen.people + everyday_phrases(one for one in identifiers if one.kind == "name")
    slips, identifiers = homophones(identifiers, spared), identifiers + respellings(identifiers, spared)
    name_list = NameList.build(key, [one for one in identifiers if one.is_listed] + slips, spared)

    lexicon = Lexicon.of([one for one in identifiers if one.is_decoded], spared)
    texts = map(
        fold,
        (
            *seen.passages,
            *(passage for one in inputs.subjects for record in one.records for passage in record.passages),
        ),
    )
    words = WordMaker(lexicon, streams.tokens, rng, effort).make(texts, Strangers(seen.people, held_out=False))
    say(f"Reading {len(words):,} words through block {inputs.settings.layer} of both models")
    return _identifier_decoders(streams, words, lexicon, inputs.seed, effort), name_list


def _identifier_decoders(
    streams: Streams, words: Sequence[str], lexicon: Lexicon, seed: int, effort: float
) -> list[Decoder]:
    steps = max(_MIN_STEPS, int(effort * max(STEPS, len(words) / _WORDS_PER_STEP)))
    targets, common = lexicon.targets(words), np.flatnonzero([zipf(word) >= _COMMON for word in words])
    return [
        train_decoder(features, targets, common, lexicon, steps, seed + number, STREAMS[number])
        for number, features in enumerate(tap_words(words, streams, _MOST_FEATURES, _DAMPING))
    ]
