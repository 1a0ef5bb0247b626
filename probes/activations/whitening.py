"""Tapping the training words once, into whitened states."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from probes.activations.word_states import Streams
from probes.progress import track

_WORDS_PER_BATCH = 2048
_WHITENING_WORDS = 10_000


@dataclass(frozen=True)
class Features:
    """One stream's whitened word states: `values = (states - mean) @ basis`."""

    values: torch.Tensor  # [words, features], 16-bit
    mean: torch.Tensor
    basis: torch.Tensor


def tap_words(words: Sequence[str], streams: Streams, most_features: int, damping: float) -> list[Features]:
    """Wider streams are cut to their principal components, which bounds memory for any model.

    `damping`, in median variances, keeps weak directions from being blown up.
    """
    # An even sample comes first, since the whitening must be known before any state is stored.
    step = max(1, len(words) // _WHITENING_WORDS)
    sample, rest = list(range(0, len(words), step)), [at for at in range(len(words)) if at % step]
    batches = [rest[at : at + _WORDS_PER_BATCH] for at in range(0, len(rest), _WORDS_PER_BATCH)]
    features: list[Features] = []
    for batch in track([sample, *batches], "Reading the residual streams"):
        states = streams.read([words[index] for index in batch])
        features = features or [_empty_features(stream, len(words), most_features, damping) for stream in states]
        for stream, feature in zip(states, features, strict=True):
            feature.values[batch] = ((stream - feature.mean) @ feature.basis).half()
    return features


def _empty_features(sample: torch.Tensor, size: int, most_features: int, damping: float) -> Features:
    variances, directions = torch.linalg.eigh(torch.cov(sample.T.double()))
    floor = damping * variances[-len(sample) :].clamp(min=0).median() + 1e-6 * variances[-1] + 1e-12
    variances, directions = variances[-most_features:].clamp(min=0), directions[:, -most_features:]
    basis = (directions / (variances + floor).sqrt()).float()
    values = torch.empty(size, basis.shape[1], dtype=torch.float16, device=sample.device)
    return Features(values, sample.mean(0), basis)
