"""Finding the register, and the bundle that goes with it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guard.register.location import SUFFIX, RegisterLocation, registers_in
from probes.errors import UserError
from unlearn_guard.commands.demo import DEMO_BUNDLE

if TYPE_CHECKING:
    from guard.bundle.store import Bundle
    from guard.register.served_model import ServedModel
    from guard.register.store import Register

RequestId = Annotated[str, typer.Argument(metavar="ID", help="The erasure request's id.", show_default=False)]
RegisterOption = Annotated[
    str | None,
    typer.Option(
        "--register",
        envvar="UNLEARN_GUARD_REGISTER",
        help="A SQLite file or a PostgreSQL URL. The default lies beside the bundle: guard.register for guard.bundle.",
    ),
]
RegisterKeyFile = Annotated[
    Path | None,
    typer.Option(
        "--register-key-file",
        envvar="UNLEARN_GUARD_REGISTER_KEY_FILE",
        help="The key that encrypts the register. The default lies beside a SQLite file.",
    ),
]
BundleOption = Annotated[
    Path | None,
    typer.Option("--bundle", envvar="UNLEARN_GUARD_BUNDLE", help="The bundle that is served.", show_default=False),
]
Region = Annotated[str | None, typer.Option(metavar="CC", help="The country of phone numbers without a country code.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@contextmanager
def opened(
    register: str | None, key_file: Path | None, bundle: Path | None, may_be_new: bool = False
) -> Iterator[tuple[Register, ServedModel | None]]:
    from guard.register.served_model import ServedModel
    from guard.register.store import Register

    location, bundle = located(register, key_file, bundle)
    model = ServedModel(open_bundle(bundle)) if bundle else None
    with closing(Register(location)) as found:
        if not may_be_new:
            found.require_no_loss()
        yield found, model


def located(register: str | None, key_file: Path | None, bundle: Path | None) -> tuple[RegisterLocation, Path | None]:
    if not (register or bundle):
        register, bundle = _in_working_folder()
    location = RegisterLocation.of(bundle or "", register, key_file)
    return location, bundle or _bundle_beside(location)


def open_bundle(folder: Path) -> Bundle:
    """The word demo stands for the bundle that comes with the package."""
    from guard.bundle.store import Bundle

    return Bundle.open(DEMO_BUNDLE if str(folder) == "demo" and not _is_bundle(folder) else folder)


def _in_working_folder() -> tuple[str | None, Path | None]:
    """Its one register, or where it has none its one bundle."""
    registers = registers_in(Path())
    found = registers or sorted(filter(_is_bundle, Path().iterdir()))
    if len(found) != 1:
        names = ", ".join(path.name for path in found[:5])
        cause = f"There are several here: {names}" if found else "This folder holds neither"
        raise UserError(f"Give --register or --bundle. {cause}.")
    return (str(found[0]), None) if registers else (None, found[0])


def _bundle_beside(location: RegisterLocation) -> Path | None:
    if location.path is None or location.path.suffix != SUFFIX:
        return None
    return next(filter(_is_bundle, [location.path.with_suffix(".bundle"), location.path.with_suffix("")]), None)


def _is_bundle(folder: Path) -> bool:
    from guard.bundle.store import MANIFEST

    return os.path.isfile(folder / MANIFEST)  # noqa: PTH113 (Path's raises for a folder that cannot be read)
