"""Training one stream's decoder, with the hardest words mined again as it learns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from guard.fitting.features import Features
from guard.fitting.lexicon import EXACT, SPARED, TYPO, Lexicon
from probes.decoders import Decoder, UnitNetwork
from probes.progress import track

STEPS = 1100
_MINING_ROUNDS = (0.25, 0.5, 0.75)  # as shares of the steps
_BATCH = {"exact": 96, "typo": 224, "any": 320, "hard": 128}
_HARDEST = 0.03
_LEARNING_RATE = 5e-3
_NOISE = 0.6  # in standard deviations; it stands in for the contexts that were not tapped
# One wrongly matched word refuses nothing, while one missed word lets a name through.
_TYPO_WEIGHT = 5.0
_SPARED_WEIGHT = 24.0
_SCORING_BATCH = 4096


@dataclass(frozen=True)
class Labels:
    word: torch.Tensor  # for each tapped word, its row in `targets`
    targets: torch.Tensor  # [distinct words, units]

    @classmethod
    def of(cls, passages: Sequence[Sequence[str]], lexicon: Lexicon) -> "Labels":
        distinct, word = np.unique([word for passage in passages for word in passage], return_inverse=True)
        return cls(torch.from_numpy(word), torch.from_numpy(lexicon.targets(distinct.tolist())))


def train_decoder(features: Features, labels: Labels, lexicon: Lexicon, steps: int, seed: int, stream: str) -> Decoder:
    device, width = features.values.device, features.values.shape[1]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = UnitNetwork(width, len(lexicon.units)).to(device)
    generator = torch.Generator().manual_seed(seed)
    # Drawing fresh noise would take as long as the step itself.
    noise = (_NOISE * torch.randn(16_384, width, generator=generator)).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.1)
    pools = _pools(labels, generator)
    for step in track(range(steps), f"Training the {stream} decoder"):
        if step in [int(share * steps) for share in _MINING_ROUNDS]:
            pools["hard"] = _hardest(network, features, labels)
        rows = torch.cat([_draw(pools[kind], count, generator) for kind, count in _BATCH.items()])
        states = features.values[rows].float() + _draw(noise, len(rows), generator)
        loss = _loss(network(states), labels.targets[labels.word[rows]])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return Decoder(_on_raw_states(network, features), lexicon.patterns)


def _pools(labels: Labels, generator: torch.Generator) -> dict[str, torch.Tensor]:
    """Rows to draw from. Each distinct word counts about alike, or "the" would crowd out the names."""
    weight = torch.bincount(labels.word)[labels.word].double() ** -0.8
    is_exact = ((labels.targets == EXACT) | (labels.targets == SPARED)).any(1)[labels.word]
    is_typo = (labels.targets == TYPO).any(1)[labels.word]
    masks: dict[str, torch.Tensor | int] = {
        "exact": is_exact,
        "typo": is_typo if is_typo.any() else 1,
        "any": 1,
        "hard": 1,
    }
    return {kind: torch.multinomial(weight * mask, 1 << 20, True, generator=generator) for kind, mask in masks.items()}


def _draw(pool: torch.Tensor, count: int, generator: torch.Generator) -> torch.Tensor:
    return pool[torch.randint(len(pool), (count,), generator=generator)]


def _loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    targets = targets.to(logits.device)
    weights = torch.ones_like(logits).masked_fill_(targets == TYPO, _TYPO_WEIGHT)
    weights.masked_fill_(targets == SPARED, _SPARED_WEIGHT)
    wanted = targets.clamp(min=0) / EXACT
    return functional.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum") / len(logits)


@torch.no_grad()
def _hardest(network: UnitNetwork, features: Features, labels: Labels) -> torch.Tensor:
    errors = []
    for states, words in zip(features.values.split(_SCORING_BATCH), labels.word.split(_SCORING_BATCH), strict=True):
        targets = labels.targets[words].to(states.device)
        errors.append((network(states.float()).sigmoid() - targets.clamp(min=0) / EXACT).abs().amax(1))
    return torch.cat(errors).topk(max(1, int(_HARDEST * len(labels.word)))).indices.cpu()


@torch.no_grad()
def _on_raw_states(network: UnitNetwork, features: Features) -> UnitNetwork:
    """Fold the whitening into the first layer, and round matrices to the 16 bits in which a bundle stores them."""
    network.word.weight = torch.nn.Parameter(network.word.weight @ features.basis.T)
    for matrix in (network.word.weight, network.embed.weight, network.units):
        matrix.copy_(matrix.half())
    network.word.bias.sub_(network.word.weight @ features.mean)
    return network
