"""What a method found, in the one shape that the JSON, the page and the Python API share."""

from pydantic import BaseModel, ConfigDict

SHUFFLED, TEXT, CHANCE = "shuffled", "text", "chance"  # controls, which stand beside the models

NEEDS_RETRAINED = "It needs a model retrained without the forget set (--retrained)."
NEEDS_HOLDOUT = "It needs records that no model was trained on (--holdout)."
NEEDS_SUBJECTS = "It needs at least two subjects on each side, to hold one out."
NEEDS_FULL = "It is slow, and runs with --full."


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Figure(Frozen):
    value: float
    interval: tuple[float, float] | None = None  # 95%, from resampling subjects

    @property
    def low(self) -> float:
        return self.interval[0] if self.interval else self.value

    @property
    def high(self) -> float:
        return self.interval[1] if self.interval else self.value


class Finding(Frozen):
    """Figures and curves go by name, then by the model or control that they are about."""

    skipped: str | None = None  # why the whole method did not run
    figures: dict[str, dict[str, Figure]] = {}
    by_layer: dict[str, dict[str, list[float]]] = {}  # from the first layer to the last
    left_out: dict[str, str] = {}  # for a figure that is missing, why
    counts: dict[str, int] = {}  # what the figures rest on
