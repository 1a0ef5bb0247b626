"""What a run is asked to do. Free of heavy imports, so that the command line can show the defaults at once."""

import math
from dataclasses import dataclass
from enum import StrEnum

from probes.errors import UserError


class Method(StrEnum):
    NPO = "npo"
    SIMNPO = "simnpo"
    GRADDIFF = "graddiff"
    GRADASCENT = "gradascent"
    RMU = "rmu"


@dataclass(frozen=True)
class Tuning:
    """The settings that training and unlearning share."""

    learning_rate: float
    rank: int | None  # of the LoRA adapter; None changes the weights themselves
    batch_size: int = 8
    seed: int = 0

    def __post_init__(self) -> None:
        _require_positive(learning_rate=self.learning_rate, rank=self.rank, batch_size=self.batch_size)
        if not 0 <= self.seed < 2**32:
            raise UserError(f"--seed must be between 0 and {2**32 - 1}; got {self.seed}.")


@dataclass(frozen=True)
class Training(Tuning):
    epochs: int = 15

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_positive(epochs=self.epochs)


@dataclass(frozen=True)
class Unlearning(Tuning):
    method: Method = Method.NPO
    max_steps: int = 200
    target_forget_probability: float = 0.35  # 0 runs every step
    retain_weight: float | None = None  # None here and below is the recipe's own default
    beta: float | None = None
    layer: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_positive(max_steps=self.max_steps, retain_weight=self.retain_weight, beta=self.beta, layer=self.layer)
        if not 0 <= (target := self.target_forget_probability) < 1:
            raise UserError(f"--target-forget-probability must be at least 0 and under 1; got {target}.")
        if self.beta is not None and self.method not in (Method.NPO, Method.SIMNPO):
            raise UserError(f"--beta belongs to npo and simnpo, not to {self.method}.")
        if self.layer is not None and self.method != Method.RMU:
            raise UserError(f"--layer belongs to rmu, not to {self.method}.")
        if self.retain_weight is not None and self.method == Method.GRADASCENT:
            raise UserError("gradascent has no retain loss for --retain-weight to scale. Use graddiff.")


def _require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise UserError(f"--{name.replace('_', '-')} must be a number above 0; got {value}.")
