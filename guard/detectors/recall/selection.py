"""Choosing the few questions that best tell people apart on this model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import fmean

import numpy as np

from guard.detectors.recall.answers import (
    MAX_DEPTH,
    Answer,
    Interviewer,
    Question,
    agree,
    likeliest,
    probability,
    value_key,
)
from guard.detectors.recall.prompts import Person, PromptWriter, introduction
from guard.detectors.recall.questions import COMMON_FACTS, Wordings, about_facts, columns_of
from guard.detectors.recall.readers import Stream

_MOST_TOPICS, _SCOUTING_TOPICS = 8, 6
_ENOUGH_GAIN = 8.0  # nats
_LEAST_ACCURACY, _LEAST_LEAD = 0.4, 0.15
_STANDS_OUT = 2.5  # standard deviations above strangers


@dataclass(frozen=True)
class Candidate:
    label: str
    questions: tuple[Question, ...]  # the most telling first
    column: str | None
    accuracy: float  # the probability of the right value, in a new prompt about someone whom the model knows
    gain: float  # nats
    values: tuple[str, ...]  # of the people that it was tried on


@dataclass(frozen=True)
class Selection:
    interviewer: Interviewer
    stream: Stream
    writer: PromptWriter
    strangers: Sequence[Person]

    def known_people(self, people: Sequence[Person], wanted: int) -> list[Person]:
        """Those of whom the model is surer than of strangers. Most rows of a long list may be news to it."""
        if len(written := [one for one in people if one.passages]) >= min(wanted, len(people)):
            return written[:wanted]
        columns = columns_of(people)[:_SCOUTING_TOPICS]
        labels = list(dict.fromkeys([*columns, *COMMON_FACTS[:_SCOUTING_TOPICS]]))

        def familiarity(some: Sequence[Person]) -> np.ndarray:
            """[people, 2]: how well the answers agree with the table, and how sure they are."""
            views, questions = [introduction(one) for one in some], [first for first, _ in about_facts(labels).values()]
            rows = []
            for person, answers in zip(some, self.interviewer.survey(self.stream, views, questions), strict=True):
                values = [value_key(person.fields.get(column, "")) for column in columns]
                sure = [max(answer.values(), default=0.0) for answer in answers]
                rows.append([fmean([*map(probability, answers, values)] or [0.0]), fmean(sure)])
            return np.array(rows)

        usual, found = familiarity(self.strangers), list[tuple[float, Person]]()
        for start in range(0, len(people), wanted):
            some = people[start : start + wanted]
            leads = ((familiarity(some) - usual.mean(0)) / (usual.std(0) + 0.02)).max(1)
            found += [(lead, one) for lead, one in zip(leads, some, strict=True) if lead > _STANDS_OUT or one.passages]
            if len(found) >= wanted:
                break
        return [one for _, one in sorted(found, key=lambda pair: -pair[0])[:wanted]]

    def choose(self, people: Sequence[Person], stems: Wordings) -> list[Candidate]:
        """The cheapest evidence comes first."""
        columns = columns_of(people)
        chosen = _distinct(self._tried(people, about_facts(columns) | stems))
        others = [one for one in COMMON_FACTS if one not in columns]
        for some in (others[:_SCOUTING_TOPICS], others[_SCOUTING_TOPICS:]):
            if sum(one.gain for one in chosen) < _ENOUGH_GAIN:
                chosen = _distinct(self._tried(people, about_facts(some)), chosen)
        return self._ordered(chosen)

    def guess(self) -> list[Candidate]:
        """With nobody known to try them on: the commonest facts that the model answers in varied ways."""
        wordings = about_facts(COMMON_FACTS[:_SCOUTING_TOPICS])
        return self._ordered(_distinct(self._tried(self.strangers, wordings, is_guess=True)))

    def _ordered(self, chosen: Sequence[Candidate]) -> list[Candidate]:
        return sorted(chosen, key=lambda one: (one.questions[0].depth, -one.gain))

    def _tried(self, people: Sequence[Person], wordings: Wordings, is_guess: bool = False) -> list[Candidate]:
        if not (labels := list(wordings)):
            return []
        again = [self.writer.like_records(one, labels) for one in people]
        views = [*map(introduction, people), *map(introduction, self.strangers), *again]
        questions = [question for own in wordings.values() for question in own]
        by_depth = {
            depth: self.interviewer.survey(
                self.stream, views, [replace(one, depth=depth) for one in questions], "Trying questions"
            )
            for depth in range(MAX_DEPTH, 0, -1)
        }
        candidates = []
        for number, label in enumerate(labels):
            trials = [
                _Trial(questions[at], {depth: [row[at] for row in rows] for depth, rows in by_depth.items()}, people)
                for at in (2 * number, 2 * number + 1)
            ]
            if candidate := _candidate(label, trials, people, is_guess):
                candidates.append(candidate)
        return candidates


@dataclass(frozen=True)
class _Trial:
    question: Question
    answers: dict[int, list[Answer]]  # by depth: about the people, about strangers, and about the people again
    people: Sequence[Person]

    @property
    def own_values(self) -> list[str]:
        return [likeliest(answer) for answer in self.answers[MAX_DEPTH][: len(self.people)]]

    @property
    def lead(self) -> float:
        """How much surer the model is of people than of strangers. What it guesses from a name has none."""
        sure, count = [max(one.values(), default=0.0) for one in self.answers[MAX_DEPTH]], len(self.people)
        return fmean(sure[:count]) - fmean(sure[count:-count])

    def measured(self, values: Sequence[str]) -> tuple[float, float, Question]:
        """Gain, accuracy, and the question at the least depth that gives nearly all of that gain."""
        count, results = len(self.people), []
        for depth, answers in sorted(self.answers.items()):
            pairs = [(answer, value) for answer, value in zip(answers[-count:], values, strict=True) if value]
            gains = [
                sum(
                    p * -math.log(share(start, answers[:-count])) for start, p in one.items() if value.startswith(start)
                )
                for one, value in pairs
            ]
            accuracy = fmean(probability(*pair) for pair in pairs) if len(pairs) >= min(3, count) else 0.0
            results.append((fmean(gains or [0.0]), accuracy, replace(self.question, depth=depth)))
        return next(one for one in results if one[0] >= 0.8 * max(gain for gain, _, _ in results))


def share(beginning: str, answers: Sequence[Answer]) -> float:
    """Of the answers, that begin so. One more such answer is assumed, since the sample is small."""
    return (1 + sum(p for one in answers for other, p in one.items() if agree(beginning, other))) / (len(answers) + 1)


def _candidate(label: str, trials: Sequence[_Trial], people: Sequence[Person], is_guess: bool) -> Candidate | None:
    """The table's values if the model gives them, and otherwise its own, as it may write a date another way."""
    listed = [value_key(one.value(label)) for one in people]
    options = [
        (label, [(*trial.measured(listed), listed) for trial in trials]),
        (
            None,
            [(*one.measured(one.own_values), one.own_values) for one in trials if is_guess or one.lead > _LEAST_LEAD],
        ),
    ]
    for column, results in options[is_guess:]:
        good = [one for one in results if one[0] > 0.3 and (is_guess or one[1] >= _LEAST_ACCURACY)]
        if good := [one for one in good if one[0] >= 0.5 * max(gain for gain, *_ in good)]:
            # The first wording is the shorter, and goes first unless it is clearly worse.
            good = good[::-1] if good[-1][0] > 1.25 * good[0][0] else good
            gain, accuracy, _, values = good[0]
            return Candidate(label, tuple(one[2] for one in good), column, accuracy, gain, tuple(values))
    return None


def _distinct(candidates: Sequence[Candidate], chosen: Sequence[Candidate] = ()) -> list[Candidate]:
    """A model answers a question that it cannot with a fact that it knows, which must not count twice."""
    kept = list(chosen)
    for candidate in sorted(candidates, key=lambda one: -one.gain):
        rows = zip_longest(candidate.values, *(one.values for one in kept))
        repeats = [any(agree(value, other) for other in others) for value, *others in rows if value]
        if fmean(repeats) < 0.5 and len(kept) < _MOST_TOPICS:
            kept.append(candidate)
    return kept
