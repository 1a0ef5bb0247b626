"""A measured row, its target, and the Markdown table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class Skipped(Exception):
    """Something that a row needs is not here. The message says how to supply it."""


class Failed(Exception):
    """A row could not be measured, though all that it needs was given."""


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str

    def __str__(self) -> str:
        return f"{_rounded(self.value)} {self.unit}".strip()


@dataclass(frozen=True)
class Result:
    work: str
    ours: Figure
    against: str = ""
    theirs: Figure | None = None  # without it, the target is for `ours` itself
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours.value / self.theirs.value if self.theirs else self.ours.value

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"at most {self.at_most:g}"
        return "" if self.at_least is None else f"at least {self.at_least:g}"

    @property
    def outcome(self) -> str:
        if self.at_most is not None:
            return "met" if self.ratio <= self.at_most else "**missed**"
        return "" if self.at_least is None else "met" if self.ratio >= self.at_least else "**missed**"

    @property
    def cells(self) -> list[str]:
        compared = [str(self.theirs), _rounded(self.ratio)] if self.theirs else ["", ""]
        return [self.work, str(self.ours), self.against, *compared, self.target, self.outcome]


def milliseconds(seconds: float) -> Figure:
    return Figure(seconds * 1000, "ms")


def megabytes(size: float) -> Figure:
    return Figure(size / 1e6, "MB")


def table(results: Iterable[Result]) -> str:
    header = ["Work", "Measured", "Against", "Measured", "Ratio", "Target", "Result"]
    return "\n".join(map(_line, [header, ["---"] * len(header), *(result.cells for result in results)]))


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
