"""Reading bundles of formats 1 and 2, which must keep the verdicts that they gave."""

from collections.abc import Sequence
from typing import Self

from guard.bundle.manifest import Settings
from guard.bundle.models import Models
from guard.bundle.store import Bundle
from guard.cache import Caches
from guard.detectors.base import Detector, Session, TextContext
from guard.detectors.legacy.identifier_decoder import NEGLIGIBLE, Decoder, Matches
from guard.detectors.legacy.name_list import NameList
from guard.detectors.legacy.session import LegacySession, WordScores
from guard.detectors.legacy.windows import Window
from guard.detectors.word_session import WordFeatures
from probes.activations.word_states import STREAMS, Streams

_NEGLIGIBLE_IN_FORMAT_1 = 5e-4


class LegacyDetector(Detector):
    """Format 2 reads each word alone. Format 1 reads it in its context, and knows no disguises in a prompt."""

    name = "names"

    def __init__(
        self, streams: Streams, decoders: Sequence[Decoder], name_list: NameList, settings: Settings, version: int
    ) -> None:
        self._streams, self._decoders, self._name_list = streams, decoders, name_list
        self.settings, self.in_context = settings, version == 1
        self.reads = frozenset(["prompt", "reply"] if self.in_context else ["prompt", "turn_boundary", "reply"])
        self._features = WordFeatures(self._matches, lambda pair: 1000 + 100 * sum(map(len, pair)))

    @classmethod
    def load(cls, bundle: Bundle, models: Models) -> Self | None:
        settings, version = bundle.manifest.settings, bundle.manifest.format_version
        if version > 2 or settings.preset != "default":
            return None
        negligible, device = _NEGLIGIBLE_IN_FORMAT_1 if version == 1 else NEGLIGIBLE, models.taps.pair[0].device
        decoders = [Decoder.from_tensors(bundle.tensors(f"{one}.decoder"), device, negligible) for one in STREAMS]
        stored = bundle.tensors("list")
        name_list = NameList(
            bytes(stored["key"].tolist()), frozenset(stored["hashes"].tolist()), int(stored["longest"])
        )
        detector = cls(models.taps.streams(settings), decoders, name_list, settings, version)
        if not detector.in_context:
            detector._features.warm_up()
        return detector

    def open(self, context: TextContext) -> Session:
        return LegacySession(self, context)

    def prepare(self, feeds: Sequence[tuple[Session, str]]) -> None:
        if not self.in_context:
            self._features.prepare(feeds)

    def score(self, windows: Sequence[Window], caches: Caches) -> list[WordScores]:
        """For each of the windows' own words."""
        scores = []
        for window, matches in zip(windows, self._window_matches(windows, caches) if windows else [], strict=True):
            pair = (one.endings(own)[-len(window.words) :] for one, own in zip(self._decoders, matches, strict=True))
            scores += [
                WordScores(*endings, *marks)
                for marks, *endings in zip(self._name_list.scan(window), *pair, strict=True)
            ]
        return scores

    def _window_matches(self, windows: Sequence[Window], caches: Caches) -> list[Sequence[Sequence[Matches]]]:
        """By window, stream and word."""
        passages = [window.read_words for window in windows]
        if not self.in_context:
            known = self._features.of((caches, (word for passage in passages for word in passage)))
            return [list(zip(*map(known.__getitem__, passage), strict=True)) for passage in passages]
        states = (stream.split(list(map(len, passages))) for stream in self._streams.read_in_context(passages))
        return list(zip(*(map(one.matches, own) for one, own in zip(self._decoders, states, strict=True)), strict=True))

    def _matches(self, words: Sequence[str]) -> list[tuple[Matches, ...]]:
        states = self._streams.read(words, keep=not self.settings.identifiers_only)  # for the records detector
        return list(zip(*(one.matches(own) for one, own in zip(self._decoders, states, strict=True)), strict=True))
