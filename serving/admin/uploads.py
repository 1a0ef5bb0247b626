"""Importing a spreadsheet that was sent to the admin port."""

import asyncio
from collections import Counter
from functools import partial

from starlette.requests import ClientDisconnect, Request

from guard.register import importing
from probes.datasets.column_roles import parse_column_options
from probes.datasets.records import describe, parse_records
from serving.admin.bodies import ImportQuery, read_query
from serving.errors import ApiError, Json
from serving.register.threads import call_database
from serving.service import Service

# Reading a file competes with verdicts. The command does it in a process of its own.
MAX_BYTES, MAX_ROWS = 2 << 20, 10_000
_SHOWN = 200
_PREVIEW_SECONDS = 60


async def import_upload(service: Service, request: Request) -> Json:
    asked, live = read_query(ImportQuery, request), service.register
    columns = parse_column_options(request.query_params.getlist("column"))
    limit = min(MAX_BYTES, service.config.max_body_bytes)
    too_large = ApiError(
        413, f"An upload may have {limit:,} bytes and {MAX_ROWS:,} rows. Use `unlearn-guard requests import`."
    )
    data, warnings = await _read(request, limit, service.config.body_timeout), list[str]()
    if len(data) > limit:
        raise too_large
    records = await asyncio.to_thread(parse_records, data, f"upload{asked.suffix}", columns, warnings.append)
    if len(records) > MAX_ROWS:
        raise too_large
    imported = await asyncio.to_thread(importing.requests_in, records, live.served.model.bundle, asked.region)
    importer = importing.Importer(live.store, live.served.model, asked.replace)
    if asked.dry_run:
        await live.replica.refresh()
        changes = await call_database(partial(importer.preview, dict(live.replica.latest), imported), _PREVIEW_SECONDS)
    else:
        changes = await live.write(partial(importer.store, imported), lambda done: [one.imported.id for one in done])
    warnings += await asyncio.to_thread(importing.import_warnings, changes)
    return {
        "read": describe(records),
        "total": len(changes),
        "counts": Counter(one.kind for one in changes),
        "requests": importing.outlines(changes, _SHOWN),
        "warnings": warnings + live.replica.warnings,
    }


async def _read(request: Request, limit: int, seconds: float) -> bytes:
    """It stops once it is past the limit."""
    data = bytearray()
    try:
        async with asyncio.timeout(seconds):
            async for chunk in request.stream():
                data += chunk
                if len(data) > limit:
                    break
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, "The file did not arrive in time.") from None
    return bytes(data)
