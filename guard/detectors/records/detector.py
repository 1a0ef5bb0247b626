"""The records detector: each sentence is compared with the forgotten facts, on both streams."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Self

from guard.bundle.manifest import Settings
from guard.bundle.models import Models
from guard.bundle.store import Blob, Bundle
from guard.detectors.base import Detector, FitInputs, FitReport, Session, TextContext
from guard.detectors.records.directions import WordDirections
from guard.detectors.records.fact_store import FactStore
from guard.detectors.records.facts import facts_about
from guard.detectors.records.fitting import by_request, fit_records
from guard.detectors.records.session import RecordsSession
from guard.detectors.records.updates import with_facts, without_owners
from guard.detectors.word_session import WordFeatures
from guard.subjects.identifiers import Subject


class RecordsDetector(Detector):
    name = "records"

    def __init__(self, directions: WordDirections, facts: FactStore, settings: Settings) -> None:
        self._directions, self.facts, self.settings = directions, facts, settings
        self._covered = frozenset(request for owners in facts.owners for request in owners)
        self.reads = frozenset(["prompt", "reply"] if facts.index.forgotten else [])
        self.features = WordFeatures(partial(facts.evidence, directions), lambda pair: 1000 + 16 * len(pair[0].records))

    @classmethod
    def fit(cls, inputs: FitInputs) -> tuple[Self, FitReport] | None:
        settings, streams = inputs.settings, inputs.models.taps.streams(inputs.settings)
        if settings.preset != "default" or settings.identifiers_only:
            return None
        facts = fit_records(streams, inputs)
        return cls(WordDirections(streams, facts.decoders), facts, settings), FitReport()

    @classmethod
    def load(cls, bundle: Bundle, models: Models) -> Self | None:
        if "records" not in bundle.manifest.files:
            return None
        settings, taps = bundle.manifest.settings, models.taps
        facts = FactStore.stored_in(bundle, taps.pair[0].device)
        return cls(WordDirections(taps.streams(settings), facts.decoders), facts, settings)._with_everyday_words()

    def save(self) -> dict[str, Blob]:
        return self.facts.blobs()

    def warm_up(self) -> None:
        if self.reads:
            self._directions.learn_dictionary()

    def open(self, context: TextContext) -> Session:
        return RecordsSession(self, context)

    def prepare(self, feeds: Sequence[tuple[Session, str]]) -> None:
        self.features.prepare(feeds)

    def with_subjects(self, added: Sequence[Subject], removed: Collection[str] = ()) -> Self:
        kept = without_owners(self.facts, {*removed, *(subject.id for subject in added if not subject.extends)})
        facts = with_facts(kept, self._directions, by_request(facts_about(added)))
        return (
            self if facts is self.facts else type(self)(self._directions, facts, self.settings)._with_everyday_words()
        )

    def covers(self, subject_id: str) -> bool:
        return subject_id in self._covered

    def _with_everyday_words(self) -> Self:
        if self.reads:
            self.features.warm_up()
        return self
