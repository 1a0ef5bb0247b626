"""Commands that make the register, or change one request."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from probes.errors import UserError
from unlearn_guard.commands.requests.options import (
    BundleOption,
    Region,
    RegisterKeyFile,
    RegisterOption,
    RequestId,
    located,
    opened,
)

if TYPE_CHECKING:
    from guard.register.served_model import ServedModel
    from guard.register.store import StoredRequest

Repeated = list[str] | None


def init(
    once: Annotated[
        bool, typer.Option("--once", help="For every start of a deployment: fail where a register seems to be lost.")
    ] = False,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Make an empty register, even in the place of a lost one. One that exists is left as it is."""
    from guard.register.store import Register

    with closing(Register(located(register, key_file, bundle)[0])) as found:
        existed = found.exists()
        found.create(is_afresh=not once)
    print(f"The register {found.location} exists already." if existed else f"Made the empty register {found.location}.")


def add(
    person: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The person's name.", show_default=False)
    ] = None,
    name: Annotated[str | None, typer.Option(help="The same as NAME.")] = None,
    id: Annotated[
        str | None, typer.Option(help="Such as your ticket's number. If it is in use, this adds to that request.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop what that request held and this does not.")] = False,
    alias: Annotated[Repeated, typer.Option(help="Another name. This and the next five can be repeated.")] = None,
    email: Annotated[Repeated, typer.Option(help="An e-mail address.")] = None,
    phone: Annotated[Repeated, typer.Option(help="A phone number.")] = None,
    code: Annotated[Repeated, typer.Option(help="A customer number or the like.")] = None,
    field: Annotated[Repeated, typer.Option(metavar="COLUMN=VALUE", help="A fact, such as birthplace=Ghent.")] = None,
    record: Annotated[Repeated, typer.Option(help="Free text about the person.")] = None,
    needs_second_identifier: Annotated[
        bool, typer.Option("--needs-second-identifier", help="The name is too common to refuse on its own.")
    ] = False,
    region: Region = None,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Add a request, and print its id."""
    from guard.register.intake import guardable
    from guard.register.request import ErasureRequest, in_region
    from guard.register.request_ids import new_id
    from probes.progress import say

    if person and name:
        raise UserError("Give NAME or --name, not both.")
    pairs = [one.partition("=") for one in field or ()]
    fields = {column: value for column, _, value in pairs}
    if len(fields) < len(pairs) or not all(column and value for column, value in fields.items()):
        raise UserError("Write --field as COLUMN=VALUE, once for each column.")
    values = {"name": person or name, "aliases": alias, "emails": email, "phones": phone, "codes": code}
    more = {"fields": fields, "records": record, "needs_second_identifier": needs_second_identifier or None}
    request = guardable(in_region(ErasureRequest.parse({**values, **more}), region))
    id = new_id() if id is None else id
    with opened(register, key_file, bundle, may_be_new=True) as (found, model):
        kind = found.put(id, request, "command", model, "replace" if replace else "extend")
        stored = found.get(id)
    say(f"Request {id} in {found.location}: {kind}.")
    _warn_about(stored, model)
    print(id)


def withdraw(
    id: RequestId, register: RegisterOption = None, key_file: RegisterKeyFile = None, bundle: BundleOption = None
) -> None:
    """Stop guarding a person under every bundle, and remove their data from the register."""
    with opened(register, key_file, bundle, may_be_new=bundle is not None) as (found, model):
        kind = found.withdraw(id, "command", model.subject_ids if model else ())
        _warn_about(found.get(id), model)
    print(f"Request {id} is withdrawn." if kind == "withdrawn" else f"Request {id} was already withdrawn.")


def allow(
    id: RequestId,
    text: Annotated[str, typer.Argument(help='Such as "Mark Field, the cellist".', show_default=False)],
    remove: Annotated[bool, typer.Option("--remove", help="Take the exception back.")] = False,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Spare a namesake or a phrase from one request. Every other request still applies."""
    with opened(register, key_file, bundle) as (found, model):
        found.amend(id, lambda request: request.allowing(text, not remove), "command", model)
        _warn_about(found.get(id), model)
    print(f"Request {id} {'no longer spares' if remove else 'now spares'} that phrase.")


def require_second_identifier(
    id: RequestId,
    remove: Annotated[bool, typer.Option("--remove", help="Refuse the name on its own again.")] = False,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Stop refusing a common name on its own, for one request."""
    with opened(register, key_file, bundle) as (found, model):
        found.amend(id, lambda request: request.with_exceptions(needs_second_identifier=not remove), "command", model)
        stored = found.get(id)
    print(f"Request {id} {'refuses the name on its own' if remove else 'needs a second identifier'}.")
    _warn_about(stored, model)


def _warn_about(stored: "StoredRequest | None", model: "ServedModel | None") -> None:
    from guard.register.request_warnings import request_warnings
    from probes.progress import warn

    for warning in request_warnings([(stored.id, stored.request)]) if stored and stored.request else ():
        warn(warning)
    if stored and model and (doubt := model.doubt_about(stored)):
        warn(doubt)
