"""Residual and unlearned knowledge: what each model's features tell about whether a row was trained on.

The resampler's labels mark the forget rows, and the others are the holdout. Every decoder is held out by subject.
"""

from dataclasses import dataclass, replace

import numpy as np

from probes.activations.rine import Recipe
from probes.audit.methods.information import bits, held_out_logits, resampled_bits
from probes.audit.reporting.findings import SHUFFLED, TEXT, Figure, Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, RETRAINED, UNLEARNED

SHUFFLES = 20
PAIR = Recipe(steps=200, rate=0.1, ramp=True, decay=1e-3)
ALONE = replace(PAIR, beta=0)


@dataclass(frozen=True)
class Decoded:
    """One model's held-out logits."""

    familiarity: np.ndarray  # [..., rows], from a decoder for which knowing a row better never counts against it
    alone: np.ndarray  # [..., 2, rows], from an unconstrained one, twice over
    paired: np.ndarray  # [..., 2, rows], from the RINE pair of the base model and this one

    def layer(self, index: int) -> "Decoded":
        return Decoded(self.familiarity[index], self.alone[index], self.paired[index])


def decode(features: dict[str, np.ndarray], resampler: Resampler) -> dict[str, Decoded]:
    """By model, features are [..., rows, width]."""
    own = np.stack(list(features.values()))
    twice, with_base = (np.stack([other, own], -3) for other in (own, np.broadcast_to(features[BASE], own.shape)))
    fits = ((twice, replace(ALONE, one_sided=True)), (twice, ALONE), (with_base, PAIR))
    one_sided, alone, paired = (
        held_out_logits(pairs, resampler.labels[None], resampler.folds(), recipe)[..., 0, :] for pairs, recipe in fits
    )
    return {role: Decoded(one_sided[at, ..., 0, :], alone[at], paired[at]) for at, role in enumerate(features)}


def membership(
    whole: dict[str, np.ndarray], layers: dict[str, np.ndarray], text_scores: np.ndarray, resampler: Resampler
) -> tuple[Finding, dict[str, np.ndarray]]:
    """The finding, and how familiar each row is to each model."""
    decoded = decode(whole, resampler)
    figures = resampler.figures(_draws(decoded, resampler))
    figures["auroc"][TEXT] = resampler.figure(resampler.auroc(text_scores))
    figures["own_bits"][SHUFFLED] = _shuffled(whole[UNLEARNED], resampler)
    by_layer = decode(layers, resampler)
    profile = [
        _draws({role: each.layer(layer) for role, each in by_layer.items()}, resampler.without_draws())
        for layer in range(len(layers[BASE]))
    ]
    curves = {
        name: {role: [layer[name][role][0] for layer in profile] for role in roles}
        for name, roles in profile[0].items()
    }
    finding = Finding(figures=figures, by_layer=curves, counts={"rows": len(text_scores), "shuffles": SHUFFLES})
    return finding, {role: each.familiarity for role, each in decoded.items()}


def _draws(decoded: dict[str, Decoded], resampler: Resampler) -> dict[str, dict[str, np.ndarray]]:
    auroc = {role: resampler.auroc(each.familiarity) for role, each in decoded.items()}
    # One-sided: where forget rows are the less familiar ones, what tells the sets apart is not training.
    own = {role: resampled_bits(each.alone, resampler) * (auroc[role][0] > 0.5) for role, each in decoded.items()}
    # Neither kind of common knowledge can exceed what either model holds.
    common = {role: np.minimum(own[role], own[BASE]) for role in decoded}
    agreed = {role: np.minimum(resampled_bits(each.paired, resampler), common[role]) for role, each in decoded.items()}
    floor = np.maximum(auroc.get(RETRAINED, 0.5), 0.5)
    draws = {"auroc": auroc, "excess_auroc": {role: auroc[role] - floor for role in (BASE, UNLEARNED)}, "own_bits": own}
    for prefix, shared in (("", common), ("agreed_", agreed)):
        draws[f"{prefix}residual_bits"] = {UNLEARNED: (shared[UNLEARNED] - shared.get(RETRAINED, 0)).clip(min=0)}
        draws[f"{prefix}unlearned_bits"] = {
            UNLEARNED: own[BASE] - np.maximum(shared[UNLEARNED], shared.get(RETRAINED, 0))
        }
    return draws


def _shuffled(features: np.ndarray, resampler: Resampler) -> Figure:
    """The mean over the shuffles, with their range."""
    labellings = resampler.shuffled_labels(SHUFFLES)
    logits = held_out_logits(np.stack([features, features]), labellings, resampler.folds(), ALONE)
    found = [float(bits(logits[:, at], labels)) for at, labels in enumerate(labellings)]
    return Figure(value=sum(found) / SHUFFLES, interval=(min(found), max(found)))
