"""The `unlearn-guard` command."""

import errno
import io
import os
import sys

import typer

from guard.policy.verdict import ScoringError
from probes.errors import UserError
from unlearn_guard.commands.audit import audit
from unlearn_guard.commands.demo import demo
from unlearn_guard.commands.evaluate import evaluate
from unlearn_guard.commands.export import export
from unlearn_guard.commands.fit import fit
from unlearn_guard.commands.probe import probe
from unlearn_guard.commands.requests import requests
from unlearn_guard.commands.score import score
from unlearn_guard.commands.serve import SERVE_CONTEXT, serve
from unlearn_guard.commands.train import train
from unlearn_guard.commands.tune import tune
from unlearn_guard.commands.unlearn import unlearn

app = typer.Typer(
    help="Guard a language model that was told to forget something.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # rendering help with rich would double its time
    pretty_exceptions_enable=False,  # they would print local variables, and so prompts and names
)
for command in (demo, audit, fit, serve, probe, score, evaluate, tune, train, unlearn, export):
    app.command(context_settings=SERVE_CONTEXT if command is serve else None)(command)
app.add_typer(requests, name="requests")


@app.callback()
def _root() -> None:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # PyTorch's threads spin while they wait. Beside another busy process, such as vLLM, that slows both badly.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not crash the report in an ASCII locale
    try:
        app(prog_name="unlearn-guard")
    except UserError as error:
        _fail(str(error))
    except ScoringError as error:
        _fail(f"Could not score. {error}", status=1)
    except OSError as error:
        cause = "The disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror or str(error)
        _fail(f"{cause}: {error.filename}" if error.filename else f"{cause}.")


def _fail(message: str, status: int = 2) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
