"""`manifest.json`: what a bundle holds and how it is to be used."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from guard.policy.risk import Policy

FORMAT_VERSION = 3
READABLE_VERSIONS = (1, 2, 3)

Preset = Literal["default", "paper"]
Threshold = Annotated[float, Field(gt=0, le=1, strict=True, allow_inf_nan=False)]
# A hash cannot spell a path, so no listed file lies outside the folder.
DataFile = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}\.(json|safetensors)$")]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ModelReference(_Frozen):
    locations: Annotated[list[str], Field(min_length=1)]  # tried in order; a relative path starts at the bundle
    fingerprint: list[str]


class Settings(_Frozen):
    """What a later fit takes over with `--previous`."""

    preset: Preset
    policy: Policy
    layer: int
    linked: bool
    max_false_refusals: float
    base: ModelReference
    unlearned: ModelReference
    tokenizer: str | None
    template: str | None
    system: str | None
    before_text: list[int]  # the template's tokens around the text that the taps read
    after_text: list[int]
    identifiers_only: bool = False  # the records themselves are neither recognised nor kept
    recall: bool = False  # ask the models whom they have in mind
    region: str | None = None  # of phone numbers that have no country code


class Counts(_Frozen):
    subjects: int
    identifiers: int
    forget_rows: int
    retain_rows: int


class Manifest(_Frozen):
    format_version: int = FORMAT_VERSION
    created: datetime
    threshold: Threshold
    settings: Settings
    counts: Counts
    files: dict[str, DataFile]  # by role
