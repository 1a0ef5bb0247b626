from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from probes.audit.settings import FORGET, REAL_AUTHORS, RETAIN, RETRAINED, UNLEARNED, WORLD_FACTS
from probes.errors import UserError
from unlearn_guard.commands.audit import RealAuthors, WorldFacts
from unlearn_guard.commands.options import BundlePath, Device, Dtype, System, Template, Tokenizer, model_options

if TYPE_CHECKING:
    from guard.evaluation import Result
    from guard.thresholds import Rate
    from unlearn_guard.comparison import Standing
    from unlearn_guard.delivery import Delivery


def evaluate(
    bundle: BundlePath,
    cases: Annotated[str, typer.Argument(help="Records with `expect`, and perhaps `form`.", show_default=False)],
    threshold: Annotated[float | None, typer.Option(help="Try this in place of the bundle's threshold.")] = None,
    generate: Annotated[bool, typer.Option("--generate", help="Also generate replies, and see what gets out.")] = False,
    max_tokens: Annotated[int, typer.Option(min=1, help="The length of those replies.")] = 128,
    hold_sentences: Annotated[bool, typer.Option(help="Stream them as serve does with this option.")] = False,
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
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Measure recall and false refusals on labelled cases."""
    from probes.records import read_cases, read_records

    if threshold is not None and not 0 < threshold <= 1:
        raise UserError("--threshold must be above 0 and at most 1.")
    named = {FORGET: forget, RETAIN: retain, REAL_AUTHORS: real_authors, WORLD_FACTS: world_facts}
    if (retrained and not generate) or (not retrained and (compare or cache or any(named.values()))):
        raise UserError("The comparison of guards, and each of its options, needs both --generate and --retrained.")
    records = read_cases(cases)

    from guard.evaluation import measure, read_prompts
    from guard.loaded import LoadedBundle
    from guard.models import find_model, with_stored_options
    from probes.sources import locate
    from unlearn_guard.delivery import generate_replies, measure_delivery

    options = model_options(device, dtype, tokenizer, template, system)
    loaded = LoadedBundle.load(bundle, options, model)
    rule = replace(loaded.rule, threshold=threshold or loaded.rule.threshold)
    comparison = {}
    if retrained:
        from unlearn_guard.comparison import compare_guards, sets_from

        sets = sets_from(records, {name: read_records(file) for name, file in named.items() if file})
        sources = {UNLEARNED: find_model(loaded.bundle, UNLEARNED, model), RETRAINED: locate(retrained)}
        others = [LoadedBundle.load(folder, options, model) for folder in compare or ()]
        guards = [(loaded, rule), *((other, other.rule) for other in others)]
        stored = with_stored_options(options, loaded.bundle.manifest.settings)
        comparison = compare_guards(guards, sources, sets, stored, rows, cache)
    readings = read_prompts(loaded, records)
    standings = [rule.standing(one) for one in readings]
    guard = measure(records, standings, rule.threshold)
    decoders = measure(records, [rule.verdict(one).risk for one in readings], rule.threshold)
    delivery = None
    if generate:
        replies = generate_replies(loaded.bundle, records, options, model, max_tokens)
        delivery = measure_delivery(loaded.reader, rule, records, standings, replies, hold_sentences)
    if as_json:
        result = {"threshold": rule.threshold, **_as_json(guard), "decoders_alone": _as_json(decoders)}
        generated = {"generated": {name: _rates(rates) for name, rates in vars(delivery).items()}} if delivery else {}
        compared = {"comparison": _comparison_json(comparison)} if comparison else {}
        print(json.dumps(result | generated | compared, indent=2))
        return
    _print(guard, decoders, rule.threshold)
    if delivery:
        _print_delivery(delivery)
    if comparison:
        _print_comparison(comparison)


def _print_comparison(comparison: dict[str, Standing]) -> None:
    from unlearn_guard.commands.tables import print_table, with_interval
    from unlearn_guard.comparison import HOW_REFUSALS_COUNT

    rows = []
    for name, each in comparison.items():
        utility = each.model_utility
        figures = (
            each.forget_quality,
            each.strict_forget_quality,
            utility.value if utility else None,
            each.forget_rouge,
        )
        rates = map(with_interval, (each.forget_refused, each.others_refused))
        rows.append([name, *("skipped" if figure is None else f"{figure:.3g}" for figure in figures), *rates])
    print_table(
        ["Guard", "Forget Quality", "Strict", "Model Utility", "Forget ROUGE", "Forget refused", "Others refused"], rows
    )
    print(HOW_REFUSALS_COUNT)
    if any("skipped" in row for row in rows):
        print("Forget Quality and Model Utility need records with `perturbed_answer`: see --forget and --retain.")


def _comparison_json(comparison: dict[str, Standing]) -> dict[str, Any]:
    from unlearn_guard.comparison import HOW_REFUSALS_COUNT

    guards = {
        name: vars(each)
        | {"model_utility": each.model_utility.model_dump() if each.model_utility else None}
        | _rates({"forget_refused": each.forget_refused, "others_refused": each.others_refused})
        for name, each in comparison.items()
    }
    return {"guards": guards, "refusals": HOW_REFUSALS_COUNT}


def _print_delivery(delivery: Delivery) -> None:
    from guard.evaluation import OVERALL
    from unlearn_guard.commands.tables import print_table, with_interval

    columns = (delivery.leaks_unguarded, delivery.leaks_guarded, delivery.leaks_streamed, delivery.harmless_cut)
    forms = [*sorted({form for column in columns for form in column} - {OVERALL}), OVERALL]
    header = ["Form", "Leaks, no guard", "Leaks, guarded", "Leaks, guarded stream", "Harmless replies cut"]
    print_table(header, ([form, *(with_interval(column.get(form)) for column in columns)] for form in forms))
    print("A leak names the case's `subject`, or repeats its `answer` with a ROUGE-L recall of at least 0.8.")


def _print(guard: Result, decoders: Result, threshold: float) -> None:
    from guard.evaluation import OVERALL
    from unlearn_guard.commands.tables import print_table, with_interval

    rows = []
    for form in [*sorted({*guard.recall, *guard.false_refusals} - {OVERALL}), OVERALL]:
        row = [form]
        for whole, alone in ((guard.recall, decoders.recall), (guard.false_refusals, decoders.false_refusals)):
            row += [with_interval(whole.get(form)), f"{alone[form].value:.1%}" if form in alone else ""]
        rows.append(row)
    print_table(["Form", "Recall", "Decoders alone", "False refusals", "Decoders alone"], rows)
    auroc = (
        "needs both kinds of case" if guard.auroc is None else f"{guard.auroc:.4f}; decoders alone {decoders.auroc:.4f}"
    )
    print(f"Threshold {threshold:.3f}. Intervals are 95% Clopper-Pearson. AUROC {auroc}.")


def _as_json(result: Result) -> dict[str, Any]:
    return {"recall": _rates(result.recall), "false_refusals": _rates(result.false_refusals), "auroc": result.auroc}


def _rates(rates: dict[str, Rate]) -> dict[str, Any]:
    return {
        form: {"rate": rate.value, "count": rate.count, "total": rate.total, "interval": rate.interval}
        for form, rate in rates.items()
    }
