"""Where the deployment's files are, and what they hold."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/unlearn-guard"
ALERTS = CHART / "files/alerts.yaml"
DASHBOARD = CHART / "files/dashboard.json"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def alerts():
    return [rule for group in read_yaml(ALERTS)["groups"] for rule in group["rules"]]


def panel_queries():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [(panel["title"], target["expr"]) for panel in panels for target in panel.get("targets", [])]
