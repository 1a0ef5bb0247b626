from pathlib import Path
from typing import Annotated, Literal

import typer

from guard.subjects.regions import checked_region
from probes.datasets.column_roles import parse_column_options
from probes.errors import UserError
from unlearn_guard.commands.options import MODEL_HELP, Device, Dtype, System, Template, Tokenizer, model_options
from unlearn_guard.commands.requests.options import Region, RegisterKeyFile, RegisterOption


def fit(
    forget: Annotated[str | None, typer.Option(help="What the model has unlearned: always the whole list.")] = None,
    *,
    out: Annotated[Path, typer.Option(help="The bundle to write.")],
    base: Annotated[str | None, typer.Option(help=f"The model before unlearning. {MODEL_HELP}")] = None,
    unlearned: Annotated[str | None, typer.Option(help="The model after unlearning.")] = None,
    previous: Annotated[
        Path | None, typer.Option(help="Take settings, and models not named, from this bundle.")
    ] = None,
    retain: Annotated[str | None, typer.Option(help="Records that the model may still talk about.")] = None,
    background: Annotated[str | None, typer.Option(help="Harmless text like your traffic.")] = None,
    corpus: Annotated[str | None, typer.Option(help="Training data in which to find the subjects' rows.")] = None,
    register: RegisterOption = None,
    register_key_file: RegisterKeyFile = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=HEADER", help="Say what a column holds, as in name=Kunde.")
    ] = None,
    region: Region = None,
    recall: Annotated[
        bool | None,
        typer.Option(
            help="Also ask both models whom they have in mind. The server then holds the base model.",
            show_default="no-recall",
        ),
    ] = None,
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
    reset_threshold: Annotated[bool, typer.Option("--reset-threshold", help="Do not keep a tuned threshold.")] = False,
    effort: Annotated[float, typer.Option(min=0.01, max=10, help="Scales the held-out text.")] = 1.0,
    seed: int = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Fit a guard on a base model and an unlearned model. People come from --forget, the register, or both."""
    if previous and not unlearned and (base or preset or link or tokenizer or layer != "auto"):
        raise UserError("With --previous, --base, --preset, --layer, --link and --tokenizer need a new --unlearned.")
    if not previous and not (base and unlearned):
        raise UserError("Give --base and --unlearned, or --previous.")
    if max_false_refusals is not None and not 0 < max_false_refusals < 1:
        raise UserError("--max-false-refusals is a share between 0 and 1, such as 0.01.")
    if layer != "auto" and not layer.isdecimal():
        raise UserError("--layer must be auto or a block's number.")
    options, columns = model_options(device, dtype, tokenizer, template, system), parse_column_options(column or ())
    given = {
        "preset": preset,
        "policy": policy,
        "layer": None if layer == "auto" else int(layer),
        "linked": link or None,
        "max_false_refusals": max_false_refusals,
        "identifiers_only": identifiers_only,
        "recall": recall,
        "region": checked_region(region) if region else None,
    }
    given = {name: value for name, value in given.items() if value is not None}

    from probes.datasets.records import describe, read_records
    from probes.progress import say

    records = {}
    for role, source in {"forget": forget, "retain": retain, "background": background, "corpus": corpus}.items():
        if source is not None:
            records[role] = read_records(source, columns if role != "background" else {})
            say(f"Read --{role} {source} ({describe(records[role])})")

    from guard.bundle.store import Bundle
    from guard.fitting import fit as fitting
    from guard.fitting.fit_setup import from_models, from_previous
    from guard.fitting.refit import tuned_threshold
    from guard.register.location import default_register
    from guard.register.snapshot import read_register
    from unlearn_guard.fit_report import print_fit_report

    earlier = Bundle.open(previous) if previous else None
    # A new bundle under another name has another default register.
    had_one = previous and any(Path(f"{default_register(previous)}{end}").exists() for end in ("", ".key"))
    beside = previous if previous and had_one else out
    snapshot = read_register(beside, register, register_key_file, enforces=False)
    if earlier and not unlearned:
        setup = from_previous(earlier, out, options, given)
    else:
        setup = from_models(base, unlearned or "", earlier, out, options, given)
    if setup.settings.recall and setup.settings.preset == "paper":
        raise UserError("--preset paper is the published method alone, so it takes no --recall.")
    tuned = tuned_threshold(earlier) if earlier and not (reset_threshold or max_false_refusals) else None
    inputs = fitting.FitRecords(**records, register=snapshot)
    print_fit_report(fitting.fit(setup, inputs, out, allow_removals, tuned, seed, effort), is_refit=bool(previous))
    if tuned:
        print(f"The tuned threshold of {tuned:g} was kept. --reset-threshold chooses it afresh.")
    if not register and default_register(beside) != default_register(out):
        print(f"Serve it with --register {default_register(beside)}.")
