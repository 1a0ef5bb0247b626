import json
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
    bundle = attach(REPORT.model_copy(update={"models": models}), bundle)
    bundle = bundle.with_blob(AUDIT_ROLE, Blob.of_json(bundle.json(AUDIT_ROLE) | {"recovery_risk": 0.25}))
    assert guard.admin.post("/reload").is_success
    assert [guard.metric("audit_verdict", verdict=each) for each in ("none", "residual")] == [0, 1]
    assert guard.metric("audit_created_timestamp_seconds") == REPORT.created.timestamp()

    bundle.with_blob(AUDIT_ROLE, Blob.of_json({"verdict": "erased"}))
    assert "Attach it again" in guard.admin.post("/reload").text
    assert guard.metric("audit_residual_bits") == REPORT.residual_bits


def test_a_report_with_a_recovery_risk_still_opens(tmp_path):
    stored = REPORT.model_dump(mode="json") | {"recovery_risk": 0.25}
    stored["methods"]["recovery_risk"] = {"counts": {"rows": 36}}
    stored["subjects"][0]["recovery_risk"] = 0.5
    (tmp_path / "audit.json").write_text(json.dumps(stored))
    assert Report.read(tmp_path / "audit.json") == REPORT
