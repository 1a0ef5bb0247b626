"""The five ways to unlearn, each as a loss on the forget rows and perhaps one on the retain rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from probes.activations.taps import Tap
from probes.training import losses
from probes.training.datasets import sample
from probes.training.examples import Example
from probes.training.forward import Scores
from probes.training.learner import Loss
from probes.training.settings import Method, Unlearning

NPO_BETA = 0.1
SIMNPO_BETA = 4.5
RMU_DEPTH = 0.3
RMU_RETAIN_WEIGHT = 10.0
_ROWS_FOR_SCALE = 32


@dataclass(frozen=True)
class UnlearningLosses:
    forget: Loss
    retain: Loss | None


def on_outputs(settings: Unlearning, base_nats: Tensor) -> UnlearningLosses:
    """Every recipe but RMU. `base_nats` is each forget row's summed loss before the first step."""

    def forget(scores: Scores, rows: list[int]) -> Tensor:
        if settings.method == Method.NPO:
            return losses.npo(scores.nats, base_nats[rows].to(scores.nats.device), settings.beta or NPO_BETA)
        if settings.method == Method.SIMNPO:
            return losses.simnpo(scores.nats, scores.lengths, settings.beta or SIMNPO_BETA)
        return losses.ascent(scores.nats, scores.lengths)

    def retain(scores: Scores, rows: list[int]) -> Tensor:
        return (settings.retain_weight or 1.0) * losses.per_token(scores.nats, scores.lengths)

    return UnlearningLosses(forget, None if settings.method == Method.GRADASCENT else retain)


def rmu(
    settings: Unlearning, base: Tap, forget_rows: Sequence[Example], retain_rows: Sequence[Example]
) -> UnlearningLosses:
    """`base` is the unchanged model up to the block that is steered."""
    # States differ in size a hundredfold between models, so the target and the losses are in units of a typical one.
    typical = torch.cat(_answer_states(base, sample(forget_rows, settings.seed, _ROWS_FOR_SCALE))).norm(dim=-1).median()
    direction = torch.randn(base.width, generator=torch.Generator().manual_seed(settings.seed))
    target = typical * (direction / direction.norm()).to(base.device)

    def forget(scores: Scores, rows: list[int]) -> Tensor:
        return torch.stack([losses.squared_distance(states, target) for states in scores.states]) / typical**2

    def retain(scores: Scores, rows: list[int]) -> Tensor:
        before = _answer_states(base, [retain_rows[row] for row in rows])
        distances = torch.stack([losses.squared_distance(*pair) for pair in zip(scores.states, before, strict=True)])
        return (settings.retain_weight or RMU_RETAIN_WEIGHT) * distances / typical**2

    return UnlearningLosses(forget, retain)


def rmu_layer(depth: int) -> int:
    return max(1, round(RMU_DEPTH * depth))


def _answer_states(tap: Tap, examples: Sequence[Example]) -> list[Tensor]:
    states = tap.states([example.ids[:-1] for example in examples])
    return [each[-len(example.answer) :] for each, example in zip(states, examples, strict=True)]
