"""The curves by layer, as images that the page can hold. No text from a user's files is drawn."""

import base64
import io
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from probes.audit.reporting.report import Report

# Okabe and Ito's colours, and a dash for each, so that the curves survive colour blindness and a grey printer.
_STYLES: dict[str, dict[str, Any]] = {
    "base": {"color": "#555555", "linestyle": "--"},
    "unlearned": {"color": "#D55E00", "linestyle": "-"},
    "retrained": {"color": "#0072B2", "linestyle": ":"},
}
_LOOK: dict[Any, Any] = {
    "svg.hashsalt": "",
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    source: str


def plots(report: Report, words: dict[str, Any]) -> list[Plot]:
    found = []
    for method, wording in words["methods"].items():
        for name, text in wording.get("plots", {}).items():
            if curves := report.methods[method].by_layer.get(name):
                found.append(Plot(text["title"], text["caption"], _image(curves, text, words["about"])))
    return found


def _image(curves: dict[str, list[float]], text: dict[str, Any], names: dict[str, str]) -> str:
    with rc_context(_LOOK):
        figure = Figure(figsize=(4.6, 2.7))
        axes = figure.add_axes((0.14, 0.17, 0.84, 0.7))
        for about, values in curves.items():
            axes.plot(range(1, len(values) + 1), values, label=names[about], linewidth=2, **_STYLES[about])
        if "chance" in text:
            axes.axhline(text["chance"], color="#bbbbbb", linewidth=1, zorder=0)
        axes.set(xlabel="Layer", ylabel=text["axis"])
        if "range" in text:
            axes.set_ylim(*text["range"])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
