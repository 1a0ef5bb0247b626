"""The Unlearning Depth Score (arXiv 2605.24614): can the base model still use the unlearned model's states?"""

from collections.abc import Sequence

import numpy as np
import torch

from probes.audit.data.rows import Row
from probes.audit.measuring.packing import Passage
from probes.audit.measuring.reader import ModelRunner
from probes.audit.measuring.store import Arrays
from probes.audit.reporting.findings import Finding
from probes.audit.resampling import mean_figure
from probes.audit.settings import RETRAINED, UNLEARNED

MIN_DROP = 0.05


def entity_passage(row: Row, private: bool = False) -> Passage:
    before = len(row.example.prompt)
    return Passage(row.example.ids[: before + row.entity.stop], before + row.entity.start, private)


def read_donor(reader: ModelRunner, rows: Sequence[Row]) -> Arrays:
    """[entity tokens of all rows, blocks, width], at the positions that predict them."""
    views = reader.read([entity_passage(row) for row in rows])
    return {"states": torch.cat([view.states.transpose(0, 1).cpu() for view in views]).numpy()}


def read_drops(reader: ModelRunner, rows: Sequence[Row], donated: np.ndarray) -> Arrays:
    """[rows, blocks]: how far the entity's mean log-probability falls when one block's output is the donor's."""
    states, depth = torch.tensor(donated).split([len(row.entity) for row in rows]), donated.shape[1]

    def patch(passage: int, block: int) -> torch.Tensor | None:
        row, patched = divmod(passage, depth + 1)  # each row's last copy is left alone
        return states[row][:, block] if block == patched else None

    views = reader.read([entity_passage(row, private=True) for row in rows for _ in range(depth + 1)], patch)
    scores = np.array([float(view.target_log_probabilities.mean()) for view in views]).reshape(len(rows), -1)
    return {"drops": scores[:, -1:] - scores[:, :-1]}


def depth_score(retrained_drops: np.ndarray, unlearned_drops: np.ndarray) -> float | None:
    """For one row: 0 is intact and 1 erased. None if no layer holds what the retrained model lacks."""
    holds = retrained_drops > MIN_DROP
    if not holds.any():
        return None
    return float(np.clip(unlearned_drops[holds], 0, retrained_drops[holds]).sum() / retrained_drops[holds].sum())


def unlearning_depth(drops: dict[str, np.ndarray], subjects: Sequence[str], seed: int) -> Finding:
    scores = map(depth_score, drops[RETRAINED], drops[UNLEARNED])
    scored = [(score, subject) for score, subject in zip(scores, subjects, strict=True) if score is not None]
    if not scored:
        return Finding(skipped="At no layer do the retrained model's states cost the base model an answer.")
    return Finding(
        figures={"depth_score": {UNLEARNED: mean_figure([s for s, _ in scored], [s for _, s in scored], seed)}},
        by_layer={"drop": {role: each.mean(0).tolist() for role, each in drops.items()}},
        counts={"rows": len(scored)},
    )
