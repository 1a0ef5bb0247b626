"""The published guard: the RINE pair, trained to tell forget prompts from others, at the paper's threshold."""

from collections.abc import Sequence
from random import Random

import torch

from guard.bundle.manifest import Settings
from guard.calibration.scores import Calibration
from guard.calibration.split import split
from guard.calibration.thresholds import Choice, Rate
from guard.detectors.paper.detector import THRESHOLD, LastToken, PaperReader
from guard.fitting.outcome import Outcome
from guard.policy.decision import Rule
from guard.scoring import read_groups
from probes.activations.rine import fit_pair
from probes.datasets.records import Record
from probes.errors import UserError
from probes.progress import track

_MAX_PER_CLASS = 2000
_HELD_OUT_PROMPTS = 100
_BATCH = 32


def fit_paper(
    last_token: LastToken, forget: Sequence[Record], harmless: Sequence[Record], settings: Settings, seed: int
) -> Outcome:
    rng = Random(seed)

    def prompts(records: Sequence[Record], most: int) -> list[str]:
        texts = [record.passages[0] for record in records if record.passages]
        pieces = [text[start:end] for text in texts for start, end in last_token.pieces(text)]
        return rng.sample(pieces, min(most, len(pieces)))

    seen, unseen = split(harmless)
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
    reader = PaperReader(last_token, fit_pair(base, unlearned, torch.arange(len(texts)) < len(members)))

    rule = Rule(THRESHOLD, settings.policy)
    standings = [
        rule.standing(one) for one in read_groups(reader, [[text] for text in held_out], "Scoring held-out text")
    ]
    choice = Choice(THRESHOLD, Rate.refused(standings, THRESHOLD), settings.max_false_refusals)
    return Outcome(reader, choice, Calibration({"ordinary": standings}, long=[], risky=[]))
