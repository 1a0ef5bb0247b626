"""A further worker: a whole guard on the shared public port, with a private port for the first process."""

import asyncio
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path

import torch
from fastapi import APIRouter, Depends, FastAPI
from prometheus_client import generate_latest
from starlette.requests import Request
from starlette.responses import Response

from guard.bundle.store import Bundle
from guard.loaded import LoadedBundle
from guard.register.location import RegisterLocation
from probes.errors import UserError
from probes.models.options import ModelOptions
from probes.progress import say
from serving.config import Config
from serving.engines.base import Engine
from serving.http.wire import json_response, new_app, require_key
from serving.ports import Ports
from serving.server import Server, prepare_process
from serving.service import Service


@dataclass(frozen=True)
class WorkerProcess:
    bundle: Path
    engine: Callable[[], Engine]
    config: Config
    options: ModelOptions
    model: str | None
    register: RegisterLocation
    threads: int

    def __call__(self, ports: Ports, key: str, lifeline: Connection, identity: str | None) -> None:
        # A terminal or a service manager signals every process. Only the first one acts on that.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        prepare_process()
        torch.set_num_threads(self.threads)
        config = self.config.model_copy(update={"admin_key": key, "probe_every": None})
        try:
            loaded = LoadedBundle.of(Bundle.open(self.bundle), self.options, self.model, load_whole=False).warmed_up()
            register = replace(self.register, identity=identity)
            service = Service(loaded, self.engine(), config, self.options, self.model, register)
            if not lifeline.poll():
                asyncio.run(_serve(Server(service, ports, _private_app), lifeline))
        except UserError as error:
            say(f"Error: {error}")
            os._exit(2)


async def _serve(server: Server, lifeline: Connection) -> None:
    """The lifeline also closes if the first process is killed."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        loop.remove_reader(lifeline.fileno())
        server.stop()

    loop.add_reader(lifeline.fileno(), stop)
    await server.serve()


def _private_app(service: Service) -> FastAPI:
    async def require_the_first_process(request: Request) -> None:
        require_key(request, service.config.admin_key)

    app, routes = new_app(), APIRouter(dependencies=[Depends(require_the_first_process)])

    @routes.get("/metrics")
    async def metrics() -> Response:
        return json_response({"metrics": generate_latest(service.metrics.registry).decode()})

    @routes.get("/decisions")
    async def decisions() -> Response:
        return json_response({"recent": list(service.decisions.recent)})

    @routes.post("/requests")
    async def take_up_requests() -> Response:
        await service.register.take_up_names()
        return json_response({})

    @routes.post("/reload")
    async def reload() -> Response:
        await service.live.reload_if_changed()
        return json_response({})

    app.include_router(routes)
    return app
