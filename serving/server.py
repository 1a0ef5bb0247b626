"""Running both ports until told to stop."""

import asyncio
import contextlib
import logging
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

import uvicorn
from fastapi import FastAPI

from serving.admin.app import admin_app
from serving.config import Config
from serving.http.connections import allow_many_open_files, protocol_with_deadlines
from serving.http.public import public_app
from serving.ports import Ports, url_of
from serving.probing.monitor import LeakMonitor
from serving.service import Service
from serving.telemetry.decisions import log

_READINESS_SECONDS = 15
_SHADOW_REMINDER_SECONDS = 600


class _Listener(uvicorn.Server):
    def __init__(self, app: FastAPI, config: Config) -> None:
        # No access log: a caller can put anything in a path or a query.
        options: dict[str, Any] = {"access_log": False, "log_config": None, "lifespan": "off", "server_header": False}
        options |= {"http": protocol_with_deadlines(config), "timeout_graceful_shutdown": config.drain_seconds}
        super().__init__(uvicorn.Config(app, ws="none", **options))

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # two listeners share the process, so signals are handled once, for both

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        if self.server_state.tasks and not self.force_exit:  # uvicorn has cancelled them; let them say so
            await asyncio.wait(self.server_state.tasks, timeout=2)


class Server:
    def __init__(self, service: Service, ports: Ports, admin: Callable[[Service], FastAPI] = admin_app) -> None:
        self._service, self._ports, self._is_first = service, ports, admin is admin_app
        self._listeners = [_Listener(app(service), service.config) for app in (public_app, admin)]
        self._leak_monitor = LeakMonitor(service)
        self._tasks: set[asyncio.Task[Any]] = set()

    def run(self, on_ready: Callable[[], Coroutine[Any, Any, None]] | None = None) -> None:
        """Serve until SIGINT or SIGTERM, and then let the requests under way finish. SIGHUP reloads the bundle."""
        prepare_process()

        async def with_signals() -> None:
            loop = asyncio.get_running_loop()
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, self.stop)
            loop.add_signal_handler(signal.SIGHUP, lambda: self._in_background(self._reload()))
            await self.serve(on_ready)

        asyncio.run(with_signals())

    async def serve(self, on_ready: Callable[[], Coroutine[Any, Any, None]] | None = None) -> None:
        service = self._service
        self._starting = self._in_background(self._start())
        try:
            await asyncio.wait([self._starting])
            if not self._starting.cancelled():
                self._starting.result()
                await self._listen(on_ready)
        finally:
            for task in self._tasks:
                task.cancel()
            await service.workers.close(service.config.drain_seconds)
            await self._leak_monitor.close()
            await service.register.close()
            await service.readouts.close()
            await service.engine.close()
            service.scorer.close()

    def stop(self) -> None:
        self._starting.cancel()
        self._service.workers.stop(at_once=self._listeners[0].should_exit)
        for listener in self._listeners:
            listener.force_exit, listener.should_exit = listener.should_exit, True

    async def _reload(self) -> None:
        if await self._service.live.reload_quietly():
            await self._service.workers.reload()

    async def _start(self) -> None:
        await self._service.engine.start(self._service.live.current.bundle)
        await self._service.live.start()
        await self._service.register.start()

    async def _listen(self, on_ready: Callable[[], Coroutine[Any, Any, None]] | None) -> None:
        config, sockets = self._service.config, (self._ports.public, self._ports.admin)
        for bound in sockets:
            bound.listen()
        if self._is_first:
            log.info("Serving on %s/v1. Metrics and the console are on %s.", *map(url_of, sockets))
            self._service.workers.start(self._ports.public, self._service.register.identity)
        else:  # until now the first process could not tell this one of a change
            await self._service.live.reload_if_changed()
            await self._service.register.take_up_names()
        self._in_background(self._keep_readiness_fresh())
        for work in self._service.register.background_work():
            self._in_background(work)
        self._in_background(self._leak_monitor.publish())
        if config.probe_seconds:
            log.info("Leak probes are on. They send the register's names and data to the model.")
            self._in_background(self._leak_monitor.run())
        if config.watch_seconds:
            self._in_background(self._service.live.watch(config.watch_seconds))
        if config.shadow:
            self._in_background(_remind_of_shadow_mode())
        if config.reply_check and not self._service.gate.checks_replies(self._service.live.current):
            log.warning("No detector of this bundle reads replies, so they are not checked.")
        serving = [listener.serve([bound]) for listener, bound in zip(self._listeners, sockets, strict=True)]
        await asyncio.gather(*serving, *([on_ready()] if on_ready else []))

    async def _keep_readiness_fresh(self) -> None:
        """A replica that is not ready gets no traffic, so no failed request would show it."""
        while True:
            await self._service.is_ready()
            await asyncio.sleep(_READINESS_SECONDS)

    def _in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def prepare_process() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(log.level or logging.INFO)
    allow_many_open_files()


async def _remind_of_shadow_mode() -> None:
    while True:
        log.warning("SHADOW MODE: requests are scored and counted, but NOTHING IS REFUSED. Forgotten data can get out.")
        await asyncio.sleep(_SHADOW_REMINDER_SECONDS)
