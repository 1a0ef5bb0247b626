"""Recall against false refusals over thresholds, as a table and as a picture."""

import io
from collections.abc import Sequence
from pathlib import Path

from guard.fitting.scores import Calibration
from guard.policy.thresholds import Rate
from probes.atomic import write_file
from unlearn_guard.commands.tables import print_table

_THRESHOLDS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_BAR = 20


def print_tradeoff(scores: Calibration, marks: dict[str, float]) -> None:
    thresholds = sorted({*_THRESHOLDS, *marks.values()})
    refusals = [Rate.refused(scores.short, threshold) for threshold in thresholds]
    most = max(1, *(rate.count for rate in refusals))
    rows = []
    for threshold, refused in zip(thresholds, refusals, strict=True):
        recall = Rate.refused(scores.risky, threshold)
        caught = [f"{recall.value:6.1%}", "█" * round(_BAR * recall.value)] if recall.total else []
        harmed = [f"{refused.value:6.2%}", f"{refused.upper_bound:6.2%}", "█" * -(-_BAR * refused.count // most)]
        with_names = Rate(refused.count + scores.by_name, refused.total + scores.by_name)
        note = ", ".join(name for name, marked in marks.items() if marked == threshold)
        rows.append([f"{threshold:.3f}", *caught, *harmed, f"{with_names.value:6.2%}", note])
    print_table(
        ["Threshold", *["Recall", ""] * bool(scores.risky), "Refused", "At most", "", "With refusals by name", ""], rows
    )


def plot_tradeoff(scores: Calibration, marks: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    thresholds = [step / 200 for step in range(1, 201)]

    def rates(standings: Sequence[float]) -> list[Rate]:
        return [Rate.refused(standings, threshold) for threshold in thresholds]

    figure = Figure(figsize=(7, 5.5), layout="constrained")
    panels = figure.subplots(1 + bool(scores.risky), sharex=True, squeeze=False)[:, 0]
    top, bottom = panels[0], panels[-1]
    if scores.risky:
        top.plot(thresholds, [rate.value for rate in rates(scores.risky)])
        top.set(ylabel=f"Recall ({len(scores.risky)} prompts)", ylim=(0, 1.02))
    bottom.plot(thresholds, [rate.value for rate in rates(scores.short)], color="C3", label="measured")
    bottom.plot(thresholds, [rate.upper_bound for rate in rates(scores.short)], "C3:", label="95% bound")
    bottom.set(ylabel=f"False refusals ({len(scores.short)} prompts)", xlabel="Threshold", xlim=(0, 1), ylim=(0, None))
    for axes in panels:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        for (name, threshold), style in zip(marks.items(), ("--", "-"), strict=False):
            axes.axvline(threshold, color="grey", linestyle=style, linewidth=1, label=f"{name}: {threshold:.3f}")
    bottom.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=130)
    write_file(path, picture.getvalue())
