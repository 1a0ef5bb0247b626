"""Reading requests and writing JSON, for both ports."""

import asyncio
import hmac
import json
from typing import Any, NoReturn

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from guard.extraction import MAX_NESTING, Unscorable
from serving.config import Config
from serving.errors import ApiError, Json, bad_request


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    # ASCII escapes carry the lone surrogates that JSON allows and UTF-8 does not.
    return Response(json.dumps(value, separators=(",", ":")), status, headers, "application/json")


def error_response(error: ApiError, headers: dict[str, str] | None = None) -> Response:
    return json_response(error.body, error.status, error.headers | (headers or {}))


def new_app() -> FastAPI:
    """An app with exactly the routes that are added to it, whose errors are all in OpenAI's form."""
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None, redirect_slashes=False)

    async def handle(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return error_response(ApiError(error.status_code, f"{error.detail}."), dict(error.headers or {}))
        return error_response(
            error if isinstance(error, ApiError) else bad_request(str(error), getattr(error, "param", None))
        )

    for kind in (HTTPException, ApiError, Unscorable):
        app.add_exception_handler(kind, handle)
    return app


def require_key(request: Request, key: str | None) -> None:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    offered = [bearer.strip() if scheme.lower() == "bearer" else "", request.headers.get("x-api-key", "")]
    if key is not None and not any(hmac.compare_digest(one.encode("latin-1"), key.encode()) for one in offered):
        raise ApiError(401, "The API key is missing or wrong.", code="invalid_api_key")


async def read_json(request: Request, config: Config) -> Json:
    too_large = ApiError(413, f"The request is larger than the limit of {config.max_body_bytes} bytes.")
    if int(request.headers.get("content-length", 0)) > config.max_body_bytes:
        raise too_large
    data = bytearray()
    try:
        async with asyncio.timeout(config.body_timeout):
            async for chunk in request.stream():
                data += chunk
                if len(data) > config.max_body_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, "The request's body did not arrive in time.") from None
    try:
        body = json.loads(data, parse_constant=_not_json, parse_float=_finite)
    except (ValueError, RecursionError):
        raise bad_request("The request's body is not valid JSON.") from None
    if not isinstance(body, dict):
        raise bad_request("The request's body must be a JSON object.")
    if _is_too_deep(body):
        raise bad_request(f"The request is nested more than {MAX_NESTING} levels deep.")
    return body


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


def _finite(digits: str) -> float:
    number = float(digits)
    return number if abs(number) != float("inf") else _not_json(digits)


def _is_too_deep(body: Json) -> bool:
    level: list[Any] = [body]
    for _ in range(MAX_NESTING):
        inner = (value for outer in level for value in (outer.values() if isinstance(outer, dict) else outer))
        level = [value for value in inner if isinstance(value, dict | list)]
    return bool(level)
