"""The public port: a fixed list of routes. Nothing else is forwarded."""

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from serving.errors import ApiError, Json
from serving.http.exchange import GuardedRoute
from serving.http.wire import json_response, new_app, require_key
from serving.routes.chat import Chat
from serving.routes.completions import Completions
from serving.routes.dialect import Dialect
from serving.routes.messages.dialect import Messages
from serving.routes.responses import Responses
from serving.service import Service


def public_app(service: Service) -> FastAPI:
    app = new_app()
    messages = Messages()
    for dialect in (Dialect(Chat()), Dialect(Completions()), Dialect(Responses()), messages):
        app.router.routes.append(Route(dialect.path, GuardedRoute(service, dialect), methods=["POST"]))

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, caught: HTTPException) -> Response:
        error = ApiError(caught.status_code, f"{caught.detail}.")
        body = messages.error(error) if request.url.path.startswith(messages.path) else error.body
        return json_response(body, error.status, dict(caught.headers or {}))

    async def served_model(request: Request) -> Json:
        require_key(request, service.config.api_key)
        await service.is_ready()  # which asks an upstream what it serves now
        created = int(service.live.current.bundle.manifest.created.timestamp())
        card = {"id": service.engine.name, "object": "model", "created": created, "owned_by": "unlearn-guard"}
        return card | ({"max_model_len": length} if (length := service.engine.context_length) else {})

    @app.get("/v1/models")
    async def models(request: Request) -> Response:
        return json_response({"object": "list", "data": [await served_model(request)]})

    @app.get("/v1/models/{name:path}")
    async def model(request: Request, name: str) -> Response:
        if (served := await served_model(request))["id"] != name:
            raise ApiError(404, "That model is not served here.", "model", "model_not_found")
        return json_response(served)

    @app.get("/health")
    async def health() -> Response:
        return json_response({"status": "alive"})

    @app.get("/ready")
    async def ready() -> Response:
        if not await service.is_ready():
            cause = "The register cannot be read" if service.is_engine_ready else "The model server is not ready"
            raise ApiError(503, f"{cause}.", code="not_ready")
        return json_response({"status": "ready"})

    return app
