"""Every detector. A new one needs its folder and a line here."""

from guard.detectors.base import Detector
from guard.detectors.names.detector import NamesDetector
from guard.detectors.names.exact import ExactNames
from guard.detectors.paper.detector import PaperDetector
from guard.detectors.recall.detector import RecallDetector
from guard.detectors.records.detector import RecordsDetector

DETECTORS: list[type[Detector]] = [
    NamesDetector,
    ExactNames,
    RecordsDetector,
    PaperDetector,
    RecallDetector,
]
