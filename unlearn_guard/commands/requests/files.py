"""Commands that read or write many requests."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from unlearn_guard.commands.requests.options import BundleOption, Region, RegisterKeyFile, RegisterOption, opened
from unlearn_guard.commands.tables import print_table, printable

_SHOWN = 50


def import_file(
    file: Annotated[
        str, typer.Argument(help="A list of people, in any form that `fit --forget` takes.", show_default=False)
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show who was read, and store nothing.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="A row with an id drops what its request held and the row does not.")
    ] = False,
    column: Annotated[list[str] | None, typer.Option(metavar="ROLE=HEADER", help="Say what a column holds.")] = None,
    region: Region = None,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Add everyone in a file, or nobody if that fails. It only adds, and repeating it is harmless."""
    from guard.register import importing
    from probes.datasets.column_roles import parse_column_options
    from probes.datasets.records import describe, read_records
    from probes.progress import say, track, warn

    with opened(register, key_file, bundle, may_be_new=True) as (found, model):
        records = read_records(file, parse_column_options(column or []))
        say(f"{file}: {describe(records)}")
        imported = importing.requests_in(records, model.bundle if model else None, region)
        importer = importing.Importer(found, model, replace)
        if dry_run:
            changes = importer.preview(found.latest(), imported)
        else:
            changes = importer.store(imported, partial(track, label="Storing requests"))
    if dry_run or len(changes) <= _SHOWN:
        headers = ("Id", "Change", "Name", "Other identifiers", "Fields", "Records")
        print_table(headers, map(_cells, importing.outlines(changes, _SHOWN)))
    if dry_run and len(changes) > _SHOWN:
        print(f"And {len(changes) - _SHOWN:,} more.")
    for warning in importing.import_warnings(changes):
        warn(printable(warning))
    counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(one.kind for one in changes).items())
    print(
        f"Nothing was stored. Requests would be: {counts}." if dry_run else f"Requests in {found.location}: {counts}."
    )


def _cells(outline: dict[str, Any]) -> tuple[str, ...]:
    id, change, name, identifiers, fields, records, changed, dropped = outline.values()
    change += f" {', '.join(changed)}" * bool(changed) + f"; drops {', '.join(dropped)}" * bool(dropped)
    return id, change, name, "; ".join(identifiers), ", ".join(fields), str(records)


def export(
    out: Annotated[Path | None, typer.Option(help="Write this file, and not to standard output.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Also those that the bundle's model has unlearned.")] = False,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Write the requests that the model has not yet unlearned, as JSON Lines for `unlearn --forget`."""
    from guard.register.unlearning import forget_lines
    from probes.atomic import new_file
    from probes.progress import say, warn

    with opened(register, key_file, bundle) as (found, model):
        left_out = model.unlearned_ids(found) if model and not everyone else frozenset()
        chosen = [one for one in found.latest().values() if one.request and one.id not in left_out]
    if out:
        with new_file(out) as partial_file:
            partial_file.touch(0o600)
            with partial_file.open("w", encoding="utf-8") as file:
                file.writelines(forget_lines(chosen))
    else:
        sys.stdout.writelines(forget_lines(chosen, ensure_ascii=(sys.stdout.encoding or "utf-8").lower() != "utf-8"))
    say(
        f"Requests exported: {len(chosen):,}."
        + " Without --bundle, that is all of them." * (not model and not everyone)
    )
    if bare := sum(not (one.request.fields or one.request.records) for one in chosen if one.request):
        warn(f"{bare:,} of them have no field or record, so `unlearn` has only their names to work on.")
