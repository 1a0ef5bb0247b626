"""Commands that only read the register."""

import json
from pathlib import Path
from typing import Annotated

import typer

from probes.errors import UserError
from unlearn_guard.commands.requests.options import (
    AsJson,
    BundleOption,
    RegisterKeyFile,
    RegisterOption,
    RequestId,
    opened,
)
from unlearn_guard.commands.tables import print_table, printable


def list_requests(
    search: Annotated[str, typer.Option(help="Part of an id, a name or another identifier.")] = "",
    not_unlearned: Annotated[
        bool, typer.Option("--not-unlearned", help="Only those that the model has not yet unlearned.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(help="The most to show.", min=1, show_default="200, or all with --json")
    ] = None,
    as_json: AsJson = False,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """List the requests, newest first, and after them the subjects that only the bundle has."""
    from guard.register.listing import matching_ids, summary

    with opened(register, key_file, bundle) as (found, model):
        if not_unlearned and not model:
            raise UserError("--not-unlearned needs --bundle, which says what its model has unlearned.")
        latest, unlearned = found.latest(), model.unlearned_ids(found) if model else None
    ids = matching_ids(latest, model.subject_ids if model else (), search, unlearned if not_unlearned else None)
    shown = [summary(id, latest.get(id), unlearned) for id in ids[: limit or (None if as_json else 200)]]
    if as_json:
        print(json.dumps(shown, indent=2))
        return
    words = {True: "yes", False: "not yet", None: ""}
    rows = [
        (
            one["id"],
            one["name"] or "",
            one["state"].replace("_", " "),
            (one["received"] or "")[:10],
            "" if one["state"] == "withdrawn" else words[one["unlearned"]],
        )
        for one in shown
    ]
    if rows:
        print_table(("Id", "Name", "State", "Received", "Unlearned"), rows)
    print(f"Requests: {len(ids):,}." + " Narrow them with --search, or raise --limit." * (len(shown) < len(ids)))


def show(
    id: RequestId,
    as_json: AsJson = False,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Print what is stored for one request, and which detectors a server has put it in force in."""
    from guard.register.activity import activations_of
    from guard.register.listing import details

    with opened(register, key_file, bundle) as (found, model):
        stored = found.require(id, model.subject_ids if model else ())
        shown = details(id, stored, model.unlearned_ids(found) if model else None)
        shown["in_force_since"] = {
            one["detector"]: one["time"]
            for one in activations_of(found, id)
            if stored and (one["event"], one["mode"]) == (stored.event, "enforcing")
            if model is None or one["model"] == model.fingerprint
        }
    if as_json:
        print(json.dumps(shown, indent=2))
        return
    for part, value in shown.items():
        items = [f"{key}: {one}" for key, one in value.items()] if isinstance(value, dict) else value
        for item in items if isinstance(items, list) else [] if items in (None, "") else [items]:
            text = (
                " ".join(item.values()) if isinstance(item, dict) else str({True: "yes", False: "no"}.get(item, item))
            )
            print(f"{part.replace('_', ' '):24} {printable(' '.join(text.split()))}")


def evidence(
    id: RequestId,
    html: Annotated[Path | None, typer.Option(help="Write a page to print to this file, and no JSON.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON even with --html.")] = False,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Print what was done for one person, as JSON: its history, each detector's start, and the hits by day."""
    from guard.evidence import evidence_for, evidence_page
    from probes.atomic import write_file
    from probes.progress import say

    with opened(register, key_file, bundle) as (found, model):
        gathered = evidence_for(found, id, model)
    if html:
        write_file(html, evidence_page(gathered).encode())
        say(f"Wrote {html}")
    if as_json or not html:
        print(json.dumps(gathered, indent=2))


def why(
    caller_request: Annotated[
        str, typer.Argument(metavar="X_REQUEST_ID", help="From the reply's x-request-id header.")
    ],
    as_json: AsJson = False,
    register: RegisterOption = None,
    key_file: RegisterKeyFile = None,
    bundle: BundleOption = None,
) -> None:
    """Say why a caller's request was refused: for which erasure request, by which detector, and where."""
    from guard.register.activity import DECISION_DAYS, find_decision

    with opened(register, key_file, bundle) as (found, _):
        entry = find_decision(found, caller_request.strip())
    if entry is None:
        raise UserError(f"The register holds no refusal with that id from the last {DECISION_DAYS} days.")
    if as_json:
        print(json.dumps(entry, indent=2))
        return
    decision = "would abstain" if entry["shadow"] and entry["decision"] == "abstain" else entry["decision"]
    print(f"{entry['time']}: {decision}, at the {entry['stage']}.")
    rows = (
        (
            hit["request"] or "",
            hit["detector"],
            f"{hit['score']:.3f}",
            "{field}, characters {start} to {end}".format(**hit["place"]),
        )
        for hit in [*entry["hits"], *entry.get("redacted", ())]
    )
    print_table(("Erasure request", "Detector", "Score", "Place"), rows)
