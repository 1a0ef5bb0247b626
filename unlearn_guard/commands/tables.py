"""Results on standard output. Cells are plain text, so that nothing in a user's file is taken for markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from guard.policy.thresholds import Rate

_WIDTH_IN_A_FILE = 200


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if Console().is_terminal else _WIDTH_IN_A_FILE).print(table)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "\ufffd" for character in text)


def with_interval(rate: Rate | None) -> str:
    if rate is None or not rate.total:
        return ""
    low, high = rate.interval
    return f"{rate.value:6.1%} [{low:.1%}, {high:.1%}] of {rate.total}"
