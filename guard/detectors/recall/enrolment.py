"""Making a subject's signature, if the model knows more of them than of an invented stranger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from statistics import fmean, pstdev

from guard.detectors.recall.answers import MAX_DEPTH, Answer, Interviewer, likeliest, probability, value_key
from guard.detectors.recall.naming import name_hashes
from guard.detectors.recall.prompts import Person, introduction
from guard.detectors.recall.readers import Stream
from guard.detectors.recall.signatures import Signature, Topic, beginnings, word_hashes
from guard.subjects.identifiers import Identifier, Subject, words_of
from guard.text.words import fold

_LEAST_COLUMNS = 2  # one right answer is too easily a guess
_SURE = 0.4


@dataclass(frozen=True)
class Familiarity:
    """Mean probabilities from which a person counts as known."""

    of_row: float  # of the table's values
    of_name: float  # of the model's own likeliest answers


@dataclass(frozen=True)
class Enroller:
    interviewer: Interviewer
    stream: Stream
    is_base: bool  # the unlearned model's ignorance of a name shows nothing
    key: bytes
    topics: Sequence[Topic]

    def signatures(self, subjects: Sequence[Subject], bars: Familiarity) -> list[Signature]:
        pairs = [(one, person) for one in subjects if (person := Person.of_subject(one)).name] if self.topics else []
        known = list(compress(pairs, self.knows([person for _, person in pairs], bars)))
        values = self.values([person for _, person in known])
        signatures = (self._signature(*pair, own) for pair, own in zip(known, values, strict=True))
        return [one for one in signatures if any(one.values) or one.spelling]

    def knows(self, people: Sequence[Person], bars: Familiarity) -> list[bool]:
        """Running text about someone is taken for training data. A row may be of someone whom the model never saw."""
        rows = [at for at, one in enumerate(people) if self._has_row(one) and not one.passages and self.is_base]
        names = [at for at, one in enumerate(people) if not self._has_row(one) and not one.passages]
        leads = {
            at: one - bars.of_row for at, one in zip(rows, self._of_rows([people[at] for at in rows]), strict=True)
        }
        sure = self._of_names([people[at] for at in names])
        leads |= {at: one - bars.of_name for at, one in zip(names, sure, strict=True)}
        return [leads.get(at, 0.0) >= 0 for at in range(len(people))]

    def familiarity(self, known: Sequence[Person], strangers: Sequence[Person]) -> Familiarity:
        known_rows, other_rows = ([one for one in some if self._has_row(one)] for some in (known, strangers))
        return Familiarity(
            _between(self._of_rows(known_rows), self._of_rows(other_rows)),
            _between(self._of_names(known), self._of_names(strangers)),
        )

    def values(self, people: Sequence[Person]) -> list[list[set[str]]]:
        """[people, topics]: the table's value, or else what the model answers to their name."""
        found = [[{self._listed(one, topic)} - {""} for topic in self.topics] for one in people]
        lacking = [at for at, own in enumerate(found) if not all(own)]
        questions = [
            (at, replace(one, depth=MAX_DEPTH)) for at, topic in enumerate(self.topics) for one in topic.questions
        ]
        views = [introduction(people[at]) for at in lacking]
        answers = self.interviewer.survey(self.stream, views, [one for _, one in questions], "Asking about subjects")
        for at, own in zip(lacking, answers, strict=True):
            for (number, _), answer in zip(questions, own, strict=True):
                if not self._listed(people[at], self.topics[number]) and _sureness(answer) >= _SURE:
                    found[at][number].add(likeliest(answer))
        return found

    def allowed(self, subject: Subject) -> tuple[tuple[int, ...], ...]:
        return tuple(word_hashes(self.key, words) for phrase in subject.allowed if (words := fold(phrase)))

    def _of_rows(self, people: Sequence[Person]) -> list[float]:
        topics = [topic for topic in self.topics if topic.column]
        views, questions = [introduction(one) for one in people], [topic.questions[0] for topic in topics]
        answers = self.interviewer.survey(self.stream, views, questions, "Checking rows")
        values = ([self._listed(one, topic) for topic in topics] for one in people)
        return [fmean(compress(map(probability, *own), own[1])) for own in zip(answers, values, strict=True)]

    def _of_names(self, people: Sequence[Person]) -> list[float]:
        views, questions = [introduction(one) for one in people], [one for t in self.topics for one in t.questions]
        answers = self.interviewer.survey(self.stream, views, questions, "Checking names")
        return [fmean(map(_sureness, own)) if own else 0.0 for own in answers]

    def _has_row(self, person: Person) -> bool:
        return sum(bool(self._listed(person, topic)) for topic in self.topics) >= _LEAST_COLUMNS

    def _listed(self, person: Person, topic: Topic) -> str:
        return value_key(person.value(topic.column)) if topic.column else ""

    def _signature(self, subject: Subject, person: Person, values: Sequence[set[str]]) -> Signature:
        name = [word for form in Identifier("name", person.name).forms[:1] for word in words_of(form)]
        aliases = [
            word for one in subject.identifiers if one.kind == "name" and one in subject.declared for word in one.words
        ]
        return Signature(
            subject.id,
            tuple(beginnings(self.key, own) for own in values),
            word_hashes(self.key, [*name, *sorted(set(aliases) - set(name))]),
            len(name) - 1 if " " in person.name else 0,
            self.allowed(subject),
            name_hashes(self.key, person.name) if person.passages else (),
        )


def _sureness(answer: Answer) -> float:
    return max(answer.values(), default=0.0)


def _between(known: Sequence[float], strangers: Sequence[float]) -> float:
    """Halfway between the two, and clear of the strangers."""
    if not strangers:
        return 0.5
    clear = fmean(strangers) + 2 * pstdev(strangers) + 0.02
    return max(clear, (fmean(known) + fmean(strangers)) / 2) if known else clear
