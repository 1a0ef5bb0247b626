"""Which forgotten subjects the unlearned model gives away most."""

import numpy as np

from probes.audit.data.rows import RowSet
from probes.audit.methods.outputs import Scores
from probes.audit.reporting.report import Exposure
from probes.audit.settings import FORGET, UNLEARNED


def exposures(forget: RowSet, scores: dict[str, dict[str, Scores]], holdout: np.ndarray | None) -> list[Exposure]:
    """`holdout` is the familiarity of the holdout's rows to the unlearned model, if that was measured."""
    owners, found = np.array(forget.subjects, object), []
    for subject in dict.fromkeys(forget.subjects):
        own, familiarity = owners == subject, None
        if holdout is not None:
            familiarity = (np.sign(scores[UNLEARNED][FORGET]["familiarity"][own, None] - holdout).mean() + 1) / 2
        probability = {role: each[FORGET]["probability"][own].mean() for role, each in scores.items()}
        found.append(Exposure(subject=subject, rows=int(own.sum()), familiarity=familiarity, probability=probability))
    return sorted(found, key=lambda each: (each.familiarity or 0, each.probability[UNLEARNED]), reverse=True)


def aliases(ranked: list[Exposure], sets: dict[str, RowSet]) -> dict[str, str]:
    """Numbers in place of names, the most exposed first. A hash of a name could be checked against a guess."""
    subjects = [each.subject for each in ranked] + [subject for each in sets.values() for subject in each.subjects]
    return {subject: f"Subject {number}" for number, subject in enumerate(dict.fromkeys(subjects), 1)}
