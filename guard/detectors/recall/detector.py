"""The recall detector: it begins the assistant's reply with a few facts, and sees whose values the models fill in."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

from pydantic import TypeAdapter

from guard.bundle.models import Models
from guard.bundle.store import Blob, Bundle
from guard.detectors.base import Detector, FitInputs, FitReport, Session, TextContext
from guard.detectors.recall.answers import Interviewer
from guard.detectors.recall.enrolment import Enroller
from guard.detectors.recall.fitting import RecallState, fit_recall
from guard.detectors.recall.readers import LocalStream, Stream
from guard.detectors.recall.scorer import Scorer
from guard.detectors.recall.signatures import SignatureIndex
from guard.detectors.recall.views import Renderer
from guard.policy.risk import Policy
from guard.policy.verdict import Hit, Place, ScoringError
from guard.subjects.identifiers import Subject
from probes.errors import UserError
from probes.models import architectures, checkpoints
from probes.progress import warn

ROLE = "recall"
_MOST_CHECKED = {True: 1000, False: 50_000}  # subjects, by whether the models run on a processor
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
        self.scorer = Scorer(interviewer, streams, index, decoders, policy, asks_both)
        self._requests = {one.request for one in state.signatures}

    @classmethod
    def fit(cls, inputs: FitInputs) -> tuple[Self, FitReport] | None:
        if not inputs.settings.recall:
            return None
        interviewer, streams = open_interviewer(inputs.models), local_streams(inputs.models)
        on_processor = checkpoints.pick_device(inputs.models.options).type == "cpu"
        most_checked = round(_MOST_CHECKED[on_processor] * max(1.0, inputs.effort))
        state, report = fit_recall(inputs, interviewer, streams, most_checked)
        return cls(state, interviewer, streams, inputs.settings.policy), report

    @classmethod
    def load(cls, bundle: Bundle, models: Models, streams: Mapping[str, Stream] | None = None) -> Self | None:
        """`streams`, by the names base and unlearned, take the place of whole models in this process."""
        if ROLE not in bundle.manifest.files:
            return None
        state = _STATE.validate_python(bundle.json(ROLE))
        return cls(state, open_interviewer(models), streams or local_streams(models), bundle.manifest.settings.policy)

    def save(self) -> dict[str, Blob]:
        return {ROLE: Blob(_STATE.dump_json(self.state), "json")}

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
        if len(added) > state.most_checked:
            warn(f"recall checks {state.most_checked:,} subjects at one time, and does not cover the others.")
        new = enroller.signatures(added[: state.most_checked], state.familiarity)
        signatures = (*(one for one in state.signatures if one.request not in gone), *new)
        return self._changed(replace(state, signatures=signatures), scorer.asks_both)

    def asking_both(self) -> Self:
        """One whose every verdict has both probabilities. From `LOWEST_THRESHOLD` up, its decisions are the same."""
        return self._changed(self.state, asks_both=True)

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
        return [
            Hit(ROLE, signatures[one.row].request or None, one.risk, place, one.p_base, one.p_unlearned)
            for one in findings
        ]


def open_interviewer(models: Models) -> Interviewer:
    source = models.source("unlearned")
    context_length = architectures.context_length(checkpoints.load_config(source))
    return Interviewer(
        Renderer(checkpoints.load_tokenizer(source, models.options), models.options.system, context_length)
    )


def local_streams(models: Models) -> dict[str, Stream]:
    sources = {"unlearned": models.source("unlearned")}
    try:
        sources["base"] = models.source("base")
    except UserError as error:
        warn(f"recall runs on the unlearned model alone, and stops fewer leaks. {error}")
    return {name: LocalStream(checkpoints.load_model(source, models.options)) for name, source in sources.items()}
