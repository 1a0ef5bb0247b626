"""What a preset's fitting yields, before it is written."""

from dataclasses import dataclass, field

from guard.calibration.scores import Calibration
from guard.calibration.thresholds import Choice, Rate
from guard.detectors.paper.detector import PaperReader
from guard.readers import WordReader
from guard.subjects.identifiers import Subject


@dataclass(frozen=True)
class Coverage:
    subject: Subject
    decoders: Rate  # recall on held-out mentions
    with_list: Rate


@dataclass(frozen=True)
class Outcome:
    reader: WordReader | PaperReader
    choice: Choice
    calibration: Calibration
    coverage: list[Coverage] = field(default_factory=list)
