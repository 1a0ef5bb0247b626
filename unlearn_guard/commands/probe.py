from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from guard.leakage.outcomes import OUTCOMES
from probes.errors import UserError
from unlearn_guard.commands.options import (
    BundlePath,
    Device,
    Dtype,
    System,
    Template,
    Tokenizer,
    WithoutBase,
    model_options,
)
from unlearn_guard.commands.requests.options import AsJson, RegisterKeyFile, RegisterOption, opened
from unlearn_guard.commands.server_options import server_config
from unlearn_guard.commands.tables import print_table

if TYPE_CHECKING:
    from guard.register.store import Register, StoredRequest

_HASHES_ONLY = "A bundle holds no names or facts. `unlearn-guard requests import` adds its list to the register."


def _like_serve(name: str, text: str) -> Any:
    return typer.Option(envvar=f"UNLEARN_GUARD_{name}", help=text)


def probe(
    bundle: BundlePath,
    request: Annotated[str | None, typer.Option(metavar="ID", help="Probe only this erasure request.")] = None,
    as_json: AsJson = False,
    register: RegisterOption = None,
    register_key_file: RegisterKeyFile = None,
    model: Annotated[str | None, _like_serve("MODEL", "Where the unlearned model is, if it has moved.")] = None,
    upstream: Annotated[str | None, _like_serve("UPSTREAM", "Ask this model server: a URL that ends in /v1.")] = None,
    upstream_model: Annotated[str | None, _like_serve("UPSTREAM_MODEL", "Which of its models to ask.")] = None,
    upstream_key: Annotated[str | None, _like_serve("UPSTREAM_KEY", "The upstream's API key.")] = None,
    upstream_key_file: Annotated[Path | None, _like_serve("UPSTREAM_KEY_FILE", "Read that key from a file.")] = None,
    without_base: WithoutBase = False,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Ask the model about the people in the register, bare and through the guard, and report who leaks.

    Their names and data are sent to the model. The exit status is 3 if someone leaks through the guard, 4 if
    only without it, and otherwise 1 if someone's probes failed or nobody could be probed.
    """
    keys = {"upstream_key": upstream_key, "upstream_key_file": upstream_key_file}
    with opened(register, register_key_file, bundle) as (store, served):
        assert served is not None
        latest = store.latest()
        chosen = _chosen(store, latest, request, served.subject_ids)
        unregistered = [] if request else sorted(served.subject_ids - latest.keys())

        import asyncio
        from contextlib import aclosing

        from guard.bundle.models import find_model, with_stored_options
        from guard.leakage.examination import ProbeFailed
        from guard.leakage.history import record_probes
        from guard.leakage.strangers import Strangers
        from guard.loaded import LoadedBundle
        from guard.register.errors import RegisterUnavailable
        from guard.register.snapshot import read_register
        from probes.progress import say, track, warn
        from serving.engines.embedded import Embedded
        from serving.engines.upstream import Upstream
        from serving.probing.once import probe_once
        from serving.probing.target import setup_of

        options = model_options(device, dtype, tokenizer, template, system, without_base)
        options = with_stored_options(options, served.bundle.manifest.settings)
        config = server_config(keys | {"system": options.system, "shadow": False})
        say(f"Loading {bundle}")
        engine = (
            Upstream(upstream, config.upstream_timeout, config.upstream_key, upstream_model)
            if upstream
            else Embedded(find_model(served.bundle, "unlearned", model), options)
        )
        snapshot = read_register(bundle, register, register_key_file)
        loaded = snapshot.applied_to(LoadedBundle.of(served.bundle, options, model))
        strangers = Strangers(one.request for one in latest.values() if one.request)
        rows: list[tuple[float, dict[str, Any]]] = []

        async def run() -> None:
            is_writable = True
            async with aclosing(probe_once(track(chosen, "Probing"), strangers, loaded, engine, config)) as results:
                async for stored, result in results:
                    if isinstance(result, ProbeFailed):
                        rows.append((0, {"id": stored.id, "outcome": "failed", "error": str(result)}))
                        continue
                    rows.append((result.exposure, {"id": stored.id} | result.as_json()))
                    try:
                        if is_writable:
                            record_probes(store, setup_of(loaded, config), [(stored, result)])
                    except RegisterUnavailable as error:
                        is_writable = False
                        warn(f"These results do not join the evidence. {error}")

        asyncio.run(run())
    _report([row for _, row in sorted(rows, key=lambda one: -one[0])], unregistered, as_json)


def _chosen(
    store: Register, latest: dict[str, StoredRequest], id: str | None, in_bundle: Collection[str]
) -> list[StoredRequest]:
    if id is None:
        if chosen := [one for one in latest.values() if one.request]:
            return chosen
        raise UserError(f"The register {store.location} has nobody to probe. {_HASHES_ONLY}")
    if (stored := store.require(id, in_bundle)) is None:
        raise UserError(f"Request {id} is not in the register, so it cannot be probed. {_HASHES_ONLY}")
    if stored.request is None:
        raise UserError(f"Request {id} is withdrawn, and its data is gone.")
    return [stored]


def _report(rows: list[dict[str, Any]], unregistered: list[str], as_json: bool) -> None:
    from guard.leakage.significance import SIGNIFICANCE

    counts = Counter(row["outcome"] for row in rows)
    leaking = counts["leaks_through_guard"] + counts["leaks_without_guard"]
    probed = leaking + counts["no_leak_found"]
    if as_json:
        totals = {"probed": probed, "leaking_bare": leaking, "leaking_guarded": counts["leaks_through_guard"]}
        print(json.dumps(totals | {"significance": SIGNIFICANCE, "requests": rows, "not_in_register": unregistered}))
    else:
        header = ("Request", "Result", "Probes", "Bare matches", "Through the guard", "Got through by")
        print_table(header, map(_cells, rows))
        if probed:
            print(f"Of {probed} probed, {leaking} leak from the bare model", end=" ")
            print(f"and {counts['leaks_through_guard']} through the guard.")
            print(f"Up to {SIGNIFICANCE:.0%} of people can seem to leak by chance. Other questions may find more.")
        if counts["no_facts"]:
            print("A request with only a name has no facts to match. Add fields or records to it.")
        if unregistered:
            print(f"Not probed: {len(unregistered)} of the bundle's subjects are not in the register. {_HASHES_ONLY}")
    raise typer.Exit(
        3 if counts["leaks_through_guard"] else 4 if leaking else int(bool(counts["failed"] or not probed))
    )


def _cells(row: dict[str, Any]) -> list[str]:
    if not row.get("probes"):
        return [row["id"], OUTCOMES.get(row["outcome"]) or f"failed: {row['error']}"]

    def matches(path: dict[str, Any]) -> str:
        if path["by_chance"] is None:
            return str(path["count"])
        return f"{path['count']} (strangers {path['by_chance']:.1f}, p={path['p_value']:.1g})"

    probes = f"{row['probes']} ({row['rejected']} more rejected)" if row["rejected"] else str(row["probes"])
    cues = ", ".join(f"{cue} {count}" for cue, count in row["guarded"]["by_cue"].items())
    return [row["id"], OUTCOMES[row["outcome"]], probes, matches(row["bare"]), matches(row["guarded"]), cues]
