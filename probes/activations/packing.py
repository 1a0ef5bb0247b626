"""Many short token sequences in one call: they share a row and its opening, and a mask keeps them apart."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from probes.activations.taps import Tap
from probes.models.batching import BATCH_TOKENS

_ROW_TOKENS = 64  # attention over a row is quadratic, and nearly all of it is masked
_OPENING, _PADDING = -1, -2

Tokens = Sequence[int]


class PackedTap:
    def __init__(self, taps: Sequence[Tap], opening: Tokens) -> None:
        self._taps, self._opening = taps, list(opening)

    def states(self, sequences: Sequence[Tokens]) -> list[torch.Tensor]:
        """For each tap, [tokens, width]: each sequence's states as if it alone followed the opening."""
        return self._packed(sequences) if self.obeys_masks else self._one_row_each(sequences)

    @cached_property
    def obeys_masks(self) -> bool:
        """Recurrent and convolutional blocks do not, and would let one word colour the next."""
        try:
            first, second = (self._packed([before, [8, 9]])[0][-2:] for before in ([3, 4, 5], [6, 7, 3]))
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        alone = self._one_row_each([[8, 9]])[0]
        return bool(torch.allclose(first, second, atol=1e-5) and (first - alone).norm() <= 0.05 * alone.norm())

    def _one_row_each(self, sequences: Sequence[Tokens]) -> list[torch.Tensor]:
        rows, skip = [[*self._opening, *tokens] for tokens in sequences], len(self._opening)
        return [torch.cat([states[skip:] for states in tap.states(rows)]) for tap in self._taps]

    def _packed(self, sequences: Sequence[Tokens]) -> list[torch.Tensor]:
        rows, per_call = list(_rows(sequences)), BATCH_TOKENS // _ROW_TOKENS
        calls = [self._call(rows[at : at + per_call]) for at in range(0, len(rows), per_call)]
        return [torch.cat(states) for states in zip(*calls, strict=True)]

    def _call(self, rows: Sequence[Sequence[Tokens]]) -> list[torch.Tensor]:
        skip = len(self._opening)
        length = skip + max(sum(map(len, row)) for row in rows)
        table = np.zeros((3, len(rows), length), np.int64)
        table[2] = _PADDING
        for number, row in enumerate(rows):
            cells = [(token, at, _OPENING) for at, token in enumerate(self._opening)]
            cells += [(token, skip + at, one) for one, tokens in enumerate(row) for at, token in enumerate(tokens)]
            table[:, number, : len(cells)] = np.transpose(cells)
        ids, positions, owners = table
        visible = ((owners[:, :, None] == owners[:, None]) | (owners[:, None] == _OPENING)) & np.tri(length, dtype=bool)
        inputs, wanted = [torch.from_numpy(one) for one in (ids, positions, visible)], torch.from_numpy(owners >= 0)
        return [tap.masked_states(*inputs)[wanted] for tap in self._taps]


def _rows(sequences: Sequence[Tokens]) -> Iterator[list[Tokens]]:
    """Rows of about equal length, so that little is padding."""
    total = sum(map(len, sequences))
    share = total / -(-total // _ROW_TOKENS)
    row: list[Tokens] = []
    filled, full_at = 0, share
    for tokens in sequences:
        row.append(tokens)
        if (filled := filled + len(tokens)) >= full_at - 0.5:
            yield row
            row, full_at = [], max(full_at + share, filled + 1)
    if row:
        yield row
