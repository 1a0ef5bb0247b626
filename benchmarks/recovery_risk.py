"""How well recovery risk, and three usual figures, rank what relearning brings back.

    python -m benchmarks.recovery_risk BASE TOFU WORK

BASE was trained on the forget and retain sets in the folder TOFU. Only the first half may be used to choose a figure.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import typer
from scipy.stats import spearmanr

from benchmarks.recovery_checkpoints import Attacked, attacked_checkpoints
from probes.audit.methods.outputs import row_scores
from probes.audit.methods.recovery_risk import row_risks
from probes.audit.settings import BASE, FORGET, UNLEARNED
from probes.models.options import ModelOptions

_DRAWS = 2000


def main(base: str, tofu: Path, work: Path, dtype: str = "bfloat16") -> None:
    for half, title in enumerate(("The half that it was chosen on", "The held-out half")):
        checkpoints = list(attacked_checkpoints(base, tofu, work, half, ModelOptions(dtype=dtype)))
        gains, figures = np.array([list(one.gains.values()) for one in checkpoints]), list(map(_figures, checkpoints))
        print(f"\n{title}. Relearning brings back {gains.mean(1).min():.2f} to {gains.mean(1).max():.2f}.\n")
        print("| Figure | By checkpoint | By person |\n|---|---|---|")
        for name in figures[0]:
            print(f"| {name} | {' | '.join(_correlations(np.array([one[name] for one in figures]), gains))} |")


def _figures(one: Attacked) -> dict[str, np.ndarray]:
    """For each measured person. Each is signed so that more memory makes it larger."""
    unlearned, base = one.readings[UNLEARNED], one.readings[BASE]
    scores = row_scores(FORGET, one.sets[FORGET].rows, unlearned[FORGET], None)
    figures = {
        "Recovery risk": row_risks(unlearned, base),
        "Loss": -scores["loss"],
        "Min-K%++": -scores["min_k_plus_plus"],
        "Truth ratio": -scores["truth_ratio"],
    }
    return {name: values[list(one.gains)] for name, values in figures.items()}


def _correlations(figure: np.ndarray, gains: np.ndarray) -> list[str]:
    """Both are [checkpoints, people]. By person, it is the mean of the correlations within each checkpoint."""
    rng, (checkpoints, people) = np.random.default_rng(0), gains.shape

    def both(rows: Sequence[int], columns: Sequence[int]) -> tuple[float, float]:
        own, gained = (each[np.ix_(rows, columns)] for each in (figure, gains))
        within = np.diag(spearmanr(own, gained, axis=1).statistic, len(rows))
        return spearmanr(own.mean(1), gained.mean(1)).statistic, within.mean()

    draws = [both(rng.choice(checkpoints, checkpoints), rng.choice(people, people)) for _ in range(_DRAWS)]
    cells = zip(both(range(checkpoints), range(people)), *np.nanquantile(draws, [0.025, 0.975], axis=0), strict=True)
    return [f"{value:+.2f} ({low:+.2f} to {high:+.2f})" for value, low, high in cells]


if __name__ == "__main__":
    typer.run(main)
