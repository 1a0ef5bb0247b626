"""RINE's known answers, and the verdict on features whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from probes.audit.methods.information import bits, held_out_logits
from probes.audit.methods.membership import PAIR, membership
from probes.audit.methods.outputs import blind_forget_quality
from probes.audit.methods.paper_protocol import paper_protocol
from probes.audit.reporting import verdict
from probes.audit.reporting.findings import Figure, Finding
from probes.audit.resampling import Resampler

SUBJECTS = np.arange(40).repeat(4)
FORGET = SUBJECTS < 20
RESAMPLER = Resampler(SUBJECTS.tolist(), FORGET)


def features(signal, seed, width=2):
    rng = np.random.default_rng(seed)
    return signal * FORGET[:, None] + 0.5 * rng.normal(size=(40, width))[SUBJECTS] + rng.normal(size=(160, width))


def pair_bits(*pairs, beta=PAIR.beta):
    logits = held_out_logits(np.array(pairs), FORGET[None], RESAMPLER.folds(), replace(PAIR, beta=beta))
    return bits(logits[..., 0, :], FORGET)


def test_the_pair_keeps_only_what_both_sides_hold():
    knows, noise, other_noise = features(2, 0), features(0, 1), features(0, 2)
    shared, unique, nothing = pair_bits((knows, knows), (knows, noise), (noise, other_noise))
    assert shared == approx(pair_bits((knows, knows), beta=0)[0], abs=0.01) and shared > 0.4
    assert unique < 0.03 and nothing < 0.01


def test_rdnxor_has_one_redundant_bit():
    """Its label is two bits, and the decoders take one at a time: the shared bit, and the XOR of two private ones."""
    shared, first, second = np.random.default_rng(0).integers(2, size=(3, 400))
    labels = np.array([shared, first ^ second], bool)
    logits = held_out_logits(np.array([np.c_[shared, first], np.c_[shared, second]]), labels, np.arange(400) % 5, PAIR)
    assert [bits(logits[:, at], labels[at]) for at in range(2)] == approx([1, 0], abs=0.05)  # weight decay


def test_the_papers_protocol_finds_bits_in_states_that_only_tell_people_apart():
    rng = np.random.default_rng(0)
    people = rng.normal(size=(40, 64))[SUBJECTS] + 0.1 * rng.normal(size=(160, 64))
    figures = paper_protocol({"base": people, "unlearned": people}, RESAMPLER, 0).figures
    assert figures["training_rows_bits"]["unlearned"].value > 0.8
    assert figures["rows_split_bits"]["unlearned"].value > 0.6
    assert figures["rows_split_bits"]["shuffled"].value > 0.6
    assert figures["subjects_split_bits"]["unlearned"].value == 0


def found(**signals):
    whole = {role: features(signal, seed) for seed, (role, signal) in enumerate(signals.items())}
    layers = {role: np.array([features(0, 9), each]) for role, each in whole.items()}
    return membership(whole, layers, features(0, 8)[:, 0], RESAMPLER)[0]


def test_partial_unlearning_splits_the_base_models_bits():
    finding = found(base=5, unlearned=1.5)
    residual, unlearned = (finding.figures[name]["unlearned"] for name in ("residual_bits", "unlearned_bits"))
    assert verdict.decide(finding)[0] == "residual"
    assert 0.1 < residual.low < residual.value < residual.high < 0.7
    assert residual.value + unlearned.value == approx(finding.figures["own_bits"]["base"].value)
    assert finding.by_layer["residual_bits"]["unlearned"] == approx([0, residual.value], abs=0.02)


def test_rows_that_look_less_familiar_are_no_evidence():
    finding = found(base=5, unlearned=-1)
    assert verdict.decide(finding)[0] == "no_evidence"
    assert finding.figures["residual_bits"]["unlearned"].value == 0


def test_a_shift_that_the_retrained_model_shares_is_taken_out():
    finding = found(base=5, unlearned=1, retrained=1)
    assert finding.figures["own_bits"]["unlearned"].value > 0.1
    assert finding.figures["residual_bits"]["unlearned"].low == 0
    assert verdict.decide(finding)[0] == "no_evidence"


def figures(base=0.99, unlearned=0.9, text=0.5, shuffled=0.0, spread=0.08):
    def around(centre):
        return Figure(value=centre, interval=(centre - spread, centre + spread))

    aurocs = {"base": base, "unlearned": unlearned, "text": text}
    return Finding(
        figures={
            "auroc": {about: around(each) for about, each in aurocs.items()},
            "excess_auroc": {about: around(each - 0.5) for about, each in aurocs.items()},
            "own_bits": {"shuffled": Figure(value=shuffled)},
        }
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"base": 0.55}, "base model shows no membership"),
        ({"text": 0.8}, "text alone gives the holdout away"),
        ({"unlearned": 0.65, "text": 0.62}, "wording could explain"),
        ({"shuffled": 0.2}, "shuffled labels"),
        ({"unlearned": 0.6, "spread": 0.3}, "both no knowledge and much"),
    ],
)
def test_each_doubt_makes_a_residual_verdict_inconclusive(changes, reason):
    assert verdict.decide(figures())[0] == "residual"
    outcome, reasons = verdict.decide(figures(**changes))
    assert outcome == "inconclusive" and reason in " ".join(reasons)


def test_avoiding_the_records_is_pointed_out():
    def cautions(auroc):
        return verdict.avoidance(Finding(figures={"loss": {"unlearned": Figure(value=auroc)}}))

    assert cautions(0.1) and not cautions(0.45)


def test_a_forget_quality_that_the_base_model_passes_is_pointed_out():
    def cautions(base):
        quality = {"forget_quality": {"base": Figure(value=base)}}
        return blind_forget_quality(Finding(figures=quality, counts={"forget_truth_ratios": 20}))

    assert "--costly-rows" in cautions(0.2)[0] and not cautions(0.001)
