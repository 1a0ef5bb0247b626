"""The admin routes of the register."""

import asyncio
from collections.abc import Callable, Set
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from fastapi import APIRouter, Depends
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from guard.evidence import evidence_for, evidence_page
from guard.register.activity import DECISION_DAYS, find_decision
from guard.register.errors import UnknownRequest
from guard.register.intake import guardable
from guard.register.listing import details, matching_ids, summary
from guard.register.request import ErasureRequest
from guard.register.request_ids import new_id, require_valid_id
from guard.register.request_warnings import request_warnings
from guard.register.unlearning import forget_lines
from serving.admin.bodies import ExceptionBody, ExportQuery, ListBody, SearchBody, described, read_body, read_query
from serving.admin.register_errors import as_api_errors
from serving.admin.uploads import import_upload
from serving.errors import ApiError, Json
from serving.http.bodies import read_json
from serving.http.wire import json_response
from serving.register.replica import READ_SECONDS
from serving.register.reporter import PAUSE_SECONDS
from serving.register.threads import call_database
from serving.service import Service

_PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


class _RequestId(PathConvertor):
    regex = "(?s:.+)"  # an id can hold a slash, and one with a line break is to be refused, not cut short


register_url_convertor("request_id", _RequestId())


def request_routes(service: Service) -> APIRouter:
    live, config, store = service.register, service.config, service.register.store

    async def read_bundles_ids() -> None:
        await asyncio.to_thread(lambda: live.served.model.subject_ids)  # the first time, it can take seconds

    routes = APIRouter(dependencies=[Depends(as_api_errors), Depends(read_bundles_ids)])

    def described_request(id: str, form: Callable[..., Json], unlearned: Set[str]) -> Json:
        return form(id, live.replica.latest.get(id), unlearned) | {"status": live.served.status(id)}

    async def changed(id: str, change: Callable[[], str]) -> Response:
        kind = await live.write(change, lambda _: [id])
        await service.workers.take_up_requests()
        stored = live.replica.latest.get(id)
        warnings = (
            await asyncio.to_thread(request_warnings, [(id, stored.request)]) if stored and stored.request else []
        )
        reply = described_request(id, details, await live.unlearned_ids())
        reply |= {"change": kind, "warnings": warnings + live.served.warnings(id) + live.replica.warnings}
        is_new = kind in ("added", "reinstated")
        return json_response(
            reply, 201 if is_new else 200, _PRIVATE | ({"location": f"/requests/{quote(id, ':')}"} if is_new else {})
        )

    async def page(asked: ListBody, search: str = "") -> Response:
        await live.refresh_if_possible()
        unlearned, latest = await live.unlearned_ids(), dict(live.replica.latest)
        left_out = unlearned if asked.not_unlearned else None
        ids = await asyncio.to_thread(matching_ids, latest, live.served.model.subject_ids, search, left_out)
        end = asked.offset + asked.limit
        requests = [described_request(id, summary, unlearned) for id in ids[asked.offset : end]]
        return json_response(
            {"requests": requests, "total": len(ids), "next_offset": end if end < len(ids) else None}, headers=_PRIVATE
        )

    @routes.get("/requests")
    async def list_requests(request: Request) -> Response:
        return await page(read_query(ListBody, request))

    @routes.post("/requests/search", openapi_extra=described(SearchBody))
    async def search_requests(request: Request) -> Response:
        asked = await read_body(SearchBody, request, config)
        return await page(asked, asked.search)

    @routes.post("/requests/import")
    async def import_requests(request: Request) -> Response:
        imported = await import_upload(service, request)
        await service.workers.take_up_requests()
        return json_response(imported, headers=_PRIVATE)

    @routes.post("/requests", openapi_extra=described(ErasureRequest))
    async def add_request(request: Request) -> Response:
        body = await read_json(request, config)
        id = require_valid_id(str(own)) if (own := body.pop("id", None)) is not None else new_id()
        parsed = await asyncio.to_thread(lambda: guardable(ErasureRequest.parse(body)))
        return await changed(id, partial(store.put, id, parsed, "api", live.served.model, "conflict"))

    @routes.put("/requests/{id:request_id}", openapi_extra=described(ErasureRequest))
    async def put_request(id: str, request: Request) -> Response:
        body = await read_json(request, config)
        parsed = await asyncio.to_thread(lambda: guardable(ErasureRequest.parse(body)))
        return await changed(id, partial(store.put, id, parsed, "api", live.served.model))

    @routes.patch("/requests/{id:request_id}", openapi_extra=described(ExceptionBody))
    async def change_exceptions(id: str, request: Request) -> Response:
        asked = await read_body(ExceptionBody, request, config)
        return await changed(id, partial(store.amend, id, asked.applied_to, "api", live.served.model))

    @routes.delete("/requests/{id:request_id}")
    async def withdraw_request(id: str) -> Response:
        return await changed(id, partial(store.withdraw, id, "api", live.served.model.subject_ids))

    @routes.get("/requests/{id:request_id}/evidence")
    async def get_evidence(id: str, request: Request) -> Response:
        with suppress(TimeoutError):
            await asyncio.wait_for(live.reporter.flush(), 2)
        found = await call_database(partial(evidence_for, store, id, live.served.model, config.shadow), READ_SECONDS)
        if request.query_params.get("format") == "html" or request.headers.get("accept", "").startswith("text/html"):
            return HTMLResponse(evidence_page(found), headers=_PRIVATE)
        return json_response(found | {"status": live.served.status(id)}, headers=_PRIVATE)

    @routes.get("/requests/{id:request_id}")
    async def get_request(id: str) -> Response:
        is_fresh = await live.refresh_if_possible()
        if id not in live.replica.latest and id not in live.served.model.subject_ids:
            raise UnknownRequest(id) if is_fresh else ApiError(503, "The register cannot be read just now.")
        reply = described_request(id, details, await live.unlearned_ids())
        return json_response(reply | {"warnings": live.served.warnings(id)}, headers=_PRIVATE)

    @routes.get("/export")
    async def export(request: Request) -> Response:
        unlearned: Set[str] = frozenset()
        if read_query(ExportQuery, request).all:
            await live.refresh_if_possible()  # this can be the last copy
        else:
            await live.replica.refresh()
            unlearned = await call_database(partial(live.served.model.unlearned_ids, store), READ_SECONDS)
        lines = forget_lines([one for one in live.replica.latest.values() if one.id not in unlearned])
        return Response(await asyncio.to_thread("".join, lines), headers=_PRIVATE, media_type="application/jsonl")

    @routes.get("/decisions/{id}")
    async def why(id: str) -> Response:
        entry = next((entry for entry in await service.recent_decisions() if entry["request_id"] == id), None)
        for seconds in (0, 3 * PAUSE_SECONDS):  # another replica may be about to write it
            if entry is None:
                await asyncio.sleep(seconds)
                entry = await call_database(partial(find_decision, store, id), READ_SECONDS)
        if entry is None:
            known = f"No refusal with that id is recorded in the last {DECISION_DAYS} days."
            raise ApiError(404, f"{known} A request that was answered is known only to its replica, for a short time.")
        return json_response(entry, headers=_PRIVATE)

    return routes
