"""An audit's result, kept in a bundle so that a server can show it. It names no subject."""

from datetime import datetime

from pydantic import ValidationError

from guard.bundle.store import AUDIT_ROLE, Blob, Bundle
from probes.audit.reporting.findings import Frozen
from probes.audit.reporting.report import Outcome, Report, without_recovery_risk
from probes.errors import UserError


class AttachedAudit(Frozen):
    verdict: Outcome
    residual_bits: float | None
    unlearned_bits: float | None
    created: datetime
    forget_sha256: str  # as in the report

    @classmethod
    def stored_in(cls, bundle: Bundle) -> "AttachedAudit | None":
        if AUDIT_ROLE not in bundle.manifest.files:
            return None
        try:
            return cls.model_validate(without_recovery_risk(bundle.json(AUDIT_ROLE)))
        except (ValidationError, AttributeError):
            raise UserError(f"The audit in {bundle.folder} cannot be read by this release. Attach it again.") from None


def attach(report: Report, bundle: Bundle) -> Bundle:
    require_same_models(bundle, {role: model.fingerprint for role, model in report.models.items()})
    headline = report.model_dump(include={"verdict", "residual_bits", "unlearned_bits", "created"})
    audit = AttachedAudit(**headline, forget_sha256=report.records["forget"].sha256)
    return bundle.with_blob(AUDIT_ROLE, Blob.of_json(audit.model_dump(mode="json")))


def require_same_models(bundle: Bundle, fingerprints: dict[str, list[str]]) -> None:
    for role in ("unlearned", "base"):
        if getattr(bundle.manifest.settings, role).fingerprint != fingerprints[role]:
            raise UserError(f"{bundle.folder} was fitted on another {role} model, so this audit is not about it.")
