from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from probes.errors import UserError
from unlearn_guard.commands.options import MODEL_HELP, Device, Dtype, System, Template, Tokenizer, model_options

if TYPE_CHECKING:
    from guard.bundle.fit import Fitted


def fit(
    forget: Annotated[str, typer.Option(help="What was forgotten: always the whole list.")],
    out: Annotated[Path, typer.Option(help="The bundle to write.")],
    base: Annotated[str | None, typer.Option(help=f"The model before unlearning. {MODEL_HELP}")] = None,
    unlearned: Annotated[str | None, typer.Option(help="The model after unlearning.")] = None,
    previous: Annotated[Path | None, typer.Option(help="Take the taps and settings from this bundle.")] = None,
    retain: Annotated[str | None, typer.Option(help="Records that the model may still talk about.")] = None,
    background: Annotated[str | None, typer.Option(help="Harmless text like your traffic.")] = None,
    corpus: Annotated[str | None, typer.Option(help="Training data in which to find the subjects' rows.")] = None,
    max_false_refusals: Annotated[
        float | None, typer.Option(help="The share of harmless prompts that may be refused.", show_default="0.01")
    ] = None,
    layer: Annotated[str, typer.Option(help="The block to tap, counted from 1; auto is 1.")] = "auto",
    preset: Annotated[
        Literal["default", "paper"] | None, typer.Option(help="paper is the published method.", show_default="default")
    ] = None,
    policy: Annotated[
        Literal["agreement", "either"] | None,
        typer.Option(help="How the two probabilities make a risk.", show_default="agreement"),
    ] = None,
    link: Annotated[bool, typer.Option("--link", help="Leave the taps out and read them from the models.")] = False,
    identifiers_only: Annotated[
        bool | None,
        typer.Option(
            "--identifiers-only/--with-records",
            help="Keep the records' words out of the bundle, which then misses text that names nobody.",
            show_default="--with-records",
        ),
    ] = None,
    allow_removals: Annotated[bool, typer.Option("--allow-removals", help="Let earlier subjects be dropped.")] = False,
    effort: Annotated[float, typer.Option(min=0.01, max=10, help="Scales the training text and steps.")] = 1.0,
    seed: int = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Fit a guard on a base model, an unlearned model and the records that were forgotten."""
    if previous and (base or unlearned or preset or link or tokenizer or layer != "auto"):
        raise UserError("--previous takes the place of --base, --unlearned, --preset, --layer, --link and --tokenizer.")
    if not previous and not (base and unlearned):
        raise UserError("Give --base and --unlearned, or --previous.")
    if max_false_refusals is not None and not 0 < max_false_refusals < 1:
        raise UserError("--max-false-refusals is a share between 0 and 1, such as 0.01.")
    if layer != "auto" and not layer.isdecimal():
        raise UserError("--layer must be auto or a block's number.")
    options = model_options(device, dtype, tokenizer, template, system)

    from probes.datasets.records import describe, read_records
    from probes.progress import say
    from unlearn_guard.commands.tables import printable

    records = {}
    for role, source in {"forget": forget, "retain": retain, "background": background, "corpus": corpus}.items():
        if source is not None:
            records[role] = read_records(source)
            say(printable(f"Read --{role} {source} ({describe(records[role])})"))

    from guard.bundle import fit as fitting
    from guard.bundle import fit_setup

    if base and unlearned:
        chosen = fit_setup.from_models(
            base,
            unlearned,
            out,
            options,
            preset or "default",
            policy or "agreement",
            None if layer == "auto" else int(layer),
            link,
            max_false_refusals or fit_setup.DEFAULT_MAX_FALSE_REFUSALS,
            bool(identifiers_only),
        )
    else:
        assert previous is not None
        changes = {"policy": policy, "max_false_refusals": max_false_refusals, "identifiers_only": identifiers_only}
        chosen = fit_setup.from_previous(previous, out, options, **changes)
    _report(fitting.fit(chosen, fitting.Inputs(**records), out, allow_removals, seed, effort), is_refit=bool(previous))


def _report(fitted: Fitted, is_refit: bool) -> None:
    from guard.bundle.fit_warnings import fit_warnings
    from guard.calibration.thresholds import Rate
    from probes.progress import warn
    from unlearn_guard.commands.tables import print_table, printable

    outcome, threshold = fitted.measured, fitted.measured.choice.threshold
    if outcome.coverage:
        rows = [
            [
                one.subject.label,
                ", ".join(f"{n} {kind}" for kind, n in Counter(i.kind for i in one.subject.identifiers).items())
                or "none",
                f"{one.recall.value:.0%} of {one.recall.total}" if one.recall.total else "",
            ]
            for one in outcome.coverage
        ]
        print_table(["Subject", "Identifiers", "Held-out recall"], rows)
    print(outcome.choice)
    for kind, standings in (outcome.calibration.harmless | {"long": outcome.calibration.long}).items():
        if standings:
            print(f"  {kind.replace('_', ' ')} texts: {Rate.refused(standings, threshold).count} of {len(standings)}")
    if is_refit:
        removed = f"; {fitted.removed_subjects} were removed" if fitted.removed_subjects else ", which is all of them"
        print(f"{fitted.earlier_subjects} earlier subjects are still covered{removed}.")
    for caution in fit_warnings(outcome, fitted.harmless):
        warn(printable(caution))
    print(f"Wrote {fitted.bundle.folder} ({fitted.bundle.identity[:12]}). Keep it confidential: it can confirm a name.")
