"""`audit.html`: the report as one page that loads nothing and runs nothing."""

import tomllib
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from probes.audit.reporting.findings import Finding
from probes.audit.reporting.page.plots import plots
from probes.audit.reporting.report import Report

_FILES = files(__package__)
WORDING = tomllib.loads(_FILES.joinpath("wording.toml").read_text(encoding="utf-8"))


def render(report: Report) -> bytes:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": number, "columns": _columns}
    template = environment.from_string(_FILES.joinpath("report.html").read_text(encoding="utf-8"))
    return template.render(report=report, words=WORDING, plots=plots(report, WORDING)).encode("utf-8", "replace")


def number(value: float, figure: str = "") -> str:
    if figure == "forget_quality":  # a p-value, whose size matters however small it is
        return f"{value:.2g}"
    return f"{value:z.{0 if abs(value) >= 10 else 3 if 0.0005 <= abs(value) < 0.1 else 2}f}"


def _columns(finding: Finding) -> list[str]:
    return [about for about in WORDING["about"] if any(about in row for row in finding.figures.values())]
