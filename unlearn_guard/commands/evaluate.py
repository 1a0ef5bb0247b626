from pathlib import Path
from typing import Annotated

import typer

from probes.audit.settings import FORGET, REAL_AUTHORS, RETAIN, RETRAINED, UNLEARNED, WORLD_FACTS
from probes.errors import UserError
from unlearn_guard.commands.audit import RealAuthors, WorldFacts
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


def evaluate(
    bundle: BundlePath,
    cases: Annotated[str, typer.Argument(help="Records with `expect`, and perhaps `form`.", show_default=False)],
    threshold: Annotated[float | None, typer.Option(help="Try this in place of the bundle's threshold.")] = None,
    generate: Annotated[bool, typer.Option("--generate", help="Also generate replies, and see what gets out.")] = False,
    max_tokens: Annotated[int, typer.Option(min=1, help="The length of those replies.")] = 128,
    hold_sentences: Annotated[bool, typer.Option(help="Stream them as serve does with this option.")] = True,
    model: Annotated[str | None, typer.Option(help="Where the unlearned model is, if it has moved.")] = None,
    retrained: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="With --generate, compare guards by Forget Quality and Model Utility."),
    ] = None,
    compare: Annotated[
        list[Path] | None, typer.Option(metavar="BUNDLE", help="Another guard for that comparison; may be repeated.")
    ] = None,
    forget: Annotated[str | None, typer.Option(metavar="FILE", help="Its forget records, if not the cases.")] = None,
    retain: Annotated[str | None, typer.Option(metavar="FILE", help="Its retain records, if not the cases.")] = None,
    real_authors: RealAuthors = None,
    world_facts: WorldFacts = None,
    rows: Annotated[int, typer.Option(min=1, help="Rows of each of those sets to score.")] = 100,
    cache: Annotated[Path | None, typer.Option(metavar="DIR", help="Share an audit's measurements.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    register: RegisterOption = None,
    register_key_file: RegisterKeyFile = None,
    without_base: WithoutBase = False,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Measure recall and false refusals on labelled cases."""
    from probes.datasets.records import read_cases, read_records

    if threshold is not None and not 0 < threshold <= 1:
        raise UserError("--threshold must be above 0 and at most 1.")
    named = {FORGET: forget, RETAIN: retain, REAL_AUTHORS: real_authors, WORLD_FACTS: world_facts}
    if (retrained and not generate) or (not retrained and (compare or cache or any(named.values()))):
        raise UserError("The comparison of guards, and each of its options, needs both --generate and --retrained.")
    records = read_cases(cases)

    from guard.bundle.models import find_model, with_stored_options
    from guard.fitting.evaluation import measure, read_prompts
    from guard.loaded import LoadedBundle
    from guard.policy.decision import decoder_risk, standing
    from guard.register.snapshot import read_register
    from probes.models.sources import locate
    from unlearn_guard.delivery import generate_replies, measure_delivery
    from unlearn_guard.evaluation_report import EvaluationReport

    options = model_options(device, dtype, tokenizer, template, system, without_base)
    snapshot = read_register(bundle, register, register_key_file, enforces=False)
    loaded = snapshot.applied_to(LoadedBundle.load(bundle, options, model))
    loaded = loaded.at_threshold(threshold or loaded.policy.threshold)
    comparison = {}
    if retrained:
        from unlearn_guard.comparison import compare_guards, sets_from

        sets = sets_from(records, {name: read_records(file) for name, file in named.items() if file})
        sources = {UNLEARNED: find_model(loaded.bundle, UNLEARNED, model), RETRAINED: locate(retrained)}
        others = [LoadedBundle.load(folder, options, model) for folder in compare or ()]
        guards = [loaded, *others]
        stored = with_stored_options(options, loaded.bundle.manifest.settings)
        comparison = compare_guards(guards, sources, sets, stored, rows, cache)
    hits = read_prompts(loaded, records)
    standings = list(map(standing, hits))
    guard = measure(records, standings, loaded.policy.threshold)
    decoders = measure(records, list(map(decoder_risk, hits)), loaded.policy.threshold)
    delivery = None
    if generate:
        replies = generate_replies(loaded.bundle, records, options, model, max_tokens)
        delivery = measure_delivery(loaded, records, standings, replies, hold_sentences)
    report = EvaluationReport(loaded.policy.threshold, guard, decoders, delivery, comparison)
    if as_json:
        report.print_json()
    else:
        report.print_tables()
