"""Training one stream's identifier decoder, with the hardest words mined again as it learns.

A step sees only the units that its words are or are mistaken for, and a few others, so it costs the same for any list.
"""

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from guard.fitting.features import Features
from guard.fitting.lexicon import EXACT, SPARED, TYPO, Lexicon
from probes.decoders import Decoder, UnitNetwork
from probes.progress import track

STEPS = 1100
_MINING_ROUNDS = (0.25, 0.5, 0.75)  # as shares of the steps
_BATCH = {"exact": 96, "typo": 224, "spared": 32, "any": 288, "hard": 128}
_RANDOM_UNITS = 384
_HARDEST = 0.03
_LEARNING_RATE = 5e-3
_NOISE = 0.6  # in standard deviations; it stands in for the typos and the names that were not tapped
# One wrongly matched word refuses nothing, while one missed word lets a name through.
_TYPO_WEIGHT = 5.0
_SPARED_WEIGHT = 24.0
_SCORING_BATCH = 2048


def train_decoder(
    features: Features, targets: sparse.csr_array, lexicon: Lexicon, steps: int, seed: int, stream: str
) -> Decoder:
    """`targets` has a row for each word of `features`."""
    device, width, rng = features.values.device, features.values.shape[1], np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = UnitNetwork(width, len(lexicon.units)).to(device)
        # Drawing fresh noise would take as long as the step itself.
        noise = (_NOISE * torch.randn(16_384, width)).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.1)
    pools, mistaken_for = _pools(targets), rng.integers(len(lexicon.units), size=targets.shape[0])
    for step in track(range(steps), f"Training the {stream} decoder"):
        if step in [int(share * steps) for share in _MINING_ROUNDS]:
            pools["hard"], mistaken_for = _hardest(network, features, targets)
        rows = np.concatenate([rng.choice(pools[kind], count) for kind, count in _BATCH.items()])
        wanted, others = targets[rows], rng.integers(len(lexicon.units), size=_RANDOM_UNITS)
        units = np.unique(np.concatenate([wanted.indices, mistaken_for[rows[-_BATCH["hard"] :]], others]))
        states = features.values[rows].float() + noise[rng.integers(len(noise), size=len(rows))]
        logits = network(states, network.directions(torch.from_numpy(units)))
        optimiser.zero_grad()
        _loss(logits, wanted[:, units].tocoo()).backward()
        optimiser.step()
        schedule.step()
    return Decoder(_on_raw_states(network, features), lexicon.patterns)


def _pools(targets: sparse.csr_array) -> dict[str, np.ndarray]:
    """Rows to draw from."""
    cells, every = targets.tocoo(), np.arange(targets.shape[0])
    kinds = {"exact": EXACT, "typo": TYPO, "spared": SPARED}
    labelled = {kind: np.unique(cells.row[cells.data == target]) for kind, target in kinds.items()}
    return dict.fromkeys(_BATCH, every) | {kind: rows for kind, rows in labelled.items() if len(rows)}


def _loss(logits: torch.Tensor, targets: sparse.coo_array) -> torch.Tensor:
    """Weighted cross-entropy. Nearly every target is 0, so all count as 0 and the few others are put right."""
    labelled = logits[torch.from_numpy(targets.row).long(), torch.from_numpy(targets.col).long()]
    weights = np.select([targets.data == TYPO, targets.data == SPARED], [_TYPO_WEIGHT, _SPARED_WEIGHT], 1.0)
    wanted, weight = (torch.from_numpy(one).to(logits) for one in (targets.data.clip(min=0) / EXACT, weights))
    right = functional.binary_cross_entropy_with_logits(labelled, wanted, weight, reduction="sum")
    return (functional.softplus(logits).sum() - functional.softplus(labelled).sum() + right) / len(logits)


@torch.no_grad()
def _hardest(network: UnitNetwork, features: Features, targets: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The rows with the largest errors, and for every row the unit of its largest."""
    worst, directions = [], network.directions()
    for at in range(0, len(features.values), _SCORING_BATCH):
        errors = network(features.values[at : at + _SCORING_BATCH].float(), directions)
        cells = targets[at : at + _SCORING_BATCH].tocoo()
        errors[cells.row[cells.data > 0], cells.col[cells.data > 0]] *= -1
        worst.append(errors.max(1))
    errors, units = (torch.cat(part).cpu() for part in zip(*worst, strict=True))
    return errors.topk(max(1, int(_HARDEST * len(errors)))).indices.numpy(), units.numpy()


@torch.no_grad()
def _on_raw_states(network: UnitNetwork, features: Features) -> UnitNetwork:
    """Fold the whitening into the first layer, and round matrices to the 16 bits in which a bundle stores them."""
    network.word.weight = torch.nn.Parameter(network.word.weight @ features.basis.T)
    for matrix in (network.word.weight, network.embed.weight, network.units):
        matrix.copy_(matrix.half())
    network.word.bias.sub_(network.word.weight @ features.mean)
    return network
