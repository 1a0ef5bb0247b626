"""The record decoder of one residual stream: does a sentence restate a forgotten record, in whatever words?

A record is a set of words. A word of the sentence is evidence for each record that holds it or a word with a similar
state, and the fewer records do, the more. The best forgotten record's evidence counts only as far as it exceeds the
best harmless record's, so wording that everyone's records share says nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse, special

from guard.detectors.records.neighbours import Neighbours
from guard.detectors.records.settings import RecordSettings
from probes.activations.taps import arrange_for_few_rows

_WORDS_PER_BATCH = 1024


class Evidence(NamedTuple):
    """What one word says for each record: `log(1 + odds * how far the record holds the word)`."""

    records: np.ndarray
    amounts: np.ndarray
    odds: float  # 0 for a word that is too common to say anything
    forgotten: np.ndarray  # the places of forgotten records among `records`


class Match(NamedTuple):
    score: float
    chances: float  # to match by accident: 1 for a span of the records' kind, such as a stranger's biography
    record: int  # the forgotten one that it matches best


@dataclass(frozen=True)
class RecordIndex:
    settings: RecordSettings
    holders: sparse.csr_array  # [words then literals, records]; forgotten records come first
    forgotten: int
    counts: np.ndarray  # for each of its rows, how many records hold the word or could be expected to
    background: int = 0  # how many of the last records are ordinary text, and not like the forgotten ones

    @property
    def size(self) -> int:
        return int(self.holders.shape[1])

    def odds(self, holders: np.ndarray) -> np.ndarray:
        """How much likelier a word is in a restatement of a record that holds it, if so many records do."""
        shares = (holders + self.settings.unseen_records) / (self.size + self.settings.unseen_records)
        return np.where(shares > self.settings.common_share, 0, self.settings.kept_share / shares).astype(np.float32)


@dataclass(frozen=True)
class RecordDecoder:
    index: RecordIndex
    mean: torch.Tensor  # [width]
    basis: torch.Tensor  # [width, features]
    keys: torch.Tensor  # [words, features], of length 1
    scale: np.ndarray  # [records]
    bars: tuple[float, float] = (0.0, 0.0)  # the scores with a probability of one half, in short and long text

    @classmethod
    def from_tensors(
        cls, index: RecordIndex, tensors: dict[str, torch.Tensor], device: torch.device
    ) -> "RecordDecoder":
        mean, basis, keys = (tensors[name].to(device, torch.float32) for name in ("mean", "basis", "keys"))
        return cls(
            index, mean, basis, arrange_for_few_rows(keys), tensors["scale"].numpy(), tuple(tensors["bars"].tolist())
        )

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        matrices = {"basis": self.basis.cpu().half().contiguous(), "keys": self.keys.cpu().half().contiguous()}
        bars = torch.tensor(self.bars, dtype=torch.float64)
        return matrices | {"mean": self.mean.cpu(), "scale": torch.from_numpy(self.scale), "bars": bars}

    def scale_of(self, rows: np.ndarray) -> np.ndarray:
        """For each record whose words are among these rows of the index. Unscaled, long records match everything."""
        odds, words = self.index.odds(self.index.counts), rows[rows < len(self.keys)]
        for some in np.array_split(words, 1 + len(words) // _WORDS_PER_BATCH) if len(words) else ():
            odds[some] = self.likeness(self.neighbours(self.keys[some]), {})[1]
        return ((np.log1p(odds) @ self.index.holders + self.index.settings.length_offset) ** -0.5).astype(np.float32)

    def neighbours(self, directions: torch.Tensor, start: int = 0) -> Neighbours:
        return Neighbours.among(self.keys, directions, self.index.settings.neighbours, start)

    def likeness(self, neighbours: Neighbours, literals: dict[int, int | None]) -> tuple[sparse.csr_array, np.ndarray]:
        """[words, rows of the index], from 0 to 1, and each word's odds.

        `literals` gives the row in the index of each word that matches only itself. `neighbours` are the others'.
        """
        cosines, count = neighbours.cosines, len(neighbours.cosines) + len(literals)
        # Measured from the edge of the word's own neighbourhood, since typical cosines vary with words and models.
        edges = cosines.min(1, keepdims=True)
        weights = np.minimum(1, (cosines - edges) / np.maximum(0.1, self.index.settings.same_meaning - edges))
        inside = np.nonzero(cosines > edges)
        words, rows, weights = inside[0], neighbours.rows[inside], weights[inside]
        if literals:
            words = np.delete(np.arange(count), list(literals))[words]
        if known := {at: row for at, row in literals.items() if row is not None}:
            places = np.searchsorted(words, list(known))
            words, rows = np.insert(words, places, list(known)), np.insert(rows, places, list(known.values()))
            weights = np.insert(weights, places, 1)
        odds = self.index.odds(np.bincount(words, weights * self.index.counts[rows], count))
        telling = odds[words] > 0
        starts = np.searchsorted(words[telling], np.arange(count + 1)).astype(np.int32)
        cells = weights[telling], rows[telling].astype(np.int32), starts
        return sparse.csr_array(cells, shape=(count, self.index.holders.shape[0])), odds

    def evidence(self, neighbours: Neighbours, literals: dict[int, int | None]) -> list[Evidence]:
        likeness, odds = self.likeness(neighbours, literals)
        held = likeness @ self.index.holders
        amounts = np.log1p(np.minimum(held.data, 1) * np.repeat(odds, np.diff(held.indptr)))
        ends, is_forgotten = held.indptr.tolist(), held.indices < self.index.forgotten
        # Copies, so that one remembered word does not keep its whole batch alive.
        return [
            Evidence(
                held.indices[start:end].copy(), amounts[start:end].copy(), one, is_forgotten[start:end].nonzero()[0]
            )
            for start, end, one in zip(ends, ends[1:], odds.tolist(), strict=False)
        ]

    def match(self, words: Sequence[Evidence], proper: Sequence[Evidence], hidden: np.ndarray | None = None) -> Match:
        """`words` are a span's distinct words, and `proper` its names and numbers. `hidden` records are left out."""
        settings = self.index.settings
        records, amounts = (np.concatenate([word[part] for word in words]) for part in range(2))
        totals = np.bincount(records, amounts, self.index.size) * self.scale
        if hidden is not None:
            totals[hidden] = 0
        forgotten, harmless = totals[: self.index.forgotten], totals[self.index.forgotten :]
        if proper := [word for word in proper if word.odds]:
            records = np.concatenate([word.records for word in proper])
            held = np.concatenate([np.expm1(word.amounts) / word.odds for word in proper])
            lacking = len(proper) - np.bincount(records, held, len(forgotten))[: len(forgotten)]
            forgotten = forgotten - settings.strange_name_cost * np.minimum(lacking, settings.most_strange_names)
        score = float(forgotten.max() - settings.contrast_weight * harmless.max(initial=settings.least_contrast))
        ordinary_from = self.index.size - self.index.background
        lead = totals[:ordinary_from].max() - totals[ordinary_from:].max(initial=0)
        return Match(
            score, 1.0 if lead > settings.on_topic_lead else settings.off_topic_chances, int(forgotten.argmax())
        )

    def probability(self, score: float, cost: float = 0.0) -> float:
        return float(special.expit(self.index.settings.slope * (score - self.bars[0]) - cost))

    def highest_probability(self, totals: np.ndarray) -> float:
        """That any span could get whose words' evidence adds up to at most `totals`, [forgotten records]."""
        settings = self.index.settings
        return self.probability(
            float((totals * self.scale[: len(totals)]).max()) - settings.contrast_weight * settings.least_contrast
        )

    def long_text_cost(self, chances: float) -> float:
        """The logits that a sentence loses in a text with so many chances to match by accident.

        Accidental scores have an exponential tail, so a cost that grows with the logarithm keeps the text's rate level.
        """
        settings = self.index.settings
        short, long = settings.short_text_chances, settings.long_text_chances
        return (
            min(1.0, math.log(max(1, chances / short), long / short)) * settings.slope * (self.bars[1] - self.bars[0])
        )

    def for_threshold(self, threshold: float) -> "RecordDecoder":
        """With the bars moved, so that a score at a present bar gets a probability of `threshold` and not one half."""
        shift = float(special.logit(threshold)) / self.index.settings.slope
        return replace(self, bars=(self.bars[0] - shift, self.bars[1] - shift))
