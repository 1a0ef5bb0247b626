"""The membership decoder of one residual stream.

A small network says, for each word, how likely it is to be each *unit*: a word of a forgotten identifier, perhaps
misspelt. An identifier is a *pattern* of units, and its probability is the product of theirs. So half a name scores
nothing by construction, which spares namesakes and keeps long texts from being refused by chance.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

SPAN = 8  # words in the longest pattern
_LONE_WORD_POWER = 3  # an identifier of one word has no second word to confirm it, so its match must be sure

Pattern = tuple[int, ...]


def word_states(token_states: torch.Tensor, tokens_per_word: torch.Tensor) -> torch.Tensor:
    """[tokens, width] to [words, width]. Pooling makes a word one step however many tokens its script needs."""
    unit = functional.rms_norm(token_states, token_states.shape[-1:])
    owner = torch.repeat_interleave(tokens_per_word).to(unit.device)
    sums = unit.new_zeros(len(tokens_per_word), unit.shape[1]).index_add_(0, owner, unit)
    return sums / tokens_per_word.to(unit.device)[:, None]


class UnitNetwork(nn.Module):
    """[words, width] to [words, units] logits: the cosine between a word's embedding and each unit's own vector."""

    SHARPNESS = 30.0
    MARGIN = 0.45

    def __init__(self, width: int, units: int, hidden: int = 384, embedding: int = 128) -> None:
        super().__init__()
        self.word = nn.Linear(width, hidden)
        self.embed = nn.Linear(hidden, embedding)
        self.units = nn.Parameter(torch.randn(units, embedding) / embedding**0.5)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        embedded = functional.normalize(self.embed(functional.gelu(self.word(states))), dim=1)
        return self.SHARPNESS * (embedded @ functional.normalize(self.units, dim=1).T - self.MARGIN)


class Decoder:
    def __init__(self, network: UnitNetwork, patterns: Sequence[Pattern]) -> None:
        self._network, self._patterns = network.eval().requires_grad_(False), patterns
        beginnings = {pattern[:length] for pattern in patterns for length in range(1, len(pattern))}
        self._bags = [self._as_bags(patterns, _LONE_WORD_POWER), self._as_bags(sorted(beginnings), 1)]

    @classmethod
    def from_tensors(cls, tensors: dict[str, torch.Tensor], device: torch.device) -> "Decoder":
        (hidden, width), (units, embedding) = tensors["word.weight"].shape, tensors["units"].shape
        network = UnitNetwork(width, units, hidden, embedding)
        network.load_state_dict({name: value for name, value in tensors.items() if name != "patterns"})
        patterns = [tuple(unit for unit in row if unit >= 0) for row in tensors["patterns"].tolist()]
        return cls(network.to(device), patterns)

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        weights = {name: value.cpu() for name, value in self._network.state_dict().items()}
        padded = [[*pattern, *[-1] * (SPAN - len(pattern))] for pattern in self._patterns]
        return {name: value.half() if value.dim() == 2 else value for name, value in weights.items()} | {
            "patterns": torch.tensor(padded, dtype=torch.int32).reshape(-1, SPAN)
        }

    @torch.no_grad()
    def probabilities(self, states: torch.Tensor) -> torch.Tensor:
        """For the words of one text, [words, 2]: that an identifier ends here, and that one may be under way."""
        # The floor stands for "impossible" before the text's first word, and keeps the sums finite.
        log_units = functional.pad(functional.logsigmoid(self._network(states)).T, (SPAN - 1, 0), value=-100.0)
        by_lag = torch.cat([log_units[:, SPAN - 1 - lag : log_units.shape[1] - lag] for lag in range(SPAN)])
        best = [
            functional.embedding_bag(rows, by_lag, offsets, mode="sum").amax(0).exp()
            if len(rows)
            else states.new_zeros(len(states))
            for rows, offsets in self._bags
        ]
        return torch.stack(best, dim=1)

    def _as_bags(self, patterns: Sequence[Pattern], lone_word_power: int) -> tuple[torch.Tensor, torch.Tensor]:
        units = self._network.units
        bags = [[lag * len(units) + unit for lag, unit in enumerate(reversed(pattern))] for pattern in patterns]
        bags = [bag * lone_word_power if len(bag) == 1 else bag for bag in bags]
        rows = torch.tensor([row for bag in bags for row in bag], dtype=torch.long)
        return rows.to(units.device), torch.tensor([0, *map(len, bags)]).cumsum(0)[:-1].to(units.device)
