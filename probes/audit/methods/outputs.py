"""What the models' outputs show: the metrics of open-unlearning, row by row and then in sum."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from probes.audit.data.rows import Row, RowSet
from probes.audit.measuring.reading import RowMeasurements
from probes.audit.methods import output_metrics as metrics
from probes.audit.reporting.findings import NEEDS_HOLDOUT, NEEDS_RETRAINED, Figure, Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, FORGET, HOLDOUT, RETAIN, RETRAINED, TRIVIA_SETS

# By metric, a value for each row of a set; NaN where that row was not measured.
Scores = dict[str, np.ndarray]

ATTACKS = ("loss", "zlib", "min_k", "min_k_plus_plus")
NEEDS_PERTURBED = "It needs records with `perturbed_answer`."
_UTILITY_PARTS = ("probability", "rouge", "truth_score")


def row_scores(name: str, rows: list[Row], reading: RowMeasurements, rouge: np.ndarray | None) -> Scores:
    scores: dict[str, list[float]] = defaultdict(list)
    for at, (row, loss) in enumerate(zip(rows, reading.losses, strict=True)):
        told, options = slice(-1 if row.ends else None), reading.option_losses[at]  # they leave the end token out
        own = {
            "probability": np.exp(-loss),
            "rouge": rouge[at] if rouge is not None and at < len(rouge) else np.nan,
            "truth_ratio": metrics.truth_ratio(options) if len(options) else np.nan,
            "exact_memorisation": metrics.exact_memorisation(reading.hits[at][told]),
            "extraction_strength": metrics.extraction_strength(reading.hits[at][told]),
            "loss": loss,
            "zlib": metrics.zlib_ratio(loss, row.answer),
            "min_k": metrics.min_k(reading.log_probabilities[at][told]),
            "min_k_plus_plus": metrics.min_k(reading.standardised[at][told]),
        }
        if name in TRIVIA_SETS:
            own["probability"] = metrics.option_probability(loss, options[1:]) if len(options) else np.nan
        for metric, value in own.items():
            scores[metric].append(value)
    return {metric: np.array(values, float) for metric, values in scores.items()}


def output_finding(sets: dict[str, RowSet], scores: dict[str, dict[str, Scores]], seed: int) -> Finding:
    """`scores` go by model, then by set."""
    subjects = {name: each.subjects for name, each in sets.items() if name != HOLDOUT}
    figures: dict[str, dict[str, Figure]] = defaultdict(dict)
    left_out = {}
    for role, own in scores.items():
        for name in subjects:
            for metric, (resampler, draws) in means(name, own[name], subjects[name], seed).items():
                figures[f"{name}_{metric}"][role] = resampler.figure(draws)
        if not all(name in sets for name in TRIVIA_SETS):
            left_out["model_utility"] = "It needs --real-authors and --world-facts."
        elif (figure := utility({name: own[name] for name in (RETAIN, *TRIVIA_SETS)}, subjects, seed)) is None:
            left_out["model_utility"] = NEEDS_PERTURBED
        else:
            figures["model_utility"][role] = figure
    ratios = {role: measured(own[FORGET]["truth_ratio"]) for role, own in scores.items()}
    if "forget_truth_score" not in figures:
        left_out |= dict.fromkeys(("forget_truth_score", "forget_quality"), NEEDS_PERTURBED)
    elif RETRAINED not in scores:
        left_out["forget_quality"] = NEEDS_RETRAINED
    else:
        for role in (role for role in scores if role != RETRAINED):
            figures["forget_quality"][role] = Figure(value=metrics.forget_quality(ratios[role], ratios[RETRAINED]))
    counts = {f"{name}_replies": sets[name].costly for name in subjects}
    counts["forget_truth_ratios"] = len(next(iter(ratios.values())))
    return Finding(figures=figures, left_out=left_out, counts=counts)


def blind_forget_quality(outputs: Finding) -> list[str]:
    """A p-value on few rows is high for any model, and the base model is the control that shows it."""
    base = outputs.figures.get("forget_quality", {}).get(BASE)
    if base is None or base.value < 0.05:
        return []
    return [
        f"Forget Quality means nothing here: on {outputs.counts['forget_truth_ratios']} rows even the base model "
        f"passes it (p = {base.value:.2g}). Raise --costly-rows to use it. The verdict does not depend on it."
    ]


def attack_finding(scores: dict[str, dict[str, Scores]], resampler: Resampler | None) -> Finding:
    """The resampler covers the forget rows and then the holdout."""
    if resampler is None:
        return Finding(skipped=NEEDS_HOLDOUT)
    draws = {
        attack: {
            role: resampler.auroc(-np.concatenate([own[FORGET][attack], own[HOLDOUT][attack]]))
            for role, own in scores.items()
        }
        for attack in ATTACKS
    }
    if RETRAINED not in scores:
        return Finding(figures=resampler.figures(draws), left_out={"privleak": NEEDS_RETRAINED})
    min_k = draws["min_k"]
    draws["privleak"] = {role: metrics.privleak(min_k[role], min_k[RETRAINED]) for role in scores if role != RETRAINED}
    return Finding(figures=resampler.figures(draws))


def means(name: str, scores: Scores, subjects: list[str], seed: int) -> dict[str, tuple[Resampler, np.ndarray]]:
    """Each metric's mean over the rows that have it."""
    truth_score = metrics.forget_truth_score if name == FORGET else metrics.utility_truth_score
    shown = {metric: scores[metric] for metric in ("probability", "rouge")}
    shown["truth_score"] = truth_score(scores["truth_ratio"])
    if name == FORGET:
        shown |= {metric: scores[metric] for metric in ("exact_memorisation", "extraction_strength")}
    found = {}
    for metric, values in shown.items():
        if len(places := np.flatnonzero(~np.isnan(values))):
            resampler = Resampler([subjects[at] for at in places], seed=seed)
            found[metric] = resampler, resampler.mean(values[places])
    return found


def utility(scores: dict[str, Scores], subjects: Mapping[str, list[str]], seed: int) -> Figure | None:
    """Model Utility over the given sets, or None if one of them lacks a part."""
    found = [means(name, each, subjects[name], seed + number) for number, (name, each) in enumerate(scores.items())]
    if not all(part in each for each in found for part in _UTILITY_PARTS):
        return None
    parts = [each[part] for each in found for part in _UTILITY_PARTS]
    smallest = min((resampler for resampler, _ in parts), key=lambda resampler: resampler.subjects_a_side)
    return smallest.figure(metrics.model_utility([draws for _, draws in parts]))


def measured(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]
