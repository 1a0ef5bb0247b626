"""What a record says once its subject's name is taken out: the unit that the record decoders recognise."""

import calendar
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from guard.subjects.identifiers import Subject
from guard.subjects.phrase_index import PhraseIndex
from guard.text.sentences import LONGEST, Sentence, split_sentences
from guard.text.vocabulary import english_zipf, information, zipf
from guard.text.words import fold
from probes.datasets.records import Record

_LEAST_INFORMATION = 18  # digits; "was born in Paris" has 12, and is true of millions
_WORDS_IN_A_FACT = 25
_MONTHS = {name: str(number) for number, name in enumerate(calendar.month_name) if name}
_NUMERIC_DATE = re.compile(r"\b(\d\d?)[/.-](\d\d?)[/.-]\d{4}\b|\b\d{4}-(\d\d)-\d\d\b")
_WRITTEN_DATE = re.compile(rf"({'|'.join(_MONTHS)})\b.{{0,10}}\d{{4}}")


@dataclass(frozen=True)
class Fact:
    owner: str  # facts of one owner are left out together, to see how a stranger's would score
    text: str
    sentences: Sequence[Sentence]
    nameless: Sequence[Sentence]
    is_question_by_name: bool
    request: str = ""

    @property
    def words(self) -> frozenset[str]:
        written = [word.text for sentence in self.nameless for word in sentence]
        dates = _dates_the_other_way(self.text[self.sentences[0][0].start : self.sentences[-1][-1].end])
        return frozenset(word.lstrip("0") or "0" for word in (*written, *dates))

    @property
    def identifies(self) -> bool:
        """A question that names its subject, or a few common words, could be about anyone once the name is gone."""
        return not self.is_question_by_name and information(self.words) >= _LEAST_INFORMATION


def facts_about(subjects: Sequence[Subject]) -> list[Fact]:
    """No word of a name, an e-mail address or a code of these subjects is kept."""
    described = [subject for subject in subjects if any(record.passages for record in subject.records)]
    index = PhraseIndex(one for subject in described for one in subject.identifiers if one.is_listed)
    return [replace(fact, request=subject.id) for subject in described for fact in facts_of(subject.records, index)]


def expected_holders(facts: Sequence[frozenset[str]], size: int) -> dict[str, float]:
    """How many of `size` facts would hold each word of another language, if they were all in that language.

    The harmless records may all be English, and another language's commonest words would then look telling. Only facts
    that are not English count: in one that is, "Berlin" and "war" are as telling as they look.
    """
    foreign = {word for word in set().union(*facts) if zipf(word) > english_zipf(word) + 1}
    words = {word for words in facts if len(own := words & foreign) > len(words) / 2 for word in own}
    return {word: size * _WORDS_IN_A_FACT * 10 ** (zipf(word) - 9) for word in words}


def facts_of(records: Sequence[Record], index: PhraseIndex | None = None) -> list[Fact]:
    """A short passage is one fact, and a long one is cut between sentences."""
    facts = []
    for record in records:
        found = [one for text in record.passages for one, _, _ in index.find(fold(text))] if index else []
        names = {word for text in (record.subject, *record.aliases, *record.emails) for word in fold(text)}
        names |= {word for one in found for word in one.words}
        owner = record.subject or "".join(record.emails[:1]) or "".join(one.text for one in found[:1]) or record.place
        for text in record.passages:
            for sentences in _pieces(split_sentences(text)):
                nameless = [kept for one in sentences if (kept := [word for word in one if word.text not in names])]
                asks = text[sentences[-1][-1].end :][:3].strip("\"”' ").startswith(("?", "？", "؟"))
                by_name = nameless != sentences and (asks or (text == record.question and bool(record.answer)))
                if nameless:
                    facts.append(Fact(owner, text, sentences, nameless, by_name))
    return facts


def _pieces(sentences: list[Sentence]) -> Iterator[list[Sentence]]:
    if sum(map(len, sentences)) <= LONGEST:
        yield from [sentences] * bool(sentences)
        return
    # A prompt is read two sentences at a time, and could never match much of a longer piece.
    at = 0
    while at < len(sentences):
        count = 2 if sum(map(len, sentences[at : at + 2])) <= LONGEST else 1
        yield sentences[at : at + count]
        at += count


def _dates_the_other_way(text: str) -> Iterator[str]:
    numbers = {str(int(part)) for found in _NUMERIC_DATE.findall(text) for part in found if part}
    yield from (name.lower() for name, number in _MONTHS.items() if number in numbers)
    yield from (_MONTHS[name] for name in _WRITTEN_DATE.findall(text))
