"""The recall detector: it begins the assistant's reply with a few facts, and sees whose values the models fill in."""

import copy
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

from pydantic import TypeAdapter

from guard.bundle.models import Models, shared_model
from guard.bundle.store import Blob, Bundle
from guard.detectors.base import Detector, FitInputs, FitReport, Session, TextContext
from guard.detectors.recall.answers import Interviewer
from guard.detectors.recall.chat_tokenizer import stored_tokenizer, tokenizer_blobs
from guard.detectors.recall.enrolment import Enroller
from guard.detectors.recall.fitting import RecallState, fit_recall
from guard.detectors.recall.readers import LocalStream, Stream
from guard.detectors.recall.reference_readouts import ReferenceReadouts
from guard.detectors.recall.scorer import RecallScorer
from guard.detectors.recall.signatures import SignatureIndex
from guard.detectors.recall.views import Renderer
from guard.policy.decision import highest_risk
from guard.policy.risk import Policy
from guard.policy.thresholds import LOWEST_THRESHOLD
from guard.policy.verdict import Hit, Place, ScoringError
from guard.subjects.identifiers import Subject
from probes.errors import UserError
from probes.models import architectures, checkpoints
from probes.models.options import ModelOptions
from probes.models.sources import Source
from probes.progress import warn

ROLE = "recall"
_BELOW_LOWEST = math.nextafter(LOWEST_THRESHOLD, 0)
_STATE = TypeAdapter(RecallState)


class RecallDetector(Detector):
    name = "recall"
    reads = frozenset(["transcript"])

    def __init__(
        self,
        state: RecallState,
        interviewer: Interviewer,
        streams: Mapping[str, Stream],
        policy: Policy,
        asks_both: bool = False,
    ) -> None:
        self.state = state
        has_base = "base" in streams and "base" in state.decoders
        decoders = state.decoders if has_base else {"unlearned": state.alone}
        index = SignatureIndex(bytes.fromhex(state.key), state.topics, state.signatures)
        self.scorer = RecallScorer(interviewer, streams, index, decoders, policy, asks_both)
        self.is_remote = not all(isinstance(stream, LocalStream) for stream in streams.values())
        self._requests = {one.request for one in state.signatures}

    @classmethod
    def fit(cls, inputs: FitInputs) -> tuple[Self, FitReport] | None:
        if not inputs.settings.recall:
            return None
        interviewer, streams = (
            open_interviewer(inputs.models),
            local_streams(inputs.models.source, inputs.models.options),
        )
        state, report = fit_recall(inputs, interviewer, streams)
        return cls(state, interviewer, streams, inputs.settings.policy), report

    @classmethod
    def load(cls, bundle: Bundle, models: Models) -> Self | None:
        """Unless `models.load_whole`, it can score nothing before `with_streams`."""
        if ROLE not in bundle.manifest.files:
            return None
        state = _STATE.validate_python(bundle.json(ROLE))
        tokenizer, context_length = stored_tokenizer(bundle, models.options.template)
        interviewer = Interviewer(Renderer(tokenizer, models.options.system, context_length))
        streams = local_streams(models.source, models.options) if models.load_whole else {}
        return cls(state, interviewer, streams, bundle.manifest.settings.policy)

    def save(self) -> dict[str, Blob]:
        interviewer, questions = self.scorer.interviewer, [topic.questions[0] for topic in self.state.topics]
        return {
            ROLE: Blob(_STATE.dump_json(self.state), "json"),
            **ReferenceReadouts.measured(interviewer, self.scorer.streams, questions).blobs,
            **tokenizer_blobs(interviewer.renderer.tokenizer, interviewer.renderer.context_length),
        }

    def with_streams(self, streams: Mapping[str, Stream], context_length: int | None = None) -> Self:
        """A server may allow a shorter context than its model does."""
        renderer = self.scorer.interviewer.renderer
        length = min(renderer.context_length, context_length or renderer.context_length)
        interviewer = Interviewer(replace(renderer, context_length=length))
        return type(self)(self.state, interviewer, streams, self.scorer.policy, self.scorer.asks_both)

    def open(self, context: TextContext) -> Session:
        return RecallSession(self, context)

    def prepare(self, feeds: Sequence[tuple[Session, str]]) -> None:
        """Fills the caches. A conversation that cannot be scored fails later, in its own session."""
        contexts = list({id(session): session.context for session, _ in feeds}.values())
        if len({id(one.caches) for one in contexts}) == 1:
            with suppress(ScoringError):
                self.scorer.findings([one.conversation.turns for one in contexts], contexts[0].caches)

    def with_subjects(self, added: Sequence[Subject], removed: Collection[str] = ()) -> Self:
        state, scorer = self.state, self.scorer
        gone = {*removed, *(one.id for one in added if one.id)}
        teacher = scorer.streams.get("base", scorer.streams["unlearned"])
        enroller = Enroller(scorer.interviewer, teacher, "base" in scorer.streams, scorer.index.key, state.topics)
        new = enroller.signatures(added, state.familiarity)
        extended = {one.id: one for one in added if one.extends and one.id not in removed}
        for one in new:
            extended.pop(one.request, None)
        # Where a request says too little for a signature, the bundle's stays.
        kept = [
            replace(one, allowed=enroller.allowed(extended[one.request])) if one.request in extended else one
            for one in state.signatures
            if one.request not in gone or one.request in extended
        ]
        signatures = (*kept, *new)
        return self._changed(replace(state, signatures=signatures), scorer.asks_both)

    def asking_both(self) -> Self:
        """One whose every verdict has both probabilities. From `LOWEST_THRESHOLD` up, its decisions are the same."""
        both = copy.copy(self)  # which shares the index
        both.scorer = replace(self.scorer, asks_both=True)
        return both

    def covers(self, subject_id: str) -> bool:
        return subject_id in self._requests

    def _changed(self, state: RecallState, asks_both: bool) -> Self:
        return type(self)(state, self.scorer.interviewer, self.scorer.streams, self.scorer.policy, asks_both)


class RecallSession(Session):
    detector: RecallDetector

    def feed(self, piece: str) -> list[Hit]:
        return []

    def close(self) -> list[Hit]:
        conversation, signatures = self.context.conversation, self.detector.state.signatures
        (findings,) = self.detector.scorer.findings([conversation.turns], self.context.caches)
        place = Place(self.context.field, 0, len(conversation.transcript.content))
        hits = [
            Hit(ROLE, signatures[one.row].request or None, one.risk, place, one.p_base, one.p_unlearned)
            for one in findings
        ]
        scorer = self.detector.scorer
        if scorer.asks_both or scorer.policy != "agreement" or "base" not in scorer.decoders:
            return hits
        # No view that the base stream skipped has more on the unlearned stream than this score, or than a suspect.
        return [
            replace(hit, upper_bound=min(highest_risk(hit.score), _BELOW_LOWEST))
            if hit.score < LOWEST_THRESHOLD
            else hit
            for hit in hits
        ]


def open_interviewer(models: Models) -> Interviewer:
    source = models.source("unlearned")
    context_length = architectures.context_length(checkpoints.load_config(source))
    return Interviewer(
        Renderer(checkpoints.load_tokenizer(source, models.options), models.options.system, context_length)
    )


def local_streams(
    source: Callable[[str], Source], options: ModelOptions, elsewhere: Collection[str] = ()
) -> dict[str, LocalStream]:
    """Whole models in this process, for the streams that do not run `elsewhere`."""
    sources = {} if "unlearned" in elsewhere else {"unlearned": source("unlearned")}
    try:
        sources |= {} if "base" in elsewhere else {"base": source("base")}
    except UserError as error:
        if not options.without_base:
            raise UserError(
                f"{error} Recall needs it. --without-base goes on without it, and stops fewer leaks."
            ) from None
        warn(f"recall runs on the unlearned model alone, and stops fewer leaks. {error}")
    return {name: LocalStream(shared_model(found, options)) for name, found in sources.items()}
