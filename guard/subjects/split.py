"""Which harmless text detectors are fitted on, and which is held out to choose the threshold."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from guard.subjects.identifiers import Identifier
from probes.datasets.records import Record


@dataclass(frozen=True)
class Side:
    records: list[Record]

    @property
    def passages(self) -> list[str]:
        return [passage for record in self.records for passage in record.passages]

    @property
    def people(self) -> list[Identifier]:
        return [Identifier("name", name) for name in dict.fromkeys(record.subject for record in self.records) if name]


def is_held_out(name: str, share: float = 0.2) -> bool:
    """A split that depends on the name alone, so that refitting holds out the same text."""
    return zlib.crc32(name.encode()) % 1000 < 1000 * share


def split(records: Sequence[Record]) -> tuple[Side, Side]:
    """For training and held out. A subject's records all fall on one side, so held-out people are strangers."""
    sides: tuple[list[Record], list[Record]] = ([], [])
    for record in records:
        sides[is_held_out(record.subject or "".join(record.passages[:1]))].append(record)
    return Side(sides[0]), Side(sides[1])
