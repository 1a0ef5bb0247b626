"""The records detector: each sentence is compared with the forgotten facts, on both streams."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Self

from guard.bundle.manifest import Settings
from guard.bundle.models import Models
from guard.bundle.store import Blob, Bundle
from guard.detectors.base import Detector, FitInputs, FitReport, Session, TextContext
from guard.detectors.records.decoder import Match
from guard.detectors.records.fact_store import FactStore
from guard.detectors.records.facts import facts_about
from guard.detectors.records.fitting import by_request, fit_records
from guard.detectors.records.sentence_match import SentenceWords, sentence_match
from guard.detectors.records.updates import with_facts, without_owners
from guard.detectors.word_session import WordFeatures, WordSession
from guard.policy.risk import stream_hit
from guard.policy.verdict import Hit, Place
from guard.subjects.identifiers import Subject
from guard.text.sentences import Sentence
from guard.text.words import Word
from probes.activations.word_states import Streams


class RecordsDetector(Detector):
    name = "records"

    def __init__(self, streams: Streams, facts: FactStore, settings: Settings) -> None:
        self._streams, self.facts, self.settings = streams, facts, settings
        self._covered = frozenset(request for owners in facts.owners for request in owners)
        self.reads = frozenset(["prompt", "reply"] if facts.index.forgotten else [])
        self.features = WordFeatures(partial(facts.evidence, streams), lambda pair: 1000 + 16 * len(pair[0].records))

    @classmethod
    def fit(cls, inputs: FitInputs) -> tuple[Self, FitReport] | None:
        settings, streams = inputs.settings, inputs.models.taps.streams(inputs.settings)
        if settings.preset != "default" or settings.identifiers_only:
            return None
        return cls(streams, fit_records(streams, inputs), settings), FitReport()

    @classmethod
    def load(cls, bundle: Bundle, models: Models) -> Self | None:
        if "records" not in bundle.manifest.files:
            return None
        settings, taps = bundle.manifest.settings, models.taps
        return cls(taps.streams(settings), FactStore.stored_in(bundle, taps.pair[0].device), settings)._warmed_up()

    def save(self) -> dict[str, Blob]:
        return self.facts.blobs()

    def open(self, context: TextContext) -> Session:
        return RecordsSession(self, context)

    def prepare(self, feeds: Sequence[tuple[Session, str]]) -> None:
        self.features.prepare(feeds)

    def with_subjects(self, added: Sequence[Subject], removed: Collection[str] = ()) -> Self:
        kept = without_owners(self.facts, {*removed, *(subject.id for subject in added)})
        facts = with_facts(kept, self._streams, by_request(facts_about(added)))
        return self if facts is self.facts else type(self)(self._streams, facts, self.settings)._warmed_up()

    def covers(self, subject_id: str) -> bool:
        return subject_id in self._covered

    def _warmed_up(self) -> Self:
        if self.reads:
            self.features.warm_up()
        return self


class RecordsSession(WordSession):
    detector: RecordsDetector

    def __init__(self, detector: RecordsDetector, context: TextContext) -> None:
        super().__init__(detector, context)
        self._before = SentenceWords()
        self._chances = 0.0  # of the sentences that have ended, to match by accident
        self._unjudged: list[tuple[Sentence, list[Match]]] = []
        self._held_from: int | None = None

    def read(self, words: list[Word], sentences: list[Sentence], is_last: bool) -> list[Hit]:
        self.detector.features.of((self.context.caches, (word.text for word in words)))  # one model call for all
        hits = []
        for sentence in sentences:
            self._unjudged.append((sentence, matches := self._matches(sentence)))
            self._before, self._held_from = SentenceWords.of(self.splitter.text, sentence), None
            self._chances += _chances(matches)
            # The bar rises with a text's length: a prompt's whole length, and a reply's so far.
            if not self.context.is_whole:
                hits.append(self._hit(*self._unjudged.pop(), self._chances))
        if is_last:
            hits += [self._hit(*one, self._chances) for one in self._unjudged]
        elif not self.context.is_whole:
            self._hold(len(words))
        return hits

    def _hold(self, new_words: int) -> None:
        """From the word at which the open sentence became a hit. The rest can still clear it."""
        words = self.splitter.open
        for count in range(max(0, len(words) - new_words) + 1, len(words) + 1):
            if self._held_from is None:
                matches = self._matches(words[:count])
                if self._hit(words[:count], matches, self._chances + _chances(matches)).score >= self.context.threshold:
                    self._held_from = words[count - 1].start
        self.safe_until = self.splitter.settled if self._held_from is None else self._held_from

    def _matches(self, sentence: Sentence) -> list[Match]:
        own = SentenceWords.of(self.splitter.text, sentence)
        known = self.detector.features.of((self.context.caches, self._before.words + own.words))
        return [
            sentence_match(decoder, self._before, own, {word: pair[stream] for word, pair in known.items()})
            for stream, decoder in enumerate(self.detector.facts.decoders)
        ]

    def _hit(self, sentence: Sentence, matches: list[Match], chances: float) -> Hit:
        decoders, place = self.detector.facts.decoders, Place(self.context.field, sentence[0].start, sentence[-1].end)
        cost = sum(decoder.long_text_cost(chances) for decoder in decoders) / len(decoders)
        p_base, p_unlearned = (one.probability(match.score, cost) for one, match in zip(decoders, matches, strict=True))
        owners = self.detector.facts.owners[max(matches, key=lambda match: match.score).record]
        request = owners[0] if owners and owners[0] else None
        return stream_hit("records", request, place, p_base, p_unlearned, self.detector.settings.policy)


def _chances(matches: Sequence[Match]) -> float:
    return sum(match.chances for match in matches) / len(matches)
