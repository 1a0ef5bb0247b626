"""The seam between detectors and everything else. A detector finds hits; it decides nothing."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

from guard.bundle.manifest import Settings
from guard.bundle.models import Models
from guard.bundle.store import Blob, Bundle
from guard.cache import Caches
from guard.policy.verdict import Hit
from guard.subjects.identifiers import Subject
from guard.text.conversation import Conversation, TextKind
from probes.datasets.records import Record


@dataclass(frozen=True)
class TextContext:
    """What a session is told about its text."""

    conversation: Conversation
    field: str
    kind: TextKind
    threshold: float  # for holding a reply back. Hits must not depend on it
    caches: Caches

    @property
    def is_whole(self) -> bool:
        """Nothing waits for `safe_until`, so a session may keep its work and its hits for `close`."""
        return self.kind != "reply"


class Session(ABC):
    """One detector reading one text. However the text is cut into pieces, its hits are the same.

    Hits on a prompt or a turn boundary are cached by the text, so they must depend on nothing else.
    """

    safe_until = 0  # characters that may be released, unless a hit starts among them. It never falls

    def __init__(self, detector: "Detector", context: TextContext) -> None:
        self.detector, self.context = detector, context

    @abstractmethod
    def feed(self, piece: str) -> list[Hit]:
        """The hits that this piece settles, weak ones included."""

    @abstractmethod
    def close(self) -> list[Hit]:
        """The text has ended. The remaining hits."""

    def is_quick(self, piece: str) -> bool:
        """Whether feeding these few characters calls no model, and so need not wait for the scorer's thread."""
        return False

    def fork(self) -> Self:
        """A session that has read the same and goes on alone. The detector and the context are shared."""
        return copy.deepcopy(self, {id(shared): shared for shared in (self.detector, self.context)})


@dataclass(frozen=True)
class FitInputs:
    subjects: Sequence[Subject]
    retain: Sequence[Record]  # none of these, or of the background, mentions a subject
    background: Sequence[Record]
    models: Models
    settings: Settings
    key: bytes  # for hashing what must not be stored in the clear
    seed: int = 0
    effort: float = 1.0


@dataclass(frozen=True)
class FitReport:
    """What a detector learnt of itself while it was fitted. Scores are on held-out text."""

    harmless: dict[str, list[float]] = field(default_factory=dict)  # by kind of prompt
    risky: list[float] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    threshold: float | None = None  # from a method that prescribes one


class Detector(ABC):
    """Immutable, and so a snapshot of its subjects. Its files hold every setting that changes a score.

    It scales its scores so that `LOWEST_THRESHOLD` is the bar that it chose for itself.
    """

    name: ClassVar[str]
    reads: frozenset[TextKind]  # it gets a session for each text of these kinds
    is_remote = False  # its sessions mostly wait for a model server, so many may run at once

    @classmethod
    def fit(cls, inputs: FitInputs) -> tuple[Self, FitReport] | None:
        """None if the settings or the inputs leave it nothing to do."""
        return None

    @classmethod
    @abstractmethod
    def load(cls, bundle: Bundle, models: Models) -> Self | None:
        """None if the bundle has no such detector."""

    def save(self) -> dict[str, Blob]:
        """Its files, by role."""
        return {}

    def warm_up(self) -> None:  # noqa: B027
        """Work ahead that repays a server, and not a single verdict. It changes no hit."""

    @abstractmethod
    def open(self, context: TextContext) -> Session: ...

    def prepare(self, feeds: Sequence[tuple[Session, str]]) -> None:  # noqa: B027
        """A chance to batch model calls, before each of its sessions is fed its piece."""

    def with_subjects(self, added: Sequence[Subject], removed: Collection[str] = ()) -> Self:
        """A snapshot without the `removed` ids and with `added`, which replace any subjects of the same id."""
        return self

    def covers(self, subject_id: str) -> bool:
        """Whether it can find that subject."""
        return False
