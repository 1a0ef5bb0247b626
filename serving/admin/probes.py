"""The admin route that lists probe results."""

from functools import partial

from fastapi import APIRouter, Depends
from starlette.responses import Response

from guard.leakage.history import leak_summary, most_exposed
from guard.leakage.significance import SIGNIFICANCE
from serving.admin.register_errors import as_api_errors
from serving.http.wire import json_response
from serving.register.replica import READ_SECONDS
from serving.register.threads import call_database
from serving.service import Service

_LISTED = 50


def probe_routes(service: Service) -> APIRouter:
    routes, register = APIRouter(dependencies=[Depends(as_api_errors)]), service.register

    def name_of(id: str) -> str | None:
        stored = register.replica.latest.get(id)
        return stored.request.name if stored and stored.request else None

    @routes.get("/probes")
    async def list_probes() -> Response:
        """The most exposed people first."""
        summary = await call_database(partial(leak_summary, register.store, SIGNIFICANCE), READ_SECONDS)
        results = await call_database(partial(most_exposed, register.store, _LISTED), READ_SECONDS)
        reply = {
            "every_seconds": service.config.probe_seconds or None,
            **{name: getattr(summary, name) for name in ("probed", "leaking_bare", "leaking_guarded")},
            **{state: summary.outcomes.get(state, 0) for state in ("waiting", "no_facts")},
            "most_exposed": [{"name": name_of(one["request"])} | one for one in results],
        }
        return json_response(reply, headers={"cache-control": "no-store"})

    return routes
