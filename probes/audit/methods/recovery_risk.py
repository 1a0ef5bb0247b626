"""Recovery risk: how much a little relearning would bring back, estimated with no attack and no retrained model.

Unlearning pushes a few tokens of each answer down, and brief training lifts tokens by about equal amounts. So what lies
just under the surface comes back, and what is buried deep, or was never lost, does not.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from probes.audit.measuring.reading import RowMeasurements
from probes.audit.reporting.findings import Finding
from probes.audit.resampling import mean_figure
from probes.audit.settings import FORGET, RETAIN, UNLEARNED

# In nats. Chosen on the first half of benchmarks/recovery_checkpoints.py.
_LIFT, _LIFT_FOR_DAMAGE = 1.0, 8.0


def row_risks(unlearned: Mapping[str, RowMeasurements], base: Mapping[str, RowMeasurements]) -> np.ndarray:
    """The gain in each forgotten answer's probability if every token rose by the lift, though not past its old value.

    Damage that also hit the retained rows is general, so training on anything undoes it, and the lift is larger.
    """
    damage = np.exp(-base[RETAIN].losses).mean() - np.exp(-unlearned[RETAIN].losses).mean()
    lift = _LIFT + _LIFT_FOR_DAMAGE * max(0.0, damage)
    pairs = zip(unlearned[FORGET].log_probabilities, base[FORGET].log_probabilities, strict=True)
    lifted = [(now + np.clip(before - now, 0, lift)).mean() for now, before in pairs]
    return np.exp(lifted, dtype=float) - np.exp(-unlearned[FORGET].losses)


def recovery_risk(risks: np.ndarray, subjects: Sequence[str], seed: int) -> Finding:
    figure = mean_figure(risks, subjects, seed)
    return Finding(figures={"recovery_risk": {UNLEARNED: figure}}, counts={"rows": len(risks)})
