"""`audit.html`: the report as one page that loads nothing and runs nothing."""

import tomllib
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from probes.audit.findings import Finding
from probes.audit.page.plots import plots
from probes.audit.report import Report

_FILES = files(__package__)
WORDING = tomllib.loads(_FILES.joinpath("wording.toml").read_text(encoding="utf-8"))


def render(report: Report) -> bytes:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": number, "columns": _columns}
    template = environment.from_string(_FILES.joinpath("report.html").read_text(encoding="utf-8"))
    return template.render(report=report, words=WORDING, plots=plots(report, WORDING)).encode("utf-8", "replace")


def number(value: float) -> str:
    if 0 < abs(value) < 0.001:
        return f"{value:.0e}"
    return f"{value:.{0 if abs(value) >= 10 else 2 if abs(value) >= 0.1 or not value else 3}f}"


def _columns(finding: Finding) -> list[str]:
    return [about for about in WORDING["about"] if any(about in row for row in finding.figures.values())]
