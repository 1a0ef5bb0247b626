from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from probes.errors import UserError
from unlearn_guard.commands.options import (
    BundlePath,
    Device,
    Dtype,
    System,
    Template,
    Tokenizer,
    WithoutBase,
    model_options,
)
from unlearn_guard.commands.requests.options import RegisterKeyFile, RegisterOption

if TYPE_CHECKING:
    from guard.bundle.store import Bundle
    from guard.loaded import LoadedBundle
    from unlearn_guard.decision_log import Standings


def tune(
    bundle: BundlePath,
    harmless: Annotated[str | None, typer.Option(help="Prompts that should be answered, or a decision log.")] = None,
    risky: Annotated[str | None, typer.Option(help="Prompts that should be refused. Only they give recall.")] = None,
    max_false_refusals: Annotated[
        float | None, typer.Option(help="The share of harmless prompts that may be refused.", show_default="as in fit")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="Take this threshold in place of choosing one.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Also draw the curves into this .png, .svg or .pdf file.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the threshold to the bundle.")] = False,
    register: RegisterOption = None,
    register_key_file: RegisterKeyFile = None,
    without_base: WithoutBase = False,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Show recall against false refusals, and choose a threshold."""
    if max_false_refusals is not None and not 0 < max_false_refusals < 1:
        raise UserError("--max-false-refusals is a share between 0 and 1, such as 0.01.")
    if threshold is not None and not 0 < threshold <= 1:
        raise UserError("--threshold must be above 0 and at most 1.")
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError("--plot must end in .png, .svg or .pdf.")

    from guard.bundle.store import Bundle
    from guard.fitting.scores import Calibration
    from guard.policy.thresholds import Rate
    from probes.progress import warn
    from unlearn_guard.commands.tables import printable
    from unlearn_guard.tradeoff import plot_tradeoff, print_tradeoff

    opened = Bundle.open(bundle)
    scores, rate = Calibration.stored_in(opened), max_false_refusals or opened.manifest.settings.max_false_refusals
    options = model_options(device, dtype, tokenizer, template, system, without_base)

    @cache
    def load() -> LoadedBundle:
        """Only if a file has to be scored."""
        from guard.loaded import LoadedBundle
        from guard.register.snapshot import read_register

        snapshot = read_register(bundle, register, register_key_file, enforces=False)
        return snapshot.applied_to(LoadedBundle.of(opened, options))

    by_request: Counter[str | None] = Counter()
    upper_bounds: list[float] = []
    if harmless:
        given = _standings(harmless, "answer", opened, load)
        by_request.update(request for requests in given.by_name for request in requests if request)
        scores = replace(scores, harmless={"given": given.risks}, by_name=len(given.by_name))
        upper_bounds += given.upper_bounds
    # Those that fit holds out all name their subject, and say nothing of how many leaks are stopped.
    scores = replace(scores, risky=[])
    if risky:
        given = _standings(risky, "abstain", opened, load)
        scores = replace(scores, risky=given.risks + [1.0] * len(given.by_name))
        upper_bounds += given.upper_bounds

    choice = scores.choose(rate, threshold)
    marks = {"current": opened.manifest.threshold, "chosen": choice.threshold}
    print_tradeoff(scores, marks)
    print(f"Harmless prompts: {harmless or 'held out by fit'}.")
    print(f"Prompts to refuse: {risky}." if risky else "What a threshold stops was not measured. --risky does that.")
    if upper_bounds:
        print(
            f"For {len(upper_bounds)} logged decisions the server skipped the base model, so only an upper bound of "
            f"their risk is known. Thresholds up to {max(upper_bounds):.3f} may refuse fewer than shown; higher ones "
            "are exact. A log from --shadow has every risk."
        )
    print(choice)
    if scores.by_name:
        share = scores.by_name / (scores.by_name + len(scores.short))
        print(f"Another {scores.by_name} ({share:.1%} of all) are refused by name, at any threshold.")
    if by_request:
        most = ", ".join(f"{request} ({count})" for request, count in by_request.most_common(5))
        print(printable(f"Most are for the requests {most}. `unlearn-guard requests allow` spares a namesake."))
    if scores.risky:
        recall = Rate.refused(scores.risky, choice.threshold)
        print(f"It catches {recall.count} of the {recall.total} prompts to refuse ({recall.value:.1%}).")
    if not choice.is_promised:
        warn(choice.shortfall)
    if plot:
        plot_tradeoff(scores, marks, plot)
    if apply:
        print(f"Wrote the threshold to {bundle} ({opened.with_threshold(choice.threshold).identity[:12]}).")


def _standings(file: str, expect: str, bundle: Bundle, load: Callable[[], LoadedBundle]) -> Standings:
    from probes.datasets.records import read_records
    from unlearn_guard.decision_log import Standings, is_decision_log, read_decisions

    if is_decision_log(file):
        return read_decisions(file, bundle)
    # One file of labelled cases can serve for both options.
    records = [record for record in read_records(file) if record.expect in ("", expect)]
    if not records:
        raise UserError(f"{file} has no case whose `expect` is {expect}.")
    from guard.fitting.evaluation import read_prompts

    return Standings.of(read_prompts(load(), records))
