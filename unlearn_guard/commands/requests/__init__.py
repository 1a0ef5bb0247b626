"""`unlearn-guard requests`: the register of erasure requests."""

import typer

from unlearn_guard.commands.requests.changing import add, allow, init, require_second_identifier, withdraw
from unlearn_guard.commands.requests.files import export, import_file
from unlearn_guard.commands.requests.reading import evidence, list_requests, show, why

requests = typer.Typer(
    help="Add, withdraw and explain erasure requests. Running servers follow within a second.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
requests.command()(init)
requests.command()(add)
requests.command("import")(import_file)
requests.command("list")(list_requests)
for command in (show, withdraw, allow, require_second_identifier, evidence, why, export):
    requests.command()(command)
