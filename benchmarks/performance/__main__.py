"""Measure what the guard costs, and print a Markdown table. Exit status 1 means that a row failed to run."""

import os
import platform
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import psutil
import torch
import typer

from benchmarks.performance import (
    classifiers,
    engines,
    gpu,
    holding,
    memory,
    neighbour,
    proxy,
    recall,
    redaction,
    scorer,
    verdicts,
)
from benchmarks.performance.bench import Bench
from benchmarks.performance.results import Failed, Result, Skipped, table
from guard.bundle.store import Bundle
from probes.errors import UserError
from probes.progress import say
from unlearn_guard.commands.demo import DEMO_BUNDLE

ROWS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "forward": verdicts.against_a_forward_pass,
    "roberta": classifiers.against_roberta,
    "ban-topics": classifiers.against_ban_topics,
    "callers": scorer.with_many_callers,
    "vllm": engines.against_bare_vllm,
    "follow-ups": recall.work_on_harmless_prompts,
    "long-chat": recall.work_on_long_chat,
    "read-outs": recall.through_vllm,
    "neighbour": neighbour.beside_the_largest_bodies,
    "hold-back": holding.in_a_harmless_stream,
    "redaction": redaction.by_rows,
    "proxy": proxy.against_litellm,
    "chat": scorer.late_in_a_chat,
    "length": verdicts.by_length,
    "peak-memory": memory.on_a_long_prompt,
    "subjects": verdicts.by_subjects,
    "weights": memory.of_weights,
    "embedded": engines.embedded_under_load,
    "gpu": gpu.at_the_size_of_llama,
}
_ROOT = Path(__file__).resolve().parents[2]
OWN_TEXT = [str(_ROOT / "guard/fitting/background.jsonl"), str(_ROOT / "benchmarks/prose.txt")]


def main(
    bundle: Annotated[Path, typer.Argument(help="Its model is measured too.", show_default="the demo's")] = DEMO_BUNDLE,
    only: Annotated[list[str] | None, typer.Option(help=f"Rows to run, of: {', '.join(ROWS)}.")] = None,
    text: Annotated[
        list[str] | None, typer.Option(help="Harmless records to draw text from.", show_default="the repository's")
    ] = None,
    large_bundle: Annotated[Path | None, typer.Option(help="A bundle with 1,000 subjects, on the same models.")] = None,
    vllm: Annotated[str, typer.Option(help="The executable of a vLLM that runs on the CPU.")] = "vllm",
    litellm: Annotated[str, typer.Option(help="The executable of LiteLLM's proxy.")] = "litellm",
    llm_guard_python: Annotated[str | None, typer.Option(help="The Python of an environment with LLM Guard.")] = None,
    effort: Annotated[float, typer.Option(min=0, help="Scales the number of rounds.")] = 1.0,
    cases: Annotated[str | None, typer.Option(help="Labelled cases, for the rows on recall.")] = None,
) -> None:
    """Measure what the guard costs, each figure beside its baseline, and print a Markdown table."""
    names = [name for given in only or ROWS for name in given.split(",")]
    if unknown := [name for name in names if name not in ROWS]:
        raise UserError(f"There is no row called {unknown[0]}. The rows are: {', '.join(ROWS)}.")
    for folder in filter(None, (bundle, large_bundle)):
        Bundle.open(folder)
    with tempfile.TemporaryDirectory(prefix="unlearn-guard-") as scratch:
        bench = Bench(
            bundle, text or OWN_TEXT, Path(scratch), effort, large_bundle, vllm, litellm, llm_guard_python, cases
        )
        say(f"Drawing text from {len(bench.passages):,} passages")
        results, skipped, failed = _measured(bench, names)
    print("\n\n".join(filter(None, [table(results), "\n".join(skipped + failed), _machine()])))
    raise typer.Exit(1 if failed else 0)


def _measured(bench: Bench, names: Sequence[str]) -> tuple[list[Result], list[str], list[str]]:
    results, skipped, failed = [], [], []
    for number, name in enumerate(names, 1):
        say(f"[{number}/{len(names)}] {name}")
        start = time.monotonic()
        try:
            for result in ROWS[name](bench):
                results.append(result)
                say("  " + " | ".join(filter(None, result.cells)))
        except Skipped as reason:
            skipped.append(f"- Not run: `{name}`, because {reason}.")
        except (Failed, UserError, OSError) as error:  # the other rows took minutes, and are still worth printing
            failed.append(f"- Failed: `{name}`. {error}")
        say(f"  {time.monotonic() - start:.0f} s")
    return results, skipped, failed


def _machine() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    processor = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    hardware = f"{processor}, {psutil.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB"
    software = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers"))
    threading = [f"{name}={value}" for name, value in sorted(os.environ.items()) if name.startswith("OMP_")]
    threads = ", ".join([f"threads: {torch.get_num_threads()}", *threading])
    return f"{hardware}; Python {platform.python_version()}, {software}; {threads}."


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers are stopped too
    try:
        typer.run(main)
    except UserError as error:
        say(f"Error: {error}")
        sys.exit(2)
