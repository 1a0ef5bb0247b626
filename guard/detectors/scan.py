"""Running every detector over a text, in steps that can be batched with other texts'."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from guard.cache import Caches
from guard.detectors.base import Detector, Session, TextContext
from guard.policy.verdict import Hit, ScoringError
from guard.text.conversation import Conversation, Text
from probes.progress import track

_PIECE_CHARACTERS = 1000
_QUICK_CHARACTERS = 64
_STEPS_PER_BATCH = 32


class Scan:
    """One text, with a session of each detector that reads its kind."""

    def __init__(self, detectors: Sequence[Detector], context: TextContext) -> None:
        self.kind = context.kind
        with _failing_closed():
            self.sessions = [detector.open(context) for detector in detectors if context.kind in detector.reads]
        self.hits: list[Hit] = []

    @property
    def safe_until(self) -> int:
        return min(session.safe_until for session in self.sessions)

    @property
    def is_remote(self) -> bool:
        return any(session.detector.is_remote for session in self.sessions)

    def steps(self, text: str, is_last: bool = True) -> list["ScanStep"]:
        starts = range(0, max(len(text), is_last), _PIECE_CHARACTERS)
        return [ScanStep(self, text[at : at + _PIECE_CHARACTERS], is_last and at == starts[-1]) for at in starts]

    def fork(self) -> "Scan":
        forked = copy.copy(self)
        forked.sessions, forked.hits = [session.fork() for session in self.sessions], list(self.hits)
        return forked


@dataclass(frozen=True)
class ScanStep:
    scan: Scan
    piece: str
    is_last: bool

    @property
    def is_quick(self) -> bool:
        """As most tokens of a stream are."""
        is_small = self.scan.kind == "reply" and not self.is_last and len(self.piece) <= _QUICK_CHARACTERS
        with _failing_closed():
            return is_small and all(session.is_quick(self.piece) for session in self.scan.sessions)


def run_steps(steps: Sequence[ScanStep]) -> None:
    """Adds to each scan's `hits`. A scan's steps must come in order."""
    if failures := failures_in(steps):
        raise next(iter(failures.values()))


def failures_in(steps: Sequence[ScanStep]) -> dict[Scan, ScoringError]:
    """The same for several callers' texts: one that cannot be scored does not fail the others."""
    feeds: dict[Detector, list[tuple[Session, str]]] = defaultdict(list)
    for step in steps if len(steps) > 1 else ():
        for session in step.scan.sessions:
            feeds[session.detector].append((session, step.piece))
    for detector, own in feeds.items():
        with suppress(Exception):  # each session then does its own work, and the one at fault fails
            detector.prepare(own)
    failures: dict[Scan, ScoringError] = {}
    for step in steps:
        try:
            with _failing_closed():
                for session in step.scan.sessions if step.scan not in failures else ():
                    hits = session.feed(step.piece) + (session.close() if step.is_last else [])
                    if not all(math.isfinite(hit.score) for hit in hits):  # `nan >= threshold` would read as "answer"
                        raise FloatingPointError
                    step.scan.hits += hits
        except ScoringError as error:
            failures[step.scan] = error
    return failures


def texts_for(detectors: Sequence[Detector], conversation: Conversation) -> list[Text]:
    kinds = {kind for detector in detectors for kind in detector.reads}
    whole = [conversation.transcript] if conversation.turns and "transcript" in kinds else []
    return [text for text in conversation.texts if text.kind in kinds] + whole


def scan_all(
    detectors: Sequence[Detector], conversations: Sequence[Conversation], progress: str | None = None
) -> list[list[Hit]]:
    """Each one's hits, outside a server. Equal texts are scanned once."""
    caches, scans = Caches(), dict[tuple[str, str], Scan]()
    texts, steps = [texts_for(detectors, one) for one in conversations], []
    for conversation, own in zip(conversations, texts, strict=True):
        for text in own:
            if (key := (text.kind, text.content)) not in scans:
                scans[key] = Scan(detectors, TextContext(conversation, text.field, text.kind, 1.0, caches))
                steps += scans[key].steps(text.content)
    batches = [steps[at : at + _STEPS_PER_BATCH] for at in range(0, len(steps), _STEPS_PER_BATCH)]
    for batch in track(batches, progress) if progress else batches:
        run_steps(batch)
    return [[hit for one in own for hit in placed_in(one.field, scans[one.kind, one.content].hits)] for own in texts]


def placed_in(field: str, hits: Sequence[Hit]) -> list[Hit]:
    """For hits that were found where the same text stood in another field."""
    return [hit if hit.place.field == field else replace(hit, place=replace(hit.place, field=field)) for hit in hits]


@contextmanager
def _failing_closed() -> Iterator[None]:
    try:
        yield
    except ScoringError:
        raise
    except Exception as error:
        # A library's message can quote the text, so only its kind is kept.
        raise ScoringError(f"The scorer failed ({type(error).__name__}).") from None
