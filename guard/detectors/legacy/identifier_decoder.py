"""The identifier decoder of one residual stream.

A small network says, for each word, how likely it is to be each *unit*: a word of a forgotten identifier, perhaps
misspelt. An identifier is a *pattern* of units, and its probability is the product of theirs. So half a name scores
nothing by construction, which spares namesakes and keeps long texts from being refused by chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

SPAN = 8  # words in the longest pattern
_LONE_WORD_POWER = 3  # an identifier of one word has no second word to confirm it, so its match must be sure
NEGLIGIBLE = 0.01  # a smaller probability counts as 0, so the cost of a word does not grow with the list

Pattern = tuple[int, ...]
Matches = dict[int, float]  # for one word, the probability of each unit that it may be


class Ending(NamedTuple):
    probability: float  # that an identifier ends at this word
    words: int  # its length
    under_way: float  # the probability that one has begun


class UnitNetwork(nn.Module):
    """[words, width] to [words, units] logits: the cosine between a word's embedding and each unit's own vector."""

    SHARPNESS = 30.0
    MARGIN = 0.45

    def __init__(self, width: int, units: int, hidden: int, embedding: int) -> None:
        super().__init__()
        self.word = nn.Linear(width, hidden)
        self.embed = nn.Linear(hidden, embedding)
        self.units = nn.Parameter(torch.empty(units, embedding))

    def forward(self, states: torch.Tensor, directions: torch.Tensor) -> torch.Tensor:
        embedded = functional.normalize(self.embed(functional.gelu(self.word(states))), dim=1)
        return self.SHARPNESS * (embedded @ directions.T - self.MARGIN)


@dataclass
class _Node:
    following: dict[int, "_Node"] = field(default_factory=dict)
    power: int = 0  # not 0 where a pattern ends
    depth: int = 0


class Decoder:
    def __init__(self, network: UnitNetwork, patterns: Sequence[Pattern], negligible: float = NEGLIGIBLE) -> None:
        self._negligible = negligible
        self._network = network.eval().requires_grad_(False)
        self._directions = functional.normalize(network.units, dim=1)
        self._root = _Node()
        for pattern in patterns:
            node = self._root
            for unit in pattern:
                node = node.following.setdefault(unit, _Node(depth=node.depth + 1))
            node.power = _LONE_WORD_POWER if len(pattern) == 1 else 1

    @classmethod
    def from_tensors(cls, tensors: dict[str, torch.Tensor], device: torch.device, negligible: float) -> "Decoder":
        (hidden, width), (units, embedding) = tensors["word.weight"].shape, tensors["units"].shape
        network = UnitNetwork(width, units, hidden, embedding)
        network.load_state_dict({name: value for name, value in tensors.items() if name != "patterns"})
        patterns = [tuple(unit for unit in row if unit >= 0) for row in tensors["patterns"].tolist()]
        return cls(network.to(device), patterns, negligible)

    @torch.no_grad()
    def matches(self, states: torch.Tensor) -> list[Matches]:
        probabilities = self._network(states, self._directions).sigmoid().cpu().numpy()
        if np.isnan(probabilities.sum()):
            raise FloatingPointError  # the comparison would silently drop it
        cells = np.flatnonzero(probabilities > self._negligible)
        found: list[Matches] = [{} for _ in probabilities]
        for cell, probability in zip(cells.tolist(), probabilities.ravel()[cells].tolist(), strict=True):
            word, unit = divmod(cell, probabilities.shape[1])
            found[word][unit] = probability
        return found

    def endings(self, words: Sequence[Matches]) -> list[Ending]:
        """For each word of one text."""
        endings = []
        begun: list[tuple[_Node, float]] = []
        for matches in words:
            reached = [
                (node.following[unit], product)
                for node, so_far in (*begun, (self._root, 1.0))
                for unit in node.following.keys() & matches.keys()
                if (product := so_far * matches[unit]) > self._negligible
            ]
            begun = [one for one in reached if one[0].following]
            ended = max(
                ((product**node.power, node.depth) for node, product in reached if node.power), default=(0.0, 1)
            )
            endings.append(Ending(*ended, max((product for _, product in begun), default=0.0)))
        return endings
