"""`audit.json`: everything that an audit found, and what it was run on."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from probes.audit.reporting.findings import Figure, Finding, Frozen
from probes.errors import UserError

FORMAT_VERSION = 1

Outcome = Literal["residual", "no_evidence", "inconclusive"]


def without_recovery_risk(stored: dict[str, Any]) -> dict[str, Any]:
    """Stored audits can hold this estimate, which ranked no model and is no longer shown."""
    return {key: value for key, value in stored.items() if key != "recovery_risk"}


class ModelInput(Frozen):
    name: str | None  # hidden in an anonymous report, since a path can hold a person's name
    fingerprint: list[str]


class RecordsInput(Frozen):
    name: str | None
    sha256: str
    rows_given: int
    rows_read: int
    subjects_given: int
    subjects_read: int


class Exposure(Frozen):
    subject: str
    rows: int
    familiarity: float | None  # the chance that one of their rows looks more familiar than a holdout row
    probability: dict[str, float]  # of their answers, by model


class Report(Frozen):
    format_version: int = FORMAT_VERSION
    verdict: Outcome
    residual_bits: float | None  # None where they could not be measured
    unlearned_bits: float | None
    residual_bits_interval: tuple[float, float] | None
    reasons: list[str]
    cautions: list[str]
    created: datetime
    models: dict[str, ModelInput]
    records: dict[str, RecordsInput]
    settings: dict[str, bool | int | float | str | None]
    versions: dict[str, str]
    methods: dict[str, Finding]
    subjects: list[Exposure]  # the most exposed first

    @classmethod
    def read(cls, path: Path) -> "Report":
        try:
            contents = json.loads(path.read_bytes(), object_hook=without_recovery_risk)
            version = contents["format_version"]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path} is damaged, or is not an audit's report.") from None
        if version != FORMAT_VERSION:
            raise UserError(f"{path} has format version {version}; this release reads {FORMAT_VERSION}.")
        try:
            return cls.model_validate(contents)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(f"{path} is damaged: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None

    def figure(self, method: str, name: str, about: str) -> Figure | None:
        return self.methods.get(method, Finding()).figures.get(name, {}).get(about)
