import math
from pathlib import Path

from guard.bundle.attached_audit import attach
from guard.bundle.store import AUDIT_ROLE, Blob, Bundle
from probes.audit.reporting.report import ModelInput, Report

REPORT = Report.read(Path(__file__).parents[2] / "fixtures/audit-v1/audit.json")


def test_a_running_server_picks_up_an_audit_and_keeps_it_if_the_next_is_unreadable(start, bundle_copy):
    guard, bundle = start(folder=bundle_copy), Bundle.open(bundle_copy)
    assert guard.metric("audit_verdict", verdict="none") == 1 and math.isnan(guard.metric("audit_residual_bits"))

    fitted_on = {role: getattr(bundle.manifest.settings, role).fingerprint for role in ("base", "unlearned")}
    models = {role: ModelInput(name=None, fingerprint=each) for role, each in fitted_on.items()}
    bundle = attach(REPORT.model_copy(update={"models": models, "recovery_risk": 0.25}), bundle)
    assert guard.admin.post("/reload").is_success
    assert [guard.metric("audit_verdict", verdict=each) for each in ("none", "residual")] == [0, 1]
    assert guard.metric("audit_created_timestamp_seconds") == REPORT.created.timestamp()
    assert guard.metric("audit_recovery_risk") == 0.25

    bundle.with_blob(AUDIT_ROLE, Blob.of_json({"verdict": "erased"}))
    assert "Attach it again" in guard.admin.post("/reload").text
    assert guard.metric("audit_residual_bits") == REPORT.residual_bits
