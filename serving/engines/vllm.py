"""A private `vllm serve` on loopback: a supervisor, and an upstream that points at it."""

import asyncio
import contextlib
import os
import secrets
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from guard.bundle.store import Bundle
from probes.errors import UserError
from probes.models import checkpoints
from probes.models.fingerprints import fingerprint
from probes.models.options import ModelOptions
from probes.models.sources import Source
from serving.engines.lora import as_adapter
from serving.engines.upstream import Upstream
from serving.engines.weights import require_fitted_on
from serving.errors import Json
from serving.telemetry.decisions import log

# Each would let vLLM be reached past the guard, or serve other weights.
_RESERVED = ("--host", "--port", "--uds", "--api-key", "--model", "--served-model-name", "--lora-modules", "--config")
_STOP_SECONDS = 20
_LONGEST_PAUSE = 60

# Runs as vLLM's parent. Its standard input closes when the guard ends, even by SIGKILL, and then it stops vLLM.
_KEEPER = """
import os, signal, subprocess, sys, threading
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
signal.signal(signal.SIGTERM, lambda *_: None)
def stop():
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)
threading.Thread(target=stop, daemon=True).start()
os._exit(child.wait() & 255)
"""


class OwnVllm(Upstream):
    """One that this server started, and so gave its weights."""

    def __init__(self, url: str, timeout: float, key: str | None, name: str, weights: list[str]) -> None:
        super().__init__(url, timeout, key, name)
        self._fingerprint = weights

    def for_another_process(self) -> Callable[[], Upstream]:
        return partial(OwnVllm, self.url, self._timeout, self.key, self.name, self._fingerprint)

    async def start(self, bundle: Bundle) -> None:
        self._bundle = bundle
        await self.accept(bundle)

    async def accept(self, bundle: Bundle) -> None:
        require_fitted_on(bundle, self._fingerprint)

    def _choose(self, cards: list[Json], bundle: Bundle) -> str:
        return self.name


class SupervisedVllm(OwnVllm):
    def __init__(
        self,
        source: Source,
        options: ModelOptions,
        name: str,
        timeout: float,
        command: str,
        arguments: Sequence[str],
        with_base: bool = True,
    ) -> None:
        """`with_base`: serve the base model too, for recall, where the unlearned one is an adapter on it."""
        for argument in arguments:
            if argument.partition("=")[0].replace("_", "-") in _RESERVED:
                raise UserError(f"{argument.partition('=')[0]} cannot be passed on to vLLM: the guard sets it.")
        executable = shutil.which(command) or shutil.which(command, path=Path(sys.executable).parent)
        if executable is None:
            raise UserError(f"`{command}` was not found. Install vLLM (pip install vllm), or give --vllm-command.")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._key = secrets.token_urlsafe(24)
        super().__init__(f"http://127.0.0.1:{self._port}/v1", timeout, self._key, name, fingerprint(source))
        self._source, self._options = source, options
        self._executable, self._arguments, self._with_base = executable, list(arguments), with_base
        self._names = ["--served-model-name", name]
        self._scratch = tempfile.TemporaryDirectory(prefix="unlearn-guard-")
        self._process: asyncio.subprocess.Process | None = None
        self._supervising: asyncio.Task[None] | None = None

    async def start(self, bundle: Bundle) -> None:
        self._bundle = bundle
        source = self._source
        if self._with_base and (found := await asyncio.to_thread(as_adapter, source, bundle, self.name)):
            source, adapter = found
            self._names = ["--served-model-name", f"base-{secrets.token_hex(8)}", *adapter]
        self._folder = await asyncio.to_thread(self._plain_folder, source)
        log.info("Starting vLLM on loopback. This can take minutes.")
        process = await self._spawn()
        while not await self.is_ready():
            if process.returncode is not None:
                hint = " If it cannot load the adapter, give --base-upstream or --local-recall." * (
                    source != self._source
                )
                raise UserError(
                    f"vLLM stopped with status {process.returncode} before it was ready. Its log is above.{hint}"
                )
            await asyncio.sleep(0.5)
        self._supervising = asyncio.create_task(self._supervise(process))

    async def close(self) -> None:
        if self._supervising:
            self._supervising.cancel()
        await self._stop()
        await super().close()
        self._scratch.cleanup()

    def _plain_folder(self, source: Source) -> Path:
        """With the unlearned model's tokenizer and template, since vLLM gives an adapter those of its base."""
        tokenizer = checkpoints.load_tokenizer(self._source, self._options)
        if not source.adapters and _has_tokenizer(source, tokenizer):
            return source.base.folder
        log.info("Merging the model for vLLM. `unlearn-guard export` and --model would save this step.")
        dtype = str(checkpoints.pick_dtype(self._options)).removeprefix("torch.")
        folder = Path(self._scratch.name) / "model"
        checkpoints.export(
            source, replace(self._options, device="cpu", dtype=dtype, tokenizer=tokenizer.name_or_path), folder
        )
        return folder

    async def _spawn(self) -> asyncio.subprocess.Process:
        dtype = [] if self._options.dtype == "auto" else ["--dtype", self._options.dtype]
        # By default vLLM lets any page in a browser call it, and some of its routes ignore its key.
        private = ["--host", "127.0.0.1", "--port", str(self._port), "--allowed-origins", "[]", *self._names]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("UNLEARN_GUARD_")}
        self._process = await asyncio.create_subprocess_exec(
            *[sys.executable, "-I", "-c", _KEEPER, self._executable, "serve", str(self._folder)],
            *[*dtype, *self._arguments, *private],
            env=environment | {"VLLM_API_KEY": self._key},
            stdin=asyncio.subprocess.PIPE,
            stdout=2,
            start_new_session=True,
        )
        return self._process

    async def _supervise(self, process: asyncio.subprocess.Process) -> None:
        pause, clock = 1, asyncio.get_running_loop().time
        while True:
            started = clock()
            status = await process.wait()
            pause = 1 if clock() - started > 10 * _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
            log.error("vLLM stopped with status %s. Starting it again in %s s.", status, pause)
            await self._stop()
            await asyncio.sleep(pause)
            process = await self._spawn()

    async def _stop(self) -> None:
        """The whole process group, since vLLM's workers outlive a server that has crashed."""
        if self._process is None:
            return
        with contextlib.suppress(ProcessLookupError, TimeoutError):
            os.killpg(self._process.pid, signal.SIGTERM)
            await asyncio.wait_for(self._process.wait(), _STOP_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process = None


def _has_tokenizer(source: Source, wanted: Any) -> bool:
    try:
        own = checkpoints.load_tokenizer(source, ModelOptions())
    except UserError:
        return False
    one, other = ((each.backend_tokenizer.to_str(), each.chat_template, each.eos_token) for each in (own, wanted))
    return one == other and checkpoints.has_template(source)
