"""The weights that the guard holds, and what a long prompt adds while it is scored."""

import gc
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from types import FunctionType, ModuleType

import numpy as np
import psutil
import torch

from benchmarks.performance import servers
from benchmarks.performance.bench import Bench
from benchmarks.performance.client import Client
from benchmarks.performance.results import Result, megabytes
from benchmarks.performance.verdicts import LONG_DOCUMENT_TOKENS, SHORT_DOCUMENT_TOKENS


def of_weights(bench: Bench) -> Iterator[Result]:
    bench.guard.score("Anything that is loaded on first use counts too.")
    ours, theirs = (megabytes(array_bytes(holder)) for holder in (bench.loaded, bench.model))
    yield Result("The guard's weights, with `--upstream`", ours, "The served model's", theirs, at_most=0.5)


def on_a_long_prompt(bench: Bench) -> Iterator[Result]:
    """The short one goes first in a new process, since an allocator keeps much of what it has once been given."""
    texts = [bench.text.of(tokens) for tokens in (SHORT_DOCUMENT_TOKENS, LONG_DOCUMENT_TOKENS)]
    with servers.mock(bench) as mock, servers.guard(bench, mock) as guard, closing(Client(guard.admin_port)) as client:
        short, long = (megabytes(_peak_while_scoring(guard.process, client, text)) for text in texts)
    work = f"The server's peak memory on {LONG_DOCUMENT_TOKENS:,} tokens"
    yield Result(work, long, f"{SHORT_DOCUMENT_TOKENS:,}", short)


def array_bytes(holder: object) -> int:
    """The size of every tensor and array that can be reached from `holder`, with shared memory counted once."""
    sizes: dict[int, int] = {}
    seen, waiting = set[int](), [holder]
    while waiting:
        if id(one := waiting.pop()) in seen or issubclass(type(one), type | ModuleType | FunctionType):
            continue
        seen.add(id(one))
        if isinstance(one, torch.Tensor) and one.is_mkldnn:
            sizes[id(one)] = one.numel() * one.element_size()
        elif isinstance(one, torch.Tensor):
            sizes[one.untyped_storage().data_ptr()] = one.untyped_storage().nbytes()
        elif isinstance(one, np.ndarray) and isinstance(one.base, np.ndarray | torch.Tensor):
            waiting.append(one.base)
        elif isinstance(one, np.ndarray):
            sizes[one.ctypes.data] = one.nbytes
        else:
            waiting += gc.get_referents(one)
    return sum(sizes.values())


def _peak_while_scoring(process: psutil.Process, client: Client, text: str) -> int:
    with ThreadPoolExecutor(1) as pool:
        scoring, peak = pool.submit(client.post, "/score", {"text": text}), process.memory_info().rss
        while wait([scoring], timeout=0.002).not_done:
            peak = max(peak, process.memory_info().rss)
        scoring.result()
    return int(peak)
