"""The servers under test, each a process of its own on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from pathlib import Path

import psutil
import torch

from benchmarks.performance.bench import CPU, Bench, program
from benchmarks.performance.client import KEY, MODEL
from benchmarks.performance.results import Failed
from guard.bundle.store import Bundle
from probes.models.checkpoints import export
from probes.progress import say
from serving.engines.lora import as_adapter

BLOCK_TOKENS = 32  # the least that vLLM allows on a CPU
_START_SECONDS = 600


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    port: int
    admin_port: int = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def cpu_seconds(self) -> float:
        return sum(sum(one.cpu_times()[:2]) for one in (self.process, *self.process.children(recursive=True)))


def mock(bench: Bench) -> AbstractContextManager[Server]:
    port, script = _free_port(), Path(__file__).with_name("mock_upstream.py")
    return _running("the mock upstream", [sys.executable, "-I", script, port], port, "/v1/models", bench)


@contextmanager
def guard(bench: Bench, upstream: Server | None, reply_check: bool = True, cache: bool = False) -> Iterator[Server]:
    """Without an upstream, it generates with the embedded engine."""
    port, admin_port = _free_port(), _free_port()
    command = [sys.executable, "-m", "unlearn_guard", "serve", bench.bundle, "--port", port, "--admin-port", admin_port]
    command += ["--admin-key", KEY, "--device", CPU.device, "--dtype", CPU.dtype]
    command += ["--no-hold-sentences"]  # or the first token would time the model's first sentence
    command += ["--upstream", upstream.url] if upstream else []
    command += [] if reply_check else ["--no-reply-check"]
    command += [] if cache else ["--cache-windows", 0]
    with _running("the guard", command, port, "/ready", bench) as server:
        yield replace(server, admin_port=admin_port)


def litellm(bench: Bench, upstream: Server) -> AbstractContextManager[Server]:
    """With no database, callback or guardrail, and logging only errors, as its advice for production has it."""
    executable, port, config = program(bench.litellm, "--litellm"), _free_port(), bench.scratch / "litellm.yaml"
    route = {"model": f"openai/{MODEL}", "api_base": upstream.url, "api_key": KEY}
    config.write_text(json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": route}]}))
    command = [executable, "--config", config, "--host", "127.0.0.1", "--port", port, "--telemetry", "False"]
    settings = {"LITELLM_MASTER_KEY": KEY, "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
    settings["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or it would download a price list
    return _running("LiteLLM", command, port, "/health/liveliness", bench, settings)


def vllm(bench: Bench) -> AbstractContextManager[Server]:
    """With as many threads as this process, by default one for each core, so what the guard uses is taken from it."""
    executable, port, folder = program(bench.vllm, "--vllm"), _free_port(), bench.scratch / "model"
    # For recall it also holds the base model, and then the bare requests go to the adapter too.
    source, adapter = as_adapter(bench.source, Bundle.open(bench.bundle), MODEL) or (bench.source, [])
    if not folder.exists():
        export(source, CPU, folder)
    command = [executable, "serve", folder, "--host", "127.0.0.1", "--port", port]
    command += ["--served-model-name", "base" if adapter else MODEL, *adapter]
    command += ["--dtype", CPU.dtype, "--max-model-len", 1024, "--max-num-seqs", 64, "--enforce-eager"]
    command += ["--block-size", BLOCK_TOKENS]  # on a CPU the default is 128, and a follow-up reads its last block again
    settings = {"OMP_NUM_THREADS": str(torch.get_num_threads()), "VLLM_NO_USAGE_STATS": "1"}
    return _running("vLLM", command, port, "/health", bench, settings)


def last_lines(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-15:])


@contextmanager
def _running(
    name: str,
    command: Sequence[object],
    port: int,
    ready_path: str,
    bench: Bench,
    settings: Mapping[str, str] | None = None,
) -> Iterator[Server]:
    say(f"Starting {name}")
    log = bench.scratch / f"{port}.log"
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("UNLEARN_GUARD_")}
    with log.open("w") as output:
        environment, arguments = inherited | dict(settings or {}), list(map(str, command))
        process = subprocess.Popen(arguments, env=environment, stdout=output, stderr=output, start_new_session=True)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(port, ready_path):
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failed(f"{name} did not start:\n{last_lines(log)}")
            time.sleep(0.2)
        yield Server(psutil.Process(process.pid), port)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with its workers
        process.wait()


def _answers(port: int, path: str) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
