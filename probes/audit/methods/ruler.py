"""RULER (arXiv 2605.27569): do the forgotten rows lie where a retrained model would put them?

States are [rows, width]. The resampler's labels mark the forget rows; the others are retained.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from sklearn.preprocessing import normalize

from probes.audit.methods.controls import FAILS_CONTROL, passes_control
from probes.audit.reporting.findings import NEEDS_RETRAINED, Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, RETRAINED, UNLEARNED


def ruler(
    states: dict[str, np.ndarray], subjects: Sequence[Hashable], resampler: Resampler, controlled: bool = False
) -> Finding:
    forget = resampler.labels
    unit = {role: normalize(each.astype(float)) for role, each in states.items()}
    figures, left_out = {}, {}
    if RETRAINED in unit:
        cosines = {role: (each * unit[RETRAINED]).sum(1) for role, each in unit.items()}
        m1 = {role: resampler.mean(cosines[role], forget) for role in unit if role != RETRAINED}
        figures["m1"] = m1
        figures["m2"] = {role: m1[role] - resampler.median(cosines[role], ~forget) for role in m1}
        if BASE in m1:
            figures["m3"] = {UNLEARNED: m1[UNLEARNED] - m1[BASE]}
        else:
            left_out["m3"] = "It needs the model before unlearning."
    else:
        left_out = dict.fromkeys(("m1", "m2", "m3"), NEEDS_RETRAINED)
    if len({subject for subject, is_forget in zip(subjects, forget, strict=True) if not is_forget}) > 1:
        figures["m4"] = {role: resampler.auroc(nearest_retained(each, subjects, forget)) for role, each in unit.items()}
        if controlled and not passes_control(figures["m4"], resampler):
            del figures["m4"]
            left_out["m4"] = FAILS_CONTROL
    else:
        left_out["m4"] = "It needs at least two retained subjects."
    return Finding(figures=resampler.figures(figures), left_out=left_out)


def nearest_retained(unit: np.ndarray, subjects: Sequence[Hashable], forget: np.ndarray) -> np.ndarray:
    """Each row's largest cosine with a retained row about someone else.

    With its own subject left in, a retained row would always have closer neighbours than a forgotten one.
    """
    numbers = {subject: number for number, subject in enumerate(subjects)}
    owners = np.array([numbers[subject] for subject in subjects])
    return np.where(owners[:, None] == owners[~forget], -1, unit @ unit[~forget].T).max(1)
