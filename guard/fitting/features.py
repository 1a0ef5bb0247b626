"""Tapping the training passages once, into whitened word states."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from probes.progress import track
from probes.streams import Streams

MAX_FEATURES = 640  # wider streams are cut to their principal components, which bounds memory for any model
_PASSAGES_PER_BATCH = 96
_WHITENING_WORDS = 12_000


@dataclass(frozen=True)
class Features:
    """One stream's whitened word states: `values = (states - mean) @ basis`."""

    values: torch.Tensor  # [words, features], 16-bit
    mean: torch.Tensor
    basis: torch.Tensor


def tap_passages(passages: Sequence[Sequence[str]], streams: Streams) -> list[Features]:
    starts = torch.tensor([0, *map(len, passages)]).cumsum(0).tolist()
    lengths = [sum(len(streams.tokens(word)) for word in passage) for passage in passages]
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    # An even sample comes first, since the whitening must be known before any state is stored.
    sample = order[:: max(1, starts[-1] // _WHITENING_WORDS)]
    rest = sorted(set(order) - set(sample), key=lengths.__getitem__)
    batches = [rest[at : at + _PASSAGES_PER_BATCH] for at in range(0, len(rest), _PASSAGES_PER_BATCH)]
    features: list[Features] = []
    for batch in track([sample, *batches], "Reading the residual streams"):
        states = streams.read([passages[index] for index in batch])
        features = features or [_empty_features(stream, starts[-1]) for stream in states]
        rows = torch.cat([torch.arange(starts[index], starts[index + 1]) for index in batch])
        for stream, feature in zip(states, features, strict=True):
            feature.values[rows] = ((stream - feature.mean) @ feature.basis).half()
    return features


def _empty_features(sample: torch.Tensor, size: int) -> Features:
    variances, directions = torch.linalg.eigh(torch.cov(sample.T.double()))
    variances, directions = variances[-MAX_FEATURES:].clamp(min=0), directions[:, -MAX_FEATURES:]
    # The floor keeps directions that hold only rounding noise from being blown up.
    basis = (directions / (variances + 0.1 * variances.median() + 1e-12).sqrt()).float()
    values = torch.empty(size, basis.shape[1], dtype=torch.float16, device=sample.device)
    return Features(values, sample.mean(0), basis)
