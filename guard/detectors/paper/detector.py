"""The published guard: a linear decoder on each model's last state, at the paper's threshold. It knows only prompts."""

from collections.abc import Sequence
from typing import Self

from guard.bundle.manifest import Settings
from guard.bundle.models import Models
from guard.bundle.store import Blob, Bundle
from guard.detectors.base import Detector, FitInputs, FitReport, Session, TextContext
from guard.detectors.paper.fitting import fit_decoders
from guard.detectors.paper.last_token import LastToken
from guard.policy.risk import stream_hit
from guard.policy.verdict import Hit, Place
from probes.activations.rine import LinearDecoder
from probes.activations.word_states import STREAMS
from probes.progress import track

THRESHOLD = 0.48


class PaperDetector(Detector):
    name = "paper"
    reads = frozenset(["prompt"])

    def __init__(self, models: Models, settings: Settings, decoders: Sequence[LinearDecoder] = ()) -> None:
        self.last_token = LastToken(models.taps.pair, models.taps.tokenizer, settings.before_text, settings.after_text)
        self._settings, self._decoders = settings, decoders

    @classmethod
    def fit(cls, inputs: FitInputs) -> tuple[Self, FitReport] | None:
        if inputs.settings.preset != "paper":
            return None
        detector = cls(inputs.models, inputs.settings)
        detector._decoders, held_out = fit_decoders(detector.last_token, inputs)
        scores = [
            max(hit.score for hit in detector.hits(text, "")) for text in track(held_out, "Scoring held-out text")
        ]
        return detector, FitReport({"ordinary": scores}, threshold=THRESHOLD)

    @classmethod
    def load(cls, bundle: Bundle, models: Models) -> Self | None:
        if (settings := bundle.manifest.settings).preset != "paper":
            return None
        return cls(models, settings, [LinearDecoder(**bundle.tensors(f"{stream}.decoder")) for stream in STREAMS])

    def save(self) -> dict[str, Blob]:
        tensors = [{"weight": one.weight.cpu().clone(), "bias": one.bias.cpu().clone()} for one in self._decoders]
        return {f"{stream}.decoder": Blob.of_tensors(one) for stream, one in zip(STREAMS, tensors, strict=True)}

    def open(self, context: TextContext) -> Session:
        return PaperSession(self, context)

    def hits(self, text: str, field: str) -> list[Hit]:
        text = text.encode("utf-8", "replace").decode()  # the tokenizer rejects lone surrogates
        if not (spans := self.last_token.pieces(text)):
            return []
        states = self.last_token.read([text[start:end] for start, end in spans])
        base, unlearned = (one.probability(own).tolist() for one, own in zip(self._decoders, states, strict=True))
        return [
            stream_hit(self.name, None, Place(field, *span), p_base, p_unlearned, self._settings.policy)
            for span, p_base, p_unlearned in zip(spans, base, unlearned, strict=True)
        ]


class PaperSession(Session):
    detector: PaperDetector
    _text = ""

    def feed(self, piece: str) -> list[Hit]:
        self._text += piece
        return []

    def close(self) -> list[Hit]:
        return self.detector.hits(self._text, self.context.field)
