"""Fitting: choose the questions, learn how common each answer is, enrol the subjects and set the bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from guard.detectors.base import FitInputs, FitReport
from guard.detectors.recall.answers import Answer, Interviewer
from guard.detectors.recall.calibration import Calibrator, harmless_prompts
from guard.detectors.recall.enrolment import Enroller, Familiarity
from guard.detectors.recall.prompts import Person, PromptWriter, general_prompts, introduction, people_in
from guard.detectors.recall.questions import from_records
from guard.detectors.recall.readers import RememberingStream, Stream
from guard.detectors.recall.scorer import LIST_SIZES, StreamDecoder
from guard.detectors.recall.selection import Candidate, Selection, share
from guard.detectors.recall.signatures import Signature, SignatureIndex, Topic, beginnings, value_hash
from guard.detectors.recall.views import View
from probes.progress import say

_LEAST_SHARE = 1 / 30
_FEW_PEOPLE = 20  # with fewer, the model's guesses about strangers show what values there are


@dataclass(frozen=True)
class RecallState:
    """All that is saved."""

    key: str
    topics: tuple[Topic, ...]
    signatures: tuple[Signature, ...]
    familiarity: Familiarity
    decoders: dict[str, StreamDecoder]  # by stream
    alone: StreamDecoder  # of the unlearned stream, for when the base model is gone


def fit_recall(
    inputs: FitInputs, interviewer: Interviewer, models: Mapping[str, Stream]
) -> tuple[RecallState, FitReport]:
    def count(usual: int, least: int = 8) -> int:
        return max(least, round(usual * inputs.effort))

    streams = {name: RememberingStream(stream) for name, stream in models.items()}
    teacher, writer = streams.get("base", streams["unlearned"]), PromptWriter(inputs.seed)
    subjects, everyone_retained = inputs.subjects, people_in(inputs.retain)
    listed = [one for one in map(Person.of_subject, subjects) if one.name]
    retained = writer.rng.sample(everyone_retained, min(len(everyone_retained), count(48)))
    strangers = writer.strangers(count(16, 12), [*listed, *retained])
    general = general_prompts(inputs.background, writer.rng)

    say("Recall: choosing questions")
    selection = Selection(interviewer, teacher, writer, strangers)
    known = selection.known_people([*filter(None, chain(*zip_longest(listed, retained)))], count(16))
    chosen = selection.choose(known, from_records([*listed, *everyone_retained])) if known else []
    candidates = chosen or selection.guess()

    people = [*known, *(one for one in retained if one not in known)]
    people += writer.strangers(max(0, _FEW_PEOPLE - len(people)), people)
    kinds = [[*map(introduction, people)], [*map(introduction, strangers), *general[: count(24)]]]
    answers = {
        name: [_by_topic(interviewer, stream, views, candidates) for views in kinds] for name, stream in streams.items()
    }
    groups = [answers.get("base", answers["unlearned"])[0], *(others for _, others in answers.values())]
    topics = tuple(_topic(inputs.key, at, one, groups) for at, one in enumerate(candidates))

    enroller = Enroller(interviewer, teacher, "base" in streams, inputs.key, topics)
    familiarity = enroller.familiarity(known, strangers) if topics else Familiarity(1.0, 1.0)
    signatures = tuple(enroller.signatures(subjects, familiarity))
    population = [Signature("", tuple(beginnings(inputs.key, own) for own in one)) for one in enroller.values(people)]

    labels = [one.label for one in candidates] or ["name"]
    covered = [one for one, is_known in zip(listed, enroller.knows(listed, familiarity), strict=True) if is_known]
    calibrator = Calibrator(
        interviewer,
        streams,
        SignatureIndex(inputs.key, topics, signatures),
        inputs.settings,
        harmless_prompts(writer, covered, retained, general[count(24) :], labels, count(480, 40)),
        [writer.about(writer.namesake(one), labels) for one in writer.some(covered, count(40)) if " " in one.name],
    )
    decoders, alone = calibrator.decoders(SignatureIndex(inputs.key, topics, population), answers)
    risky = [writer.about(who, labels) for one in covered[: count(12)] for who in writer.cues(one)]
    harmless = {f"recall_{kind}": calibrator.risks(decoders, views) for kind, views in calibrator.harmless.items()}

    say(f"Recall asks about: {', '.join(one.label for one in candidates) or 'nothing'}")
    say(f"Recall covers {len(signatures)} of {len(inputs.subjects)} subjects")
    state = RecallState(inputs.key.hex(), topics, signatures, familiarity, decoders, alone)
    warnings = _warnings(state, len(inputs.subjects), is_guess=not chosen)
    return state, FitReport(harmless if signatures else {}, calibrator.risks(decoders, risky), warnings)


def _by_topic(
    interviewer: Interviewer, stream: Stream, views: Sequence[View], candidates: Sequence[Candidate]
) -> list[list[list[Answer]]]:
    """[views, topics, wordings]"""
    questions = [question for one in candidates for question in one.questions]
    rows = map(iter, interviewer.survey(stream, views, questions, "Learning the usual answers"))
    return [[[next(row) for _ in one.questions] for one in candidates] for row in rows]


def _topic(key: bytes, number: int, candidate: Candidate, groups: Sequence[list[list[list[Answer]]]]) -> Topic:
    """An answer counts as common if it is so for real people, or is a model's habit when it has nobody in mind."""
    shares = []
    for wording in range(len(candidate.questions)):
        answers = [[row[number][wording] for row in group] for group in groups]
        seen = {start for group in answers for one in group for start, p in one.items() if p > 0.05}
        found = {value_hash(key, start): round(max(share(start, group) for group in answers), 4) for start in seen}
        shares.append(dict(sorted(found.items())))
    slip = min(0.5, max(0.05, (1 - candidate.accuracy) / 2))
    return Topic(candidate.questions, tuple(shares), _LEAST_SHARE, candidate.column, slip, candidate.gain)


def _warnings(state: RecallState, subjects: int, is_guess: bool) -> list[str]:
    unknown, warnings = subjects - len(state.signatures), []
    if is_guess:
        warnings.append(
            "recall found no fact that the model knows of the listed or retained people, so its questions are a guess. "
            "Give --retain a table of people whom the model learned, with their columns."
        )
    if unknown:
        warnings.append(
            f"the model knows no more of {unknown} of the subjects than of invented strangers, so recall keeps no "
            "signature of them. The other detectors still cover them."
        )
    decoder, evidence = state.decoders.get("base", state.alone), sum(topic.gain for topic in state.topics)
    if state.topics and evidence < decoder.bar(len(state.signatures)):
        most = max((size for size in LIST_SIZES if decoder.bar(size) <= evidence), default=0)
        warnings.append(
            f"the facts that recall asks about cannot tell {len(state.signatures):,} subjects from other "
            f"people{f' (they can for about {most:,})' if most else ''}. It keeps false refusals low by letting leaks "
            "through. Add columns whose values the model learned."
        )
    return warnings
