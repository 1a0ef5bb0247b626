import re

import pytest

from deploy.grafana.dashboard import render
from guard.policy.verdict import Verdict
from serving.telemetry.metrics import STAGES, Metrics
from tests.deploy.files import DASHBOARD, ROOT, alerts, panel_queries, read_yaml

MANUAL = ROOT / "docs/monitoring.md"


@pytest.fixture(scope="module")
def families():
    metrics = Metrics()
    metrics._bundle.labels("0123456789ab", "default", "agreement")
    for stage in STAGES:
        metrics.observe(stage, Verdict(decision="answer", risk=0.1, p_base=0.1, p_unlearned=0.1), 0.5)
    return [family for family in metrics.registry.collect() if family.name.startswith("unlearn_guard_")]


def missing_series(query, families):
    samples = [sample for family in families for sample in family.samples]
    selectors = re.findall(r"(unlearn_guard_\w+)(\{.*?\})?", query)
    return [
        name + labels
        for name, labels in selectors
        if not any(
            sample.name == name and set(re.findall(r'(\w+)="(.*?)"', labels)) <= set(sample.labels.items())
            for sample in samples
        )
    ]


def test_the_committed_dashboard_is_what_the_generator_gives():
    assert DASHBOARD.read_text() == render(), "Run: python -m deploy.grafana.dashboard"


def test_panels_and_alerts_ask_only_for_series_that_exist(families):
    queries = [query for _, query in panel_queries()] + [alert["expr"] for alert in alerts()]
    assert missing_series(" ".join(queries), families) == []


@pytest.mark.parametrize("query", ["unlearn_guard_decisions", 'unlearn_guard_risk_bucket{le="0.06"}'])
def test_a_wrong_name_or_label_would_be_noticed(families, query):
    assert missing_series(query, families) == [query]


def test_every_metric_is_on_the_dashboard_and_in_the_manual(families):
    for family in families:
        assert family.name in DASHBOARD.read_text()
        assert f"| `{family.name.removeprefix('unlearn_guard_')}" in MANUAL.read_text()


@pytest.mark.parametrize("alert", alerts(), ids=lambda alert: alert["alert"])
def test_every_alert_has_a_runbook_entry_and_a_case_in_which_it_fires(alert):
    name, cases = alert["alert"], read_yaml(ROOT / "tests/deploy/alert_cases.yaml")["tests"]
    assert alert["annotations"]["runbook"] == f"docs/monitoring.md#{name.lower()}"
    assert f"\n### {name}\n" in MANUAL.read_text()
    assert name in {check["alertname"] for case in cases for check in case["alert_rule_test"] if "exp_alerts" in check}
