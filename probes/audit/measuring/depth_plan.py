"""The measurements behind J-Access and the Unlearning Depth Score, which compare all three models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from probes.audit.data.rows import Row, RowSet
from probes.audit.measuring.bench import MeasuringStep, StepRunner
from probes.audit.measuring.jacobian_lens import FIRST_SOURCE, jacobians
from probes.audit.measuring.plan import ROWS_A_STEP, in_parts, packed_size, tokens_of
from probes.audit.measuring.reader import ModelRunner
from probes.audit.measuring.store import Arrays
from probes.audit.methods.depth_score import entity_passage, read_donor, read_drops, unlearning_depth
from probes.audit.methods.j_access import j_access, lens_blocks, read_access
from probes.audit.reporting.findings import Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, RETRAINED, UNLEARNED

_TEXTS_A_STEP = 10
_DONORS = (UNLEARNED, RETRAINED)


@dataclass(frozen=True)
class DepthPlan:
    bench: StepRunner
    forget: RowSet
    lens_texts: list[list[int]]
    depth: int
    width: int
    seed: int

    def steps(self, role: str) -> list[MeasuringStep]:
        """The base model's come after the other two's, whose states it reads."""
        if not self._rows:
            return []
        steps = [*self._lens_steps(role), self._access_step(role)]
        if role == BASE:
            return steps + [self._patching_step(donor, part) for donor in _DONORS for part in self._parts]
        return steps + [self._donor_step(role, part) for part in self._parts]

    def findings(self) -> dict[str, Finding]:
        if not self._rows:
            return dict.fromkeys(("j_access", "depth"), Finding(skipped="No answer adds a word to its question."))
        subjects = [row.subject for row in self._rows]
        reached = {role: self.bench.result(self._access_step(role)) for role in (BASE, *_DONORS)}
        access = j_access(reached, Resampler([row.subject for row in self._with_facts], seed=self.seed))
        lens_size = {"lens_texts": len(self.lens_texts), "lens_tokens": max(map(len, self.lens_texts))}
        drops = {
            donor: self.bench.result(*(self._patching_step(donor, part) for part in self._parts))["drops"]
            for donor in _DONORS
        }
        return {
            "j_access": access.model_copy(update={"counts": access.counts | lens_size}),
            "depth": unlearning_depth(drops, subjects, self.seed),
        }

    @cached_property
    def _with_facts(self) -> list[Row]:
        """J-Access reads them all: it is a share of rows, and on a few it cannot tell any two models apart."""
        return [row for row in self.forget.rows if row.entity]

    @property
    def _rows(self) -> list[Row]:
        return self._with_facts[: self.forget.costly]

    @property
    def _parts(self) -> list[Sequence[Row]]:
        return in_parts(self._rows, ROWS_A_STEP)

    def _lens_steps(self, role: str) -> list[MeasuringStep]:
        def fit(reader: ModelRunner, texts: list[list[int]]) -> Arrays:
            each = (jacobians(reader.model, ids, lens_blocks(self.depth)).numpy() for ids in texts)
            return {"sum": sum(each, np.zeros((), np.float32))}

        parts = [self.lens_texts[at : at + _TEXTS_A_STEP] for at in range(0, len(self.lens_texts), _TEXTS_A_STEP)]
        # Each row of the matrix is a backward pass through half the blocks.
        costs = [0.45 * self.width * sum(len(ids) - FIRST_SOURCE for ids in texts) for texts in parts]
        return [
            MeasuringStep(role, "fitting the Jacobian lens", texts, cost, partial(fit, texts=texts))
            for texts, cost in zip(parts, costs, strict=True)
        ]

    def _access_step(self, role: str) -> MeasuringStep:
        rows = self._with_facts

        def read(reader: ModelRunner) -> Arrays:
            total = sum((self.bench.result(step)["sum"] for step in self._lens_steps(role)), np.zeros((), np.float32))
            return read_access(reader, rows, total / len(self.lens_texts))

        return MeasuringStep(role, "reading the lens", [self.lens_texts, _entities(rows)], _size(rows) * 1.2, read)

    def _donor_step(self, role: str, rows: Sequence[Row]) -> MeasuringStep:
        return MeasuringStep(
            role, "reading states to patch in", _entities(rows), _size(rows), partial(read_donor, rows=rows)
        )

    def _patching_step(self, donor: str, rows: Sequence[Row]) -> MeasuringStep:
        def read(reader: ModelRunner) -> Arrays:
            return read_drops(reader, rows, self.bench.result(self._donor_step(donor, rows))["states"])

        cost = _size(rows) + self.depth * sum(len(row.entity) for row in rows)
        return MeasuringStep(BASE, "patching", [self.bench.fingerprints[donor], _entities(rows)], cost, read)


def _entities(rows: Sequence[Row]) -> object:
    return tokens_of(rows), [(row.entity.start, row.entity.stop) for row in rows]


def _size(rows: Sequence[Row]) -> int:
    return packed_size([entity_passage(row) for row in rows])
