"""The admin port: metrics for anyone who can reach it, and everything else for the holder of the admin key."""

import asyncio
import errno
from dataclasses import asdict

from fastapi import APIRouter, Depends, FastAPI
from filelock import Timeout
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import Response

from guard.policy.verdict import ScoringError
from probes.errors import UserError
from serving.admin import console, litellm
from serving.admin.bodies import ScoreBody, ThresholdBody, described, read_body
from serving.admin.probes import probe_routes
from serving.admin.requests import request_routes
from serving.errors import ApiError
from serving.http.wire import json_response, new_app, require_key
from serving.service import Service
from serving.workers.metrics import joined


def admin_app(service: Service) -> FastAPI:
    config, live = service.config, service.live

    # The key travels only in a header that a browser never adds by itself, so another site's page can do nothing here.
    async def require_admin(request: Request) -> None:
        if config.admin_key is None:
            raise ApiError(403, "The admin routes are off. Start the server with --admin-key.")
        try:
            require_key(request, config.admin_key)
        except ApiError as error:
            raise ApiError(401, "The admin key is missing or wrong.", code=error.code) from None

    app, keyed = new_app(), APIRouter(dependencies=[Depends(require_admin)])

    def in_use() -> Response:
        return json_response({"threshold": live.current.policy.threshold, "bundle": live.current.bundle.identity})

    @app.get("/metrics")
    async def metrics() -> Response:
        page = generate_latest(service.metrics.registry)
        if service.workers.others:
            page = await asyncio.to_thread(joined, {0: page.decode()} | await service.workers.metrics())
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    @app.get("/console")
    async def console_page(request: Request) -> Response:
        # The page holds no data. Without the key it is the sign-in form that goes with the refusal.
        try:
            await require_admin(request)
        except ApiError as error:
            return console.page(error.status)
        return console.page(200)

    @keyed.get("/state")
    async def state() -> Response:
        return json_response(await console.state(service), headers={"cache-control": "no-store"})

    @keyed.get("/openapi.json", include_in_schema=False)
    async def description() -> Response:
        return json_response(app.openapi())

    @keyed.post("/score", openapi_extra=described(ScoreBody))
    async def score(request: Request) -> Response:
        body, loaded = await read_body(ScoreBody, request, config), live.current.asking_both
        conversation = body.conversation
        try:
            with service.admitted():
                hits = await service.gate.read(loaded, conversation)
                verdict = asdict(loaded.policy.verdict(hits)) | {"threshold": loaded.policy.threshold}
                if body.words:
                    texts = [text for text in conversation.texts if text.kind == "prompt"]
                    pairs = zip(texts, await service.scorer.read(loaded, conversation, texts), strict=True)
                    verdict["words"] = [
                        await asyncio.to_thread(console.heat_map, text.content, own) for text, own in pairs
                    ]
        except ScoringError as error:
            service.metrics.scorer_errors.inc()
            raise ApiError(503, str(error), code="could_not_score") from None
        return json_response(verdict)

    @keyed.get("/threshold")
    async def threshold() -> Response:
        return in_use()

    @keyed.put("/threshold", openapi_extra=described(ThresholdBody))
    @keyed.post("/threshold", openapi_extra=described(ThresholdBody))
    async def set_threshold(request: Request) -> Response:
        value = (await read_body(ThresholdBody, request, config)).threshold
        try:
            await live.set_threshold(value)
        except (UserError, Timeout) as error:
            raise ApiError(409, f"The threshold was not changed. {error}") from None
        except OSError as error:
            status = 507 if error.errno in (errno.ENOSPC, errno.EDQUOT) else 409
            raise ApiError(
                status, f"The threshold was not changed: the manifest cannot be written ({error.strerror})."
            ) from None
        await service.workers.reload()
        return in_use()

    @keyed.post("/reload")
    async def reload() -> Response:
        try:
            await live.reload()
        except UserError as error:
            raise ApiError(422, f"The old bundle is still in use. {error}", code="bad_bundle") from None
        await service.workers.reload()
        return in_use()

    @keyed.post(litellm.PATH)
    async def litellm_guardrail(request: Request) -> Response:
        return json_response(await litellm.answer(service, request))

    keyed.include_router(request_routes(service))
    keyed.include_router(probe_routes(service))
    app.include_router(keyed)
    return app
