"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import track as track_with_bar

Item = TypeVar("Item")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
SECONDS_BETWEEN_LINES = 15


def say(message: str) -> None:
    console.print(message)


def warn(message: str) -> None:
    console.print(f"Warning: {message}", style="yellow")


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    if total is None and isinstance(items, Sized):
        total = len(items)
    if console.is_terminal:
        yield from track_with_bar(items, label, total=total, console=console, transient=True)
        return
    start = last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - last_line >= SECONDS_BETWEEN_LINES:
            last_line = now
            left = f" of {total}, about {(now - start) / done * (total - done):.0f} s left" if total else ""
            say(f"{label}: {done}{left}")
