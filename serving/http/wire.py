"""What both ports share: keys, and JSON replies with errors in OpenAI's form."""

import hmac
import json
import re
import traceback
from typing import Any

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from guard.text.extraction import Unscorable
from serving.errors import ApiError, bad_request
from serving.telemetry.decisions import log

_ADDRESS = re.compile(r"(?:localhost|[\d.]+|\[[\da-f:]+\])(?::\d+)?")


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    # ASCII escapes carry the lone surrogates that JSON allows and UTF-8 does not.
    return Response(json.dumps(value, separators=(",", ":")), status, headers, "application/json")


def error_response(error: ApiError, headers: dict[str, str] | None = None) -> Response:
    return json_response(error.body, error.status, error.headers | (headers or {}))


def as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, Unscorable):
        return bad_request(str(error), error.param)
    # The exception's own message could quote the request, so only its kind and place are logged.
    log.error("Unexpected %s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return ApiError(500, "The guard failed on this request.")


def new_app() -> FastAPI:
    """An app with exactly the routes that are added to it, whose errors are all in OpenAI's form."""
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None, redirect_slashes=False)

    async def no_such_route(_: Request, error: Any) -> Response:
        return error_response(ApiError(error.status_code, f"{error.detail}."), dict(error.headers or {}))

    app.add_exception_handler(HTTPException, no_such_route)
    app.add_middleware(_answering_errors)
    return app


def _answering_errors(app: ASGIApp) -> ASGIApp:
    """Starlette's own last resort raises the exception again, and uvicorn then logs its message."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except Exception as error:
            await error_response(as_api_error(error))(scope, receive, send)

    return answer


def require_key(request: Request, key: str | None) -> None:
    if key is None and _is_from_another_origin(request):
        raise ApiError(403, "A page of another origin needs a guard that has --api-key.", code="origin_not_allowed")
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    offered = [bearer.strip() if scheme.lower() == "bearer" else "", request.headers.get("x-api-key", "")]
    if key is not None and not any(hmac.compare_digest(one.encode("latin-1"), key.encode()) for one in offered):
        raise ApiError(401, "The API key is missing or wrong.", code="invalid_api_key")


def _is_from_another_origin(request: Request) -> bool:
    """Under a host name, another site can pass for this one by pointing its own name here."""
    if (origin := request.headers.get("origin")) is None:
        return request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    host = request.headers.get("host", "")
    return origin.partition("://")[2] != host or not _ADDRESS.fullmatch(host)
