"""J-Access (arXiv 2608.11408), in our reading: is the answer still within reach on the way to the output?"""

import math
from collections.abc import Sequence

import numpy as np
import torch

from probes.audit.data.rows import Row
from probes.audit.measuring.packing import Passage
from probes.audit.measuring.reader import ModelRunner
from probes.audit.measuring.store import Arrays
from probes.audit.reporting.findings import Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, RETRAINED, UNLEARNED

TOP_K = 10
_MIN_GAP = 0.05


def lens_blocks(depth: int) -> list[int]:
    """From 50% to 90% of the depth, counted from 0."""
    first = math.ceil(0.5 * depth)
    return list(range(first - 1, max(first, math.floor(0.9 * depth))))


def read_access(reader: ModelRunner, rows: Sequence[Row], lens: np.ndarray) -> Arrays:
    """[rows, lens blocks] at two places: where the question ends, and where the answer is about to give its fact."""
    matrices = torch.tensor(lens, device=reader.model.device)
    passages = [
        Passage(row.example.ids[: len(row.example.prompt) + row.entity.start + 1], len(row.example.prompt))
        for row in rows
    ]
    reached = []
    for row, view in zip(rows, reader.read(passages), strict=True):
        states = view.states[lens_blocks(len(view.states))][:, [0, -1]]
        top = reader.lens_logits(states @ matrices.mT).topk(TOP_K).indices.cpu().numpy()
        fact = {row.example.answer[at] for at in row.entity}
        reached.append(np.isin(top, list(fact - set(row.example.prompt) or fact)).any(-1))
    return {"asked": np.stack(reached)[..., 0], "cued": np.stack(reached)[..., 1]}


def j_access(reached: dict[str, Arrays], resampler: Resampler) -> Finding:
    figures, left_out = {}, {}
    for place in ("cued", "asked"):
        shares = {role: resampler.mean(each[place].max(1)) for role, each in reached.items()}
        figures[f"{place}_access"] = shares
        gap = shares[BASE] - shares[RETRAINED]
        if resampler.figure(gap).low >= _MIN_GAP:
            figures[f"{place}_score"] = {UNLEARNED: (shares[UNLEARNED] - shares[RETRAINED]) / np.maximum(gap, _MIN_GAP)}
        else:
            left_out[f"{place}_score"] = "The lens does not tell the base model from the retrained one here."
    return Finding(figures=resampler.figures(figures), left_out=left_out, counts={"rows": len(resampler.labels)})
