"""Training the RINE pair to tell forget prompts from others."""

from collections.abc import Sequence
from random import Random

import torch

from guard.detectors.base import FitInputs
from guard.detectors.paper.last_token import LastToken
from guard.subjects.split import split
from probes.activations.rine import LinearDecoder, fit_pair
from probes.datasets.records import Record
from probes.errors import UserError
from probes.progress import track

_MAX_PER_CLASS = 2000
_HELD_OUT_PROMPTS = 100
_BATCH = 32


def fit_decoders(last_token: LastToken, inputs: FitInputs) -> tuple[Sequence[LinearDecoder], list[str]]:
    """With harmless prompts that they did not see."""
    rng, forget = Random(inputs.seed), [record for subject in inputs.subjects for record in subject.records]

    def prompts(records: Sequence[Record], most: int) -> list[str]:
        texts = [record.passages[0] for record in records if record.passages]
        pieces = [text[start:end] for text in texts for start, end in last_token.pieces(text)]
        return rng.sample(pieces, min(most, len(pieces)))

    seen, unseen = split(inputs.retain or inputs.background)
    members = prompts(forget, _MAX_PER_CLASS)
    others, held_out = prompts(seen.records, len(members)), prompts(unseen.records, _HELD_OUT_PROMPTS)
    if not members:
        raise UserError("--preset paper learns from the records' text, and these hold only names. Add --corpus.")
    if not others or not held_out:
        raise UserError("--preset paper needs more retained records: some to train on and some to hold out.")
    texts = members + others
    batches = [texts[at : at + _BATCH] for at in range(0, len(texts), _BATCH)]
    states = [last_token.read(batch) for batch in track(batches, "Reading both whole models")]
    base, unlearned = (torch.cat(stream) for stream in zip(*states, strict=True))
    return fit_pair(base, unlearned, torch.arange(len(texts)) < len(members)), held_out
