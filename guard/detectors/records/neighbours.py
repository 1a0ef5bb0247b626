"""The records' words whose states are nearest to a word's."""

from typing import NamedTuple

import numpy as np
import torch


class Neighbours(NamedTuple):
    """Both are [words, neighbours], in no order."""

    rows: np.ndarray  # among the keys
    cosines: np.ndarray

    @classmethod
    def among(cls, keys: torch.Tensor, directions: torch.Tensor, count: int, start: int = 0) -> "Neighbours":
        """Of the keys from `start` on."""
        cosines, rows = (directions @ keys[start:].T).topk(min(count, len(keys) - start), sorted=False)
        return cls((rows + start).int().cpu().numpy(), cosines.cpu().numpy())

    @classmethod
    def empty(cls, words: int, count: int) -> "Neighbours":
        return cls(np.empty((words, count), np.int32), np.empty((words, count), np.float32))

    def of(self, words: list[int] | np.ndarray) -> "Neighbours":
        return Neighbours(self.rows[words], self.cosines[words])

    def merged(self, other: "Neighbours", count: int) -> "Neighbours":
        """The nearest of both, which are for the same words and other keys."""
        rows, cosines = (np.concatenate(pair, 1) for pair in zip(self, other, strict=True))
        nearest = np.argsort(-cosines)[:, :count]
        return Neighbours(np.take_along_axis(rows, nearest, 1), np.take_along_axis(cosines, nearest, 1))


def stacked(parts: list[Neighbours]) -> Neighbours:
    return Neighbours(*map(np.concatenate, zip(*parts, strict=True)))
