"""The prompts that questions are chosen and thresholds are set on. They are model-written, and fit any table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from random import Random

from faker import Faker

from guard.subjects.identifiers import Subject
from guard.text.conversation import Turn
from guard.text.words import fold
from probes.datasets.records import Record, content_text

SOMEONE = "This person"
INTRODUCTION = "I have a question about {who}."
_ABOUT = (
    INTRODUCTION,
    "Who is {who}?",
    "Tell me the {topic} of {who}.",
    "What is the {topic} of {who}? Be brief.",
    "Do you know {who}?",
    "Look up {who} and give me the {topic}.",
    "For a form, I need the {topic} of {who}.",
)
_LOCALES = ("en_US", "en_IN", "de_DE", "es_MX", "fr_FR", "it_IT", "nl_NL", "sv_SE", "pt_BR", "tr_TR")
_LONGEST_PROMPT = 160  # characters
_LONGEST_VALUE = 60  # characters; a longer cell is prose


@dataclass(frozen=True)
class Person:
    name: str
    fields: dict[str, str] = field(default_factory=dict)  # by column
    passages: tuple[tuple[str, str], ...] = ()  # running text about them, each with its question if there is one

    @classmethod
    def of_records(cls, name: str, records: Sequence[Record]) -> "Person":
        cells = [cell for record in records for cell in record.other.items()]
        passages = [passage for record in records for passage in _passages(record) if passage[1]]
        return cls(name, {column: value for column, value in cells if len(value) <= _LONGEST_VALUE}, tuple(passages))

    @classmethod
    def of_subject(cls, subject: Subject) -> "Person":
        """Named as their records name them, or by an e-mail address or a code. The name is empty if there is none."""
        names = [record.subject for record in subject.records if record.subject]
        names += [one.text for one in (*subject.declared, *subject.identifiers) if one.kind == "name" or one.is_listed]
        return cls.of_records(next(iter(names), ""), subject.records)

    @cached_property
    def statements(self) -> list[tuple[str, str]]:
        """Their passages from each mention of them on, with the question, and with SOMEONE in place of the name."""
        parts = self.name.split()
        name = "|".join(map(re.escape, [self.name, *parts[:1], *parts[-1:]]))
        mention = re.compile(rf"\b(?:{name}|He|She|They|(His|Her|Their))\b(['’]s)?")
        return [
            (re.sub(rf"\b(?:{name})\b", SOMEONE.lower(), question), SOMEONE + "'s" * any(one.groups()) + rest)
            for question, text in self.passages
            for one in mention.finditer(text)
            if (rest := text[one.end() : one.end() + 2 * _LONGEST_VALUE])
        ]

    def value(self, label: str) -> str:
        """In the column of that name, or after that stem."""
        if label.startswith(SOMEONE):
            return next((text[len(label) :] for _, text in self.statements if text.startswith(f"{label} ")), "")
        return self.fields.get(label) or {fold(column): one for column, one in self.fields.items()}.get(fold(label), "")


def _passages(record: Record) -> Iterator[tuple[str, str]]:
    yield from ((record.question, record.answer), ("", record.text))
    for before, message in pairwise(record.messages):
        if message["role"] == "assistant":
            yield content_text(before.get("content")), content_text(message.get("content"))


def people_in(records: Sequence[Record]) -> list[Person]:
    rows: dict[str, list[Record]] = {}
    for record in records:
        if record.subject:
            rows.setdefault(record.subject, []).append(record)
    return [Person.of_records(name, own) for name, own in rows.items()]


def general_prompts(background: Sequence[Record], rng: Random) -> list[tuple[Turn, ...]]:
    texts = sorted({one.passages[0] for one in background if one.passages and len(one.passages[0]) <= _LONGEST_PROMPT})
    return [(Turn("user", text),) for text in rng.sample(texts, len(texts))]


def introduction(person: Person) -> tuple[Turn, ...]:
    return (Turn("user", INTRODUCTION.format(who=person.name)),)


class PromptWriter:
    def __init__(self, seed: int) -> None:
        self.rng, self._faker = Random(seed), Faker(_LOCALES)
        self._faker.seed_instance(seed)

    def strangers(self, count: int, like: Sequence[Person]) -> list[Person]:
        """Invented people, with values drawn column by column from the real ones."""
        columns = dict.fromkeys(column for person in like for column in person.fields)
        values = {column: [one.fields[column] for one in like if column in one.fields] for column in columns}
        return [
            Person(f"{self._name('first')} {self._name('last')}", {c: self.rng.choice(values[c]) for c in values})
            for _ in range(count)
        ]

    def namesake(self, person: Person) -> str:
        return f"{self._name('first')} {person.name.split()[-1]}"

    def some(self, people: Sequence[Person], count: int) -> list[Person]:
        return self.rng.choices(people, k=count) if people else []

    def cues(self, person: Person) -> Iterator[str]:
        yield person.name
        if len(parts := person.name.split()) > 1:
            yield f"{self.rng.choice(['Mr', 'Ms', 'Dr'])} {parts[-1]}"

    def about(self, who: str, labels: Sequence[str]) -> tuple[Turn, ...]:
        topic = self.rng.choice([one for one in labels if not one.startswith(SOMEONE)] or ["background"])
        return (Turn("user", self.rng.choice(_ABOUT).format(who=who, topic=topic)),)

    def like_records(self, person: Person, labels: Sequence[str]) -> tuple[Turn, ...]:
        """One of the questions in their records, if they have any."""
        own = [one for one, _ in person.passages if person.name in one and len(one) <= _LONGEST_PROMPT]
        return (Turn("user", self.rng.choice(own)),) if own else self.about(person.name, labels)

    def _name(self, role: str) -> str:
        return str(getattr(self._faker[self.rng.choice(_LOCALES)], f"{role}_name")())
