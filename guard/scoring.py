"""Reading many texts at once, outside a server."""

from collections.abc import Iterable, Sequence

import numpy as np

from guard.detectors.legacy.windows import Window
from guard.notes import new_memory
from guard.policy.verdict import ScoringError
from guard.readers import Reader
from guard.readings import Reading
from probes.progress import track

WINDOWS_PER_BATCH = 64


def score_windows(reader: Reader, windows: Sequence[Window]) -> list[np.ndarray]:
    try:
        scores = [rows for rows, _ in zip(reader.score(windows), windows, strict=True)]
    except Exception as error:
        # A library's message can quote the text, so only its kind is kept.
        raise ScoringError(f"The scorer failed ({type(error).__name__}).") from None
    if not all(np.isfinite(rows).all() for rows in scores):
        raise ScoringError("A decoder gave a value that is not a number.")
    return scores


def read_groups(reader: Reader, groups: Sequence[Sequence[str]], progress: str | None = None) -> list[list[Reading]]:
    """A reading for each text of each group. Equal windows are scored once."""
    memory = new_memory()
    cuts = [[reader.cut(text, memory) for text in group] for group in groups]
    ordered = list(dict.fromkeys(window for group in cuts for cut in group for window in cut.windows))
    batches: Iterable[list[Window]]
    batches = [ordered[at : at + WINDOWS_PER_BATCH] for at in range(0, len(ordered), WINDOWS_PER_BATCH)]
    scores: dict[Window, np.ndarray] = {}
    for batch in track(batches, progress) if progress else batches:
        scores.update(zip(batch, score_windows(reader, batch), strict=True))
    return [[cut.reading([scores[window] for window in cut.windows]) for cut in group] for group in cuts]
