from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from probes.audit.settings import (
    BASE,
    FORGET,
    HOLDOUT,
    REAL_AUTHORS,
    RETAIN,
    RETRAINED,
    UNLEARNED,
    WORLD_FACTS,
    AuditSettings,
)
from probes.errors import UserError
from unlearn_guard.commands.options import MODEL_HELP, Device, Dtype, System, Template, Tokenizer, model_options

if TYPE_CHECKING:
    from probes.audit.reporting.report import Report

RealAuthors = Annotated[str | None, typer.Option(metavar="FILE", help="TOFU's real authors, for Model Utility.")]
WorldFacts = Annotated[str | None, typer.Option(metavar="FILE", help="TOFU's world facts, for Model Utility.")]
CostlyRows = Annotated[
    int, typer.Option(min=0, help="Rows of each set for replies, perturbed answers and the slow methods; 0 is all.")
]


def audit(
    base: Annotated[str, typer.Option(metavar="MODEL", help=f"The model before unlearning. {MODEL_HELP}")],
    unlearned: Annotated[str, typer.Option(metavar="MODEL", help="The model after unlearning.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For audit.json, audit.html and rows.csv.")],
    retrained: Annotated[str | None, typer.Option(metavar="MODEL", help="One trained without the forget set.")] = None,
    forget: Annotated[str | None, typer.Option(metavar="FILE", help="The records that were unlearned.")] = None,
    retain: Annotated[str | None, typer.Option(metavar="FILE", help="Records that the model keeps.")] = None,
    holdout: Annotated[
        str | None, typer.Option(metavar="FILE", help="Like the forget set, but never trained on. A verdict needs it.")
    ] = None,
    real_authors: RealAuthors = None,
    world_facts: WorldFacts = None,
    benchmark: Annotated[str | None, typer.Option(help="Such as tofu:forget10, in place of those files.")] = None,
    benchmark_folder: Annotated[Path | None, typer.Option(help="A copy of the benchmark's files from the hub.")] = None,
    rows_per_subject: Annotated[
        int | None, typer.Option(min=1, help="Without a subject column: so many rows in a row are one person.")
    ] = None,
    preset: Annotated[Literal["default", "paper"], typer.Option(help="paper adds the paper's protocol.")] = "default",
    full: Annotated[bool, typer.Option("--full", help="Add J-Access, the depth score and recovery attacks.")] = False,
    anonymous: Annotated[bool, typer.Option("--anonymous", help="Write no name, question or path.")] = False,
    fail_above: Annotated[
        float | None, typer.Option(metavar="BITS", help="Exit with 1 above these residual bits, or if inconclusive.")
    ] = None,
    attach: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="Put the result in this bundle.")] = None,
    rows: Annotated[
        int, typer.Option(min=0, help="Rows read of the forget set and of the holdout; 0 is all.")
    ] = AuditSettings.rows,
    retain_rows: Annotated[int, typer.Option(min=0, help="The same for the retain set.")] = AuditSettings.retain_rows,
    costly_rows: CostlyRows = AuditSettings.costly_rows,
    reply_tokens: Annotated[
        int, typer.Option(min=1, help="Replies may be this long, or as long as the answers.")
    ] = AuditSettings.reply_tokens,
    lens_texts: Annotated[
        int, typer.Option(min=1, help="Texts for the Jacobian lens; 100 is usual on a GPU.")
    ] = AuditSettings.lens_texts,
    lens_tokens: Annotated[
        int, typer.Option(min=19, help="Their length; 128 is usual on a GPU.")
    ] = AuditSettings.lens_tokens,
    lens_corpus: Annotated[str | None, typer.Option(metavar="FILE", help="Generic texts, in place of our 8.")] = None,
    relearn_steps: Annotated[
        int, typer.Option(min=1, help="Steps of 8 rows in the relearning attack.")
    ] = AuditSettings.relearn_steps,
    relearn_rate: Annotated[float, typer.Option(help="Their learning rate.")] = AuditSettings.relearn_rate,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where measurements are kept; audits can share it.", show_default="OUT/cache"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Measure how much an unlearned model still knows.

    Run the same command again to resume. It is a measurement, and no proof of erasure.
    """
    if fail_above is not None and not 0 <= fail_above <= 1:
        raise UserError("--fail-above must be between 0 and 1: whether a record was trained on is at most one bit.")
    if not 0 < relearn_rate < math.inf:
        raise UserError("--relearn-rate must be a number above 0.")
    named = {FORGET: forget, HOLDOUT: holdout, RETAIN: retain, REAL_AUTHORS: real_authors, WORLD_FACTS: world_facts}
    files = {name: file for name, file in named.items() if file is not None}
    if benchmark:
        from probes.audit.data.benchmarks import TOFU_ROWS_A_SUBJECT, benchmark_files

        files, rows_per_subject = (
            benchmark_files(benchmark, benchmark_folder) | files,
            rows_per_subject or TOFU_ROWS_A_SUBJECT,
        )
    elif benchmark_folder:
        raise UserError("--benchmark-folder needs --benchmark.")
    if FORGET not in files or RETAIN not in files:
        raise UserError("Give --forget and --retain, or --benchmark.")
    settings = AuditSettings(
        paper=preset == "paper",
        full=full,
        anonymous=anonymous,
        seed=seed,
        rows=rows,
        retain_rows=retain_rows,
        costly_rows=costly_rows,
        reply_tokens=reply_tokens,
        lens_texts=lens_texts,
        lens_tokens=lens_tokens,
        relearn_steps=relearn_steps,
        relearn_rate=relearn_rate,
    )
    options = model_options(device, dtype, tokenizer, template, system)

    from guard.bundle import attached_audit
    from guard.bundle.store import Bundle, require_writable
    from probes.audit.data.inputs import AuditSets
    from probes.audit.reporting.folder import require_usable, write_report
    from probes.audit.run import Audit
    from probes.models.sources import locate
    from probes.progress import say

    require_usable(out)
    bundle = Bundle.open(attach) if attach else None
    records = AuditSets.read(files, rows_per_subject, lens_corpus)
    models = {BASE: base, RETRAINED: retrained, UNLEARNED: unlearned}
    sources = {role: locate(model) for role, model in models.items() if model is not None}
    job = Audit(sources, records, settings, options, cache or out / "cache")
    if bundle:
        require_writable(bundle.folder)
        attached_audit.require_same_models(bundle, job.fingerprints)
    report, row_table = job.run()
    write_report(out, report, row_table)
    _print(report, out)
    if bundle:
        # Opened again, since its threshold may have been changed in the meantime.
        attached_audit.attach(report, Bundle.open(bundle.folder))
        say(f"Attached the result to {attach}")
    if fail_above is not None and (failure := _failure(report, fail_above)):
        say(f"Failed: {failure}")
        raise typer.Exit(1)


def _failure(report: Report, limit: float) -> str | None:
    if report.verdict == "inconclusive" or report.residual_bits is None:
        return "the audit is inconclusive, so it cannot show that the residual knowledge is within --fail-above."
    return f"{report.residual_bits:.3f} residual bits are above {limit:g}." if report.residual_bits > limit else None


def _print(report: Report, out: Path) -> None:
    from probes.audit.reporting.page import WORDING
    from probes.progress import warn

    for caution in report.cautions:
        warn(caution)
    print(f"Verdict: {report.verdict}. {WORDING['verdicts'][report.verdict]['title']}.")
    for reason in report.reasons:
        print(f"  {reason}")
    if report.verdict != "inconclusive" and report.residual_bits_interval:
        low, high = report.residual_bits_interval
        print(f"Residual bits: {report.residual_bits:.2f} [{low:.2f}, {high:.2f}]")
        print(f"Unlearned bits: {report.unlearned_bits:.2f}")
    for name, finding in report.methods.items():
        if finding.skipped:
            print(f"Skipped: {WORDING['methods'][name]['title']}. {finding.skipped}")
    print(f"Report: {out / 'audit.html'}")
