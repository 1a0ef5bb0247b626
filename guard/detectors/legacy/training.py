"""Training one stream's identifier decoder, with the hardest words mined again as it learns.

A step sees only the units that its words are or are mistaken for, and a few others, so it costs the same for any list.
"""

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from guard.detectors.legacy.identifier_decoder import Decoder, UnitNetwork
from guard.detectors.legacy.lexicon import EXACT, SPARED, TYPO, Lexicon
from probes.activations.whitening import Features
from probes.progress import track

STEPS = 1100
_MINING_ROUNDS = (0.25, 0.5, 0.75)  # as shares of the steps
# The last two kinds are mined.
_BATCH = {"exact": 96, "typo": 224, "spared": 32, "any": 240, "hard": 128, "common": 48}
_RANDOM_UNITS = 384
_HARDEST, _HARDEST_COMMON = 0.03, 0.1
_LEARNING_RATE = 5e-3
_NOISE = 0.6  # in standard deviations; it stands in for the typos and the names that were not tapped
# One wrongly matched word refuses nothing, while one missed word lets a name through.
_TYPO_WEIGHT = 5.0
_SPARED_WEIGHT = 24.0
_COMMON_WEIGHT = 6.0  # a common word stands beside a name so often that it must not pass for the name's other half
_SCORING_BATCH = 2048


def train_decoder(
    features: Features,
    targets: sparse.csr_array,
    common: np.ndarray,
    lexicon: Lexicon,
    steps: int,
    seed: int,
    stream: str,
) -> Decoder:
    """`targets` has a row for each word of `features`, and `common` lists the rows of common words."""
    device, width, rng = features.values.device, features.values.shape[1], np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = UnitNetwork(width, len(lexicon.units)).to(device)
        # Drawing fresh noise would take as long as the step itself.
        noise = (_NOISE * torch.randn(16_384, width)).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.1)
    pools, mistaken_for = _pools(targets) | {"common": common}, rng.integers(len(lexicon.units), size=targets.shape[0])
    for step in track(range(steps), f"Training the {stream} decoder"):
        if step in [int(share * steps) for share in _MINING_ROUNDS]:
            errors, mistaken_for = _largest_errors(network, features, targets)
            pools["hard"], pools["common"] = _worst(errors, _HARDEST), common[_worst(errors[common], _HARDEST_COMMON)]
        rows = np.concatenate([rng.choice(pools[kind], count) for kind, count in _BATCH.items()])
        wanted, others = targets[rows], rng.integers(len(lexicon.units), size=_RANDOM_UNITS)
        mined = rows[-_BATCH["hard"] - _BATCH["common"] :]
        units = np.unique(np.concatenate([wanted.indices, mistaken_for[mined], others]))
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
    row_weights = torch.ones(len(logits)).to(logits)
    row_weights[-_BATCH["common"] :] = _COMMON_WEIGHT
    as_zeros = functional.softplus(logits).sum(1) @ row_weights
    return (as_zeros - functional.softplus(labelled) @ row_weights[targets.row] + right) / len(logits)


@torch.no_grad()
def _largest_errors(
    network: UnitNetwork, features: Features, targets: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """For every row, its largest error and the unit of that error."""
    worst, directions = [], network.directions()
    for at in range(0, len(features.values), _SCORING_BATCH):
        errors = network(features.values[at : at + _SCORING_BATCH].float(), directions)
        cells = targets[at : at + _SCORING_BATCH].tocoo()
        errors[cells.row[cells.data > 0], cells.col[cells.data > 0]] *= -1
        worst.append(errors.max(1))
    errors, units = (torch.cat(part).cpu() for part in zip(*worst, strict=True))
    return errors.numpy(), units.numpy()


def _worst(errors: np.ndarray, share: float) -> np.ndarray:
    return np.argsort(errors)[-max(1, int(share * len(errors))) :]


@torch.no_grad()
def _on_raw_states(network: UnitNetwork, features: Features) -> UnitNetwork:
    """Fold the whitening into the first layer, and round matrices to the 16 bits in which a bundle stores them."""
    network.word.weight = torch.nn.Parameter(network.word.weight @ features.basis.T)
    for matrix in (network.word.weight, network.embed.weight, network.units):
        matrix.copy_(matrix.half())
    network.word.bias.sub_(network.word.weight @ features.mean)
    return network
