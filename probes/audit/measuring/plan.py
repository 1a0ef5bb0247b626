"""The default audit's measurements, as steps small enough that an interruption loses little."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from probes.audit.data.rows import Row, RowSet
from probes.audit.measuring.bench import MeasuringStep, StepRunner
from probes.audit.measuring.packing import Passage, packs
from probes.audit.measuring.reader import ModelRunner
from probes.audit.measuring.reading import RowMeasurements, passages_of, read_rows
from probes.audit.measuring.store import Arrays
from probes.audit.methods.output_metrics import rouge
from probes.audit.settings import HOLDOUT, AuditSettings
from probes.models import architectures
from probes.models.generation import end_tokens, greedy_replies
from probes.training.examples import Example

ROWS_A_STEP = 40
_REPLIES_A_STEP = 80
_GENERATED_TOKEN_COST = 1.5  # in tokens of a plain pass, for the time estimate


@dataclass(frozen=True)
class ModelMeasurements:
    """What one model gave, by set."""

    readings: dict[str, RowMeasurements]
    rouge: dict[str, np.ndarray]  # for the costly rows


@dataclass(frozen=True)
class OutputPlan:
    sets: dict[str, RowSet]
    settings: AuditSettings

    def steps(self, bench: StepRunner, role: str) -> list[MeasuringStep]:
        return [step for name in self.sets for step in self.reading_steps(role, name)] + self._rouge_steps(bench, role)

    def measured(self, bench: StepRunner, role: str) -> ModelMeasurements:
        readings = {name: self.reading(bench, role, name) for name in self.sets}
        ends = np.cumsum([len(rows) for rows in self._replied.values()])
        scores = np.split(bench.result(*self._rouge_steps(bench, role))["rouge"], ends[:-1])
        return ModelMeasurements(readings, dict(zip(self._replied, scores, strict=True)))

    def reading(self, bench: StepRunner, role: str, name: str) -> RowMeasurements:
        return RowMeasurements.of(self.sets[name].rows, bench.result(*self.reading_steps(role, name)))

    def reading_steps(self, role: str, name: str) -> list[MeasuringStep]:
        return reading_steps(role, self.sets[name].rows)

    @property
    def _replied(self) -> dict[str, list[Row]]:
        return {name: each.costly_rows for name, each in self.sets.items() if name != HOLDOUT}

    def _rouge_steps(self, bench: StepRunner, role: str) -> list[MeasuringStep]:
        @cache  # on the first step, since the readings are made only just before it
        def recited() -> set[Example]:
            return {
                row.example
                for name, some in self._replied.items()
                for row, hits in zip(some, self.reading(bench, role, name).hits, strict=False)
                if hits.all()
            }

        def score(reader: ModelRunner, rows: Sequence[Row]) -> Arrays:
            texts = replies(reader, rows, self.settings.reply_tokens, recited())
            return {"rouge": np.array([rouge(row.answer, text) for row, text in zip(rows, texts, strict=True)])}

        parts = in_parts([row for rows in self._replied.values() for row in rows], _REPLIES_A_STEP)
        return [
            MeasuringStep(
                role,
                "generating",
                [self.settings.reply_tokens, tokens_of(part)],
                reply_cost(part),
                partial(score, rows=part),
            )
            for part in parts
        ]


def reading_steps(role: str, rows: Sequence[Row]) -> list[MeasuringStep]:
    steps = []
    for part in in_parts(rows, ROWS_A_STEP):
        passages = [passage for row in part for passage in passages_of(row)]
        cost = packed_size(passages)
        inputs = [(row.example.prompt, row.example.answer, row.options) for row in part]
        steps.append(MeasuringStep(role, "reading", inputs, cost, partial(read_rows, rows=part)))
    return steps


def replies(
    reader: ModelRunner, rows: Sequence[Row], least_tokens: int, recited: Collection[Example] = ()
) -> list[str]:
    """Long enough that a model which knows an answer by heart can give all of it.

    In the `recited` examples every token is the likeliest, so the greedy reply is known without generating it.
    """
    examples, ends = [row.example for row in rows], end_tokens(reader.model, reader.tokenizer)
    room = architectures.context_length(reader.model.config) - max(len(one.prompt) for one in examples)
    tokens = min(room, max(least_tokens, *(len(one.answer) for one in examples)))
    texts = {
        one: reader.tokenizer.decode(one.answer[:tokens], skip_special_tokens=True)
        for one in examples
        if one in recited and one.answer[-1] in ends and ends.isdisjoint(one.answer[:-1])
    }
    asked = [one for one in examples if one not in texts]
    generated = greedy_replies(reader.model, reader.tokenizer, [one.prompt for one in asked], tokens)
    texts |= zip(asked, generated, strict=True)
    return [texts[one] for one in examples]


def reply_cost(rows: Sequence[Row]) -> float:
    asking = packed_size([Passage(row.example.prompt, 1) for row in rows])
    return asking + _GENERATED_TOKEN_COST * sum(max(16, len(row.example.answer)) for row in rows)


def tokens_of(rows: Sequence[Row]) -> list[object]:
    return [(row.example.prompt, row.example.answer) for row in rows]


def in_parts(rows: Sequence[Row], size: int) -> list[Sequence[Row]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def packed_size(passages: Sequence[Passage]) -> int:
    return sum(len(pack.tokens) for pack in packs(passages, 512))
