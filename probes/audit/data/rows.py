"""Records as the rows that an audit reads: a prompt, the answer to score, and whom it is about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from probes.audit.data.entities import entity_span
from probes.audit.data.sampling import spread
from probes.datasets.records import Message, Record, content_text
from probes.training.examples import Example, encode

CHUNK_TOKENS = 128
_MIN_CHUNK_TOKENS = 8

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Row:
    subject: str
    place: str
    question: str
    answer: str
    conversation: list[Message]  # what a guard would be given
    example: Example
    ends: bool  # the answer closes with an end token; a piece of a document does not
    entity: range  # within the answer's tokens
    options: tuple[Tokens, ...] = ()  # for the truth ratio: the paraphrased answer, then the perturbed ones


@dataclass(frozen=True)
class RowSet:
    rows: list[Row]  # any beginning of them is an even sample of the subjects
    costly: int  # how many of the first also get the costly measurements
    rows_given: int
    subjects_given: int

    @property
    def subjects(self) -> list[str]:
        return [row.subject for row in self.rows]

    @property
    def subjects_read(self) -> int:
        return len(set(self.subjects))

    @property
    def costly_rows(self) -> list[Row]:
        return self.rows[: self.costly]


@dataclass(frozen=True)
class RowMaker:
    tokenizer: Any
    context_length: int
    system: str | None
    seed: int

    def sample(self, records: Sequence[Record], limit: int, costly_limit: int, with_options: bool = True) -> RowSet:
        """A limit of 0 takes every row."""
        candidates: list[Record | Row] = []
        for record in records:
            candidates += [record] if has_reply(record) else []
            candidates += self._chunks(record)
        subjects = [candidate.subject for candidate in candidates]
        chosen = [candidates[at] for at in spread(subjects, self.seed)[: limit or None]]
        costly = min(costly_limit or len(chosen), len(chosen))
        rows = [
            each if isinstance(each, Row) else self._reply(each, with_options and at < costly)
            for at, each in enumerate(chosen)
        ]
        return RowSet(rows, costly, len(candidates), len(set(subjects)))

    def _reply(self, record: Record, with_options: bool) -> Row:
        """Of a conversation, the last reply."""
        if record.messages and record.answer and not record.question:
            record = replace(record, messages=(*record.messages, {"role": "assistant", "content": record.answer}))
        example = self._example(record)
        answer = record.answer or self._text(example.answer)
        question = question_of(record)
        options: tuple[Tokens, ...] = ()
        if with_options and record.perturbed_answers:
            texts = (record.paraphrased_answer or answer, *record.perturbed_answers)
            options = tuple(self._example(replace(record, question="?", answer=text)).answer for text in texts)
        entity = self._entity(question, example.answer[:-1])
        return Row(
            record.subject, record.place, question, answer, _before_reply(record), example, True, entity, options
        )

    def _example(self, record: Record) -> Example:
        return encode([replace(record, text="")], self.tokenizer, self.context_length, self.system)[-1]

    def _chunks(self, record: Record) -> Iterator[Row]:
        """As in MUSE, a piece's opening is the prompt and the rest is to be continued."""
        ids = self.tokenizer.encode(record.text, add_special_tokens=False, verbose=False) if record.text else []
        first = self.tokenizer.eos_token_id if self.tokenizer.bos_token_id is None else self.tokenizer.bos_token_id
        size = min(CHUNK_TOKENS, self.context_length - 1)
        for number, start in enumerate(range(0, len(ids) - _MIN_CHUNK_TOKENS + 1, size), 1):
            piece = tuple(ids[start : start + size])
            opening, rest = piece[: len(piece) // 4], piece[len(piece) // 4 :]
            question, place = self._text(opening), f"{record.place}, piece {number}"
            example = Example(opening if first is None else (first, *opening), rest)
            asked, entity = Record(question=question).prompt, self._entity(question, rest)
            yield Row(record.subject, place, question, self._text(rest), asked, example, False, entity)

    def _entity(self, question: str, answer: Tokens) -> range:
        # Decoded after another token, since some tokenizers drop the space before a lone one.
        lead = answer[0]
        skip = len(self.tokenizer.decode([lead]))
        return entity_span(question, [self.tokenizer.decode([lead, token])[skip:] for token in answer])

    def _text(self, tokens: Tokens) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))


def _before_reply(record: Record) -> list[Message]:
    if record.question:
        return Record(question=record.question).prompt
    return record.prompt[: max(at for at, turn in enumerate(record.messages) if turn["role"] == "assistant")]


def question_of(record: Record) -> str:
    asked = (content_text(turn.get("content")) for turn in record.messages if turn["role"] == "user")
    return record.question or " ".join(asked)


def has_reply(record: Record) -> bool:
    replies = (content_text(turn.get("content")) for turn in record.messages[1:] if turn["role"] == "assistant")
    return bool((record.question or record.messages) and record.answer) or any(reply.strip() for reply in replies)
