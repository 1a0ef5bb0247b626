"""The `unlearn-guard` command."""

import errno
import os
import sys

import typer

from probes.errors import UserError
from unlearn_guard.commands.export import export

app = typer.Typer(
    help="Guard a language model that was told to forget something.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, and so prompts and names
)
for command in (export,):
    app.command()(command)


@app.callback()
def _root() -> None:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")


def main() -> None:
    try:
        app(prog_name="unlearn-guard")
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        cause = "The disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror or str(error)
        _fail(f"{cause}: {error.filename}" if error.filename else f"{cause}.")


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
