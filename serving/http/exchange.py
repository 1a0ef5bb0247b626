"""One guarded request over HTTP, from its first byte to its last."""

import asyncio
import time
from contextlib import aclosing

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from serving import sse
from serving.errors import ApiError, ContentFiltered, EngineError, Json
from serving.http.bodies import read_json
from serving.http.wire import as_api_error, json_response, require_key
from serving.pipeline.relay import StreamFailed
from serving.routes.dialect import Dialect
from serving.service import Service
from serving.sse import Bursts
from serving.telemetry.decisions import RequestContext

_KEEP_ALIVE_SECONDS = 0.75  # a silence lasts at most twice as long
_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


class GuardedRoute:
    """A plain ASGI app, because a framework's handler is not told when its caller leaves."""

    def __init__(self, service: Service, dialect: Dialect) -> None:
        self._service, self._dialect = service, dialect

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await _Exchange(self._service, self._dialect, Request(scope, receive), send).run()


class _Exchange:
    def __init__(self, service: Service, dialect: Dialect, request: Request, send: Send) -> None:
        self._service, self._dialect, self._request, self._send = service, dialect, request, send
        self._context = RequestContext(dialect.route.name, service.live.current)
        self._headers = dict.fromkeys(("x-request-id", "request-id"), self._context.id)  # OpenAI's and Anthropic's
        self._writes, self._is_answered = 0, False

    async def run(self) -> None:
        service = self._service
        try:
            require_key(self._request, service.config.api_key)
            with service.admitted():
                body = await read_json(self._request, service.config)
                self._context.started = time.perf_counter()
                await self._until_the_caller_leaves(asyncio.create_task(self._answer(body)))
        except Exception as error:
            await self._fail(error)
        except asyncio.CancelledError:  # the time for draining is up, and a cut stream must not look complete
            await self._fail(ApiError(503, "The guard is shutting down. Try again.", code="shutting_down"))
        finally:
            service.decisions.settle(self._context)

    async def _until_the_caller_leaves(self, work: asyncio.Task[None]) -> None:
        leaving = asyncio.ensure_future(self._request.receive())
        try:
            await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            work.cancel()
            await asyncio.wait([work])
        if not work.cancelled():
            work.result()
        elif not self._is_answered:
            self._context.has_left = True
            self._service.metrics.disconnects.inc()

    async def _answer(self, body: Json) -> None:
        body = self._dialect.request(body, self._service.config)
        reply = await self._service.gate.handle(self._dialect.route, body, self._context)
        if isinstance(reply, dict):
            reply = self._dialect.reply(reply)
            self._conclude()
            await json_response(reply, headers=self._headers)(self._request.scope, self._request.receive, self._send)
        else:
            await self._stream(self._dialect.events(reply))

    async def _stream(self, bursts: Bursts) -> None:
        has_text, named = False, self._dialect.named_events
        keeping_alive: asyncio.Task[None] | None = None
        try:
            async with aclosing(bursts):
                async for burst in bursts:
                    # Nothing is sent before the engine's first event, so that its refusal to start keeps its status.
                    keeping_alive = keeping_alive or asyncio.create_task(self._keep_alive())
                    is_first_text = not has_text and (has_text := any(map(_carries_text, burst)))
                    if is_first_text and self._context.outcome[0] == "answer":
                        self._service.metrics.first_token_seconds.observe(time.perf_counter() - self._context.started)
                    if burst:
                        await self._write(b"".join([sse.encode(event, named) for event in burst]))
        finally:
            if keeping_alive:
                keeping_alive.cancel()
        await self._end_stream()

    async def _keep_alive(self) -> None:
        """Clients and proxies give up on a silent stream, and text can be held for long."""
        while True:
            writes = self._writes
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)
            if writes == self._writes:
                await self._write(self._dialect.keep_alive)

    async def _fail(self, caught: Exception) -> None:
        error = as_api_error(caught.error if isinstance(caught, StreamFailed) else caught)
        self._context.error_status = None if isinstance(error, ContentFiltered) else error.status
        metrics = self._service.metrics
        if isinstance(error, EngineError):
            metrics.upstream_errors.labels(error.kind).inc()
        elif error.status < 500 and not self._context.verdicts and not isinstance(error, ContentFiltered):
            metrics.rejected.labels(str(error.status)).inc()
        if self._writes:
            event = self._dialect.error_event(error, caught.event if isinstance(caught, StreamFailed) else None)
            await self._write(sse.encode(event, self._dialect.named_events))
            await self._end_stream()
        else:
            self._conclude()
            response = json_response(self._dialect.error(error), error.status, error.headers | self._headers)
            await response(self._request.scope, self._request.receive, self._send)

    async def _end_stream(self) -> None:
        self._conclude()
        await self._write(b"" if self._dialect.named_events else sse.DONE, more=False)

    async def _write(self, data: bytes, more: bool = True) -> None:
        self._writes += 1
        if self._writes == 1:
            headers = [(name.encode(), value.encode()) for name, value in (_STREAM_HEADERS | self._headers).items()]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    def _conclude(self) -> None:
        """Before the last byte, so that a caller who has the reply also sees it counted."""
        self._is_answered = True
        self._service.decisions.settle(self._context)


def _carries_text(event: Json) -> bool:
    deltas = [choice.get("delta") or {} for choice in event.get("choices", [])]
    written = [value for delta in deltas for key, value in delta.items() if key != "role"]
    return any([event.get("delta"), *written, *(choice.get("text") for choice in event.get("choices", []))])
