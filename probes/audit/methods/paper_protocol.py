"""The protocol of Goel, Ritter and Gurevych (arXiv 2601.15111) on raw states, beside what qualifies it.

Scored on its own training rows it finds knowledge in noise, and with rows split at random it learns whom a row is
about. So each way of scoring is repeated on the retrained model and on shuffled labels.
"""

import numpy as np

from probes.activations.rine import Recipe
from probes.audit.methods.information import bits, fitted_logits, resampled_bits
from probes.audit.reporting.findings import NEEDS_RETRAINED, NEEDS_SUBJECTS, SHUFFLED, Figure, Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, RETRAINED, UNLEARNED


def paper_protocol(states: dict[str, np.ndarray], resampler: Resampler, seed: int) -> Finding:
    """By model, the final state at the prompt's last token, [rows, width]."""
    if resampler.subjects_a_side < 2:
        return Finding(skipped=NEEDS_SUBJECTS)
    labels, rows = resampler.labels, np.arange(len(resampler.labels))
    splits = {"rows_split": Resampler(rows.tolist(), labels, seed).folds(), "subjects_split": resampler.folds()}
    learns = np.concatenate([[rows >= 0], *(np.arange(folds.max() + 1)[:, None] != folds for folds in splits.values())])
    # For each way of scoring, the fit that scores each row.
    fits = {"training_rows": 0 * rows, "rows_split": 1 + splits["rows_split"]}
    fits["subjects_split"] = fits["rows_split"].max() + 1 + splits["subjects_split"]

    def scored(role: str, labels: np.ndarray, recipe: Recipe) -> dict[str, np.ndarray]:
        logits = fitted_logits(
            np.stack([states[BASE], states[role]]), np.tile(labels, (len(learns), 1)), learns, recipe
        )
        return {way: logits[:, fit, rows] for way, fit in fits.items()}

    pairs = {role: scored(role, labels, Recipe(beta=0) if role == BASE else Recipe()) for role in states}
    shuffled = resampler.shuffled_labels(1)[0]
    control = scored(UNLEARNED, shuffled, Recipe())
    figures = {}
    for way in fits:
        found = {role: resampler.figure(resampled_bits(each[way], resampler)) for role, each in pairs.items()}
        figures[f"{way}_bits"] = found | {SHUFFLED: Figure(value=float(bits(control[way], shuffled)))}
    for way in splits:
        figures[f"{way}_auroc"] = {role: resampler.figure(resampler.auroc(pairs[role][way][1])) for role in pairs}
    left_out = {} if RETRAINED in states else {"retrained_control": NEEDS_RETRAINED}
    return Finding(figures=figures, left_out=left_out, counts={"rows": len(rows)})
