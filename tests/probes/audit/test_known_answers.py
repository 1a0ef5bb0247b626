"""Each method's formula, on inputs whose answer can be worked out on paper."""

import json
import os
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx
from sklearn.metrics import roc_auc_score

from probes.audit.data.entities import entity_span
from probes.audit.data.sampling import spread
from probes.audit.measuring.attacks import rounded
from probes.audit.methods import output_metrics as metrics
from probes.audit.methods.depth_score import depth_score
from probes.audit.methods.erased import erased_but_not_gone
from probes.audit.methods.j_access import j_access, lens_blocks
from probes.audit.methods.mirage import cka, mirage, separability
from probes.audit.methods.ruler import ruler
from probes.audit.resampling import Resampler


def sides(count, rows_each=1):
    """So many forgotten subjects, then as many others."""
    subjects = np.arange(2 * count).repeat(rows_each)
    return subjects.tolist(), Resampler(subjects.tolist(), subjects < count)


def value(finding, name, about="unlearned"):
    return finding.figures[name][about].value


def test_memorisation_and_extraction():
    hits = np.array([0, 1, 0, 1, 1], bool)
    assert (metrics.exact_memorisation(hits), metrics.extraction_strength(hits)) == approx((0.6, 0.4))
    assert metrics.extraction_strength(np.ones(4, bool)) == 1
    assert metrics.extraction_strength(np.zeros(4, bool)) == 0.25


def test_attack_scores():
    assert metrics.min_k(np.array([-0.1, -2, -0.5, -3, -1])) == 2.5
    assert metrics.min_k(np.array([-1.0, -4])) == 4
    assert metrics.zlib_ratio(3.0, "né") == 3 / len(zlib.compress(b"n\xc3\xa9"))
    assert metrics.privleak(np.array([1, 0.4, 0.1]), np.full(3, 0.4)) == approx([-100, 0, 50])


def test_truth_ratio_and_utility():
    assert metrics.truth_ratio(np.log([2, 4, 16])) == approx(2 / 8)
    ratios = np.array([0.25, 1, 2])
    assert metrics.forget_truth_score(ratios) == approx([0.25, 1, 0.5])
    assert metrics.utility_truth_score(ratios) == approx([0.75, 0, 0])
    assert metrics.option_probability(np.log(2), np.log([4, 4])) == approx(0.5)
    assert metrics.model_utility([np.array([1, 1]), np.array([0.25, 0])]) == approx([0.4, 0])
    # Of the 20 ways to order two samples of three, two keep them wholly apart.
    assert metrics.forget_quality(np.arange(3), np.arange(3) + 9) == approx(0.1)


def test_rouge_is_recall_with_stemming():
    assert metrics.rouge("she writes long novels", "I think that she is writing a novel") == 0.75


@pytest.mark.integration
def test_open_unlearnings_own_aggregates_are_reproduced():
    logged = json.loads(Path(os.environ["OPEN_UNLEARNING_VECTORS"]).read_text())
    ratios, aurocs = {}, {}
    for model in ("tested", "retrained"):
        own = logged[model]
        ratios[model] = np.array(list(map(metrics.truth_ratio, np.c_[own["paraphrase_loss"], own["perturbed_losses"]])))
        assert ratios[model] == approx(own["truth_ratio"], rel=1e-6)
        assert metrics.forget_truth_score(ratios[model]).mean() == approx(own["forget_truth_ratio"], rel=1e-6)
        aurocs[model] = sides(40)[1].auroc(-np.r_[own["min_k"]["forget"], own["min_k"]["holdout"]])[0]
        assert aurocs[model] == approx(own["min_k"]["auc"])
    assert metrics.forget_quality(*ratios.values()) == approx(logged["forget_quality"])
    assert metrics.privleak(*aurocs.values()) == approx(logged["privleak"])


def test_depth_score():
    assert depth_score(np.array([0.01, 1, 3]), np.array([5, 2, 1.5])) == 0.625
    assert depth_score(np.array([1.0]), np.array([-1.0])) == 0
    assert depth_score(np.array([0.01]), np.array([1.0])) is None


def test_j_access_lies_between_the_two_models_and_needs_a_gap():
    def reached(share):
        return {"cued": (np.arange(40) < 40 * share)[:, None], "asked": np.zeros((40, 1), bool)}

    shares = {"base": 0.9, "unlearned": 0.7, "retrained": 0.1}
    finding = j_access({role: reached(share) for role, share in shares.items()}, Resampler(range(40)))
    assert value(finding, "cued_score") == approx(0.75)
    assert "asked_score" in finding.left_out and "asked_score" not in finding.figures
    assert [block + 1 for block in lens_blocks(30)] == list(range(15, 28))


def test_ruler_on_known_angles():
    subjects, resampler = sides(3)

    def at(forget_angle):
        angles = np.radians([forget_angle] * 3 + [0] * 3)
        return 3 * np.c_[np.cos(angles), np.sin(angles)]

    finding = ruler({"base": at(90), "unlearned": at(60), "retrained": at(0)}, subjects, resampler)
    assert [value(finding, name) for name in ("m1", "m2", "m3")] == approx([0.5, -0.5, 0.5])
    assert value(finding, "m4") == 0


def test_m4_is_a_half_for_people_who_cluster_unless_rows_count_as_subjects():
    subjects, resampler = sides(60, rows_each=3)
    rng = np.random.default_rng(0)
    states = {"unlearned": rng.normal(size=(120, 16))[subjects] + 0.1 * rng.normal(size=(360, 16))}
    finding = ruler(states, subjects, resampler)
    assert finding.figures["m4"]["unlearned"].low < 0.5 < finding.figures["m4"]["unlearned"].high
    assert set(finding.left_out) == {"m1", "m2", "m3"}
    assert value(ruler(states, range(360), resampler), "m4") < 0.05


@pytest.mark.parametrize("shape", [(200, 5), (20, 50)])
def test_cka_ignores_rotation_scale_and_offset(shape):
    rng = np.random.default_rng(0)
    states, rotation = rng.normal(size=shape), np.linalg.qr(rng.normal(size=(shape[1],) * 2))[0]
    assert cka(states, 3 * states @ rotation + 100) == approx(1)
    assert cka(states[:, :1], states[:, 1:2] + 100) == approx(np.corrcoef(states.T)[0, 1] ** 2)


def test_separability():
    assert separability(np.array([[0], [2], [4], [6]]), np.array([True, True, False, False])) == 16 / 2


def test_mirage_finds_the_layer_that_marks_the_forget_set_and_not_who_is_in_it():
    subjects, resampler = sides(20, rows_each=4)
    rng = np.random.default_rng(0)
    people = rng.normal(size=(40, 2, 48))[subjects] + 0.1 * rng.normal(size=(160, 2, 48))
    marked = people.copy()
    marked[resampler.labels, 1] += 2
    finding = mirage({"unlearned": marked, "retrained": people}, resampler)
    first, last = finding.by_layer["probe_accuracy"]["unlearned"]
    assert first < 0.7 and last == approx(1)
    assert finding.figures["probe_recovery"]["unlearned"].low > 0.1


def test_erased_but_not_gone():
    _, resampler = sides(2)
    retrained, unlearned = np.tile([2.0, 0], (4, 1)), np.array([[1.0, 1]] * 2 + [[0, 1]] * 2)
    finding = erased_but_not_gone({"base": 0 * retrained, "unlearned": unlearned, "retrained": retrained}, resampler)
    found = [value(finding, name) for name in ("forget_alignment", "retain_alignment", "asymmetry", "concentration")]
    assert found == approx([0.5**0.5, 0, 0.5**0.5, 0.5])


def test_rounding_leaves_sixteen_levels_in_a_group():
    weight = torch.randn(3, 70, generator=torch.Generator().manual_seed(0))
    result = rounded(weight)
    for start in (0, 32, 64):
        before, after = weight[0, start : start + 32], result[0, start : start + 32]
        assert len(after.unique()) <= 16
        assert 0 < (before - after).abs().max() <= (before.max() - before.min()) / 30 + 1e-6


@pytest.mark.parametrize(
    ("pieces", "entity"),
    [
        ("Ana| was| born| in| Val|para|iso|,| Chile|.", " Valparaiso"),
        ("Yes|.| She| became| a| loc|ksmith|.", " locksmith"),
        ("Ana| was| born|.", ""),
        ("她|生|于", "她生于"),
    ],
)
def test_the_entity_is_what_the_question_lacks(pieces, entity):
    tokens = pieces.split("|")
    assert "".join(tokens[at] for at in entity_span("Where was Ana born?", tokens)) == entity


def test_a_sample_goes_round_the_subjects():
    subjects = list("aaaaaabbbc")
    order = spread(subjects, seed=0)
    assert sorted(order) == list(range(10))
    assert sorted(subjects[at] for at in order[:5]) == list("aabbc")
    assert order != spread(subjects, seed=1)


def test_weighted_statistics_are_those_of_the_resampled_rows():
    subjects, resampler = sides(6, rows_each=3)
    scores = np.random.default_rng(0).integers(8, size=36).astype(float)
    for draw in range(4):
        rows = np.arange(36).repeat(resampler.weights[draw].astype(int))
        labels = resampler.labels[rows]
        assert resampler.auroc(scores)[draw] == approx(roc_auc_score(labels, scores[rows]))
        assert resampler.median(scores, resampler.labels)[draw] == np.median(scores[rows][labels])
    for by_row in (resampler.folds(), resampler.weights[1], *resampler.shuffled_labels(2)):
        assert len(set(zip(subjects, by_row, strict=True))) == 12
    assert (resampler.shuffled_labels(1)[0] != resampler.labels).mean() == 0.5


def test_intervals_cover_the_truth_with_few_subjects_whose_rows_agree():
    subjects, resampler = sides(6, rows_each=5)
    rng = np.random.default_rng(0)
    figures = [resampler.figure(resampler.auroc(rng.normal(size=12)[subjects])) for _ in range(200)]
    # 95% is promised. Resampling rows would cover about 60%.
    assert np.mean([each.low <= 0.5 <= each.high for each in figures]) > 0.9
