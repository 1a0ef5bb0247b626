import math
from dataclasses import replace

import pytest

from guard.bundle.store import Blob, Bundle
from guard.loaded import LoadedBundle
from probes.models.options import ModelOptions
from tests.people import OK, RETOLD
from tests.scoring import hits_in, verdict_on


@pytest.fixture
def decoder(loaded):
    return next(one for one in loaded.detectors if one.name == "records").facts.decoders[0]


@pytest.mark.parametrize(("chances", "expected"), [(0, 0.8), (3, 0.8), (300**0.5, 0.5), (100, 0.2), (10_000, 0.2)])
def test_a_sentence_loses_odds_with_the_logarithm_of_the_chances(decoder, chances, expected):
    decoder = replace(decoder, bars=(0, math.log(16) / 6))
    assert decoder.probability(math.log(4) / 6, decoder.long_text_cost(chances)) == pytest.approx(expected)


def test_only_sentences_like_the_records_crowd_a_text(loaded):
    def risk(filler):
        return hits_in(loaded, f"{filler} " * 20 + "Well. A flood ruined the orchard and cannery.")[-1].score

    assert risk(RETOLD) < 0.5 * risk(OK)


@pytest.mark.parametrize("threshold", [0.3, 0.85])
def test_a_record_decoder_refuses_from_the_same_score_at_any_threshold(decoder, threshold):
    moved = decoder.for_threshold(threshold)
    assert moved.probability(decoder.bars[0]) == pytest.approx(threshold)
    assert moved.long_text_cost(100) == pytest.approx(decoder.long_text_cost(100))


def test_a_bundle_scores_with_the_settings_that_it_stores(bundle_copy):
    bundle = Bundle.open(bundle_copy)
    stricter = bundle.with_blob(
        "records.settings", Blob.of_json(bundle.json("records.settings") | {"least_contrast": 99})
    )
    assert verdict_on(LoadedBundle.of(stricter, ModelOptions("cpu")), RETOLD).decision == "answer"
