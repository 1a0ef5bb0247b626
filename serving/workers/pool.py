"""The first process's side: it starts the other workers, keeps them in step, and gathers what they report."""

import asyncio
import multiprocessing
import secrets
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import aiohttp

from serving.errors import Json
from serving.ports import Ports, url_of
from serving.telemetry.decisions import log

# From its ports, the key of the private one, a pipe that closes when it is to stop, and the register's identity.
RunWorker = Callable[[Ports, str, Connection, str | None], None]  # it must be picklable
RegisterIdentity = Callable[[], Awaitable[str | None]]

_REPORT_SECONDS, _CHANGE_SECONDS = 5, 600
_LONGEST_PAUSE = 60


@dataclass(frozen=True)
class _Worker:
    process: BaseProcess
    url: str
    lifeline: Connection


class WorkerPool:
    def __init__(self, run: RunWorker | None = None, others: int = 0) -> None:
        self._run, self.others, self._key = run, others, secrets.token_urlsafe(24)
        self._workers: dict[int, _Worker] = {}
        self._supervising: list[asyncio.Task[None]] = []

    def start(self, public: socket.socket, identity: RegisterIdentity) -> None:
        """Each takes callers once it has loaded. The first process is worker 0."""
        numbers = range(1, self.others + 1)
        self._supervising = [asyncio.create_task(self._supervise(number, public, identity)) for number in numbers]

    def stop(self, at_once: bool = False) -> None:
        for task in self._supervising:
            task.cancel()
        for worker in self._workers.values():
            worker.process.kill() if at_once else worker.lifeline.close()

    async def close(self, seconds: float) -> None:
        self.stop()
        if exits := [asyncio.create_task(_exit_of(worker.process)) for worker in self._workers.values()]:
            await asyncio.wait(exits, timeout=seconds)
            self.stop(at_once=True)
            await asyncio.wait(exits)

    async def take_up_requests(self) -> None:
        await self._require("/requests")

    async def reload(self) -> None:
        await self._require("/reload")

    async def metrics(self) -> dict[int, str]:
        return {at: report["metrics"] for at, report in (await self._reports("/metrics")).items()}

    async def recent_decisions(self) -> list[Json]:
        return [entry for report in (await self._reports("/decisions")).values() for entry in report["recent"]]

    async def _require(self, path: str) -> None:
        """A worker that cannot follow would answer what the others refuse, so it is replaced."""

        async def require(number: int, worker: _Worker) -> None:
            try:
                await self._call("POST", worker.url + path, _CHANGE_SECONDS)
            except aiohttp.ClientConnectorError:
                pass  # it is still loading, and catches up after it has begun to listen
            except (aiohttp.ClientError, TimeoutError):
                log.error("Worker %s could not take up a change.", number)
                worker.process.kill()

        await asyncio.gather(*(require(*one) for one in self._workers.items()))

    async def _reports(self, path: str) -> dict[int, Json]:
        calls = {at: self._call("GET", one.url + path, _REPORT_SECONDS) for at, one in self._workers.items()}
        reports = await asyncio.gather(*calls.values(), return_exceptions=True)
        return {at: report for at, report in zip(calls, reports, strict=True) if isinstance(report, dict)}

    async def _call(self, method: str, url: str, seconds: float) -> Json:
        headers, timeout = {"x-api-key": self._key}, aiohttp.ClientTimeout(seconds)
        async with aiohttp.request(method, url, headers=headers, timeout=timeout, raise_for_status=True) as response:
            return dict(await response.json())

    async def _supervise(self, number: int, public: socket.socket, identity: RegisterIdentity) -> None:
        pause, clock = 0.5, asyncio.get_running_loop().time
        while True:
            self._workers[number] = worker = self._spawn(public, await identity())
            started = clock()
            await _exit_of(worker.process)
            self._workers.pop(number).lifeline.close()
            pause = 1 if clock() - started > 10 * _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
            log.error("Worker %s stopped with status %s, and restarts in %s s.", number, worker.process.exitcode, pause)
            await asyncio.sleep(pause)

    def _spawn(self, public: socket.socket, identity: str | None) -> _Worker:
        context = multiprocessing.get_context("spawn")  # a fork would inherit the locks of PyTorch's threads
        theirs, ours = context.Pipe(duplex=False)
        with theirs, socket.socket() as private:
            private.bind(("127.0.0.1", 0))
            process = context.Process(target=self._run, args=(Ports(public, private), self._key, theirs, identity))
            process.start()
            return _Worker(process, url_of(private), ours)


async def _exit_of(process: BaseProcess) -> None:
    while process.is_alive():
        await asyncio.sleep(0.1)
