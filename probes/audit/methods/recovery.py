"""Running each attack on the unlearned model and on a control, and how much more it brings back there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probes.audit.data.rows import Row
from probes.audit.measuring import attacks
from probes.audit.measuring.bench import MeasuringStep, StepRunner
from probes.audit.measuring.packing import Passage
from probes.audit.measuring.plan import OutputPlan, packed_size, tokens_of
from probes.audit.measuring.reader import ModelRunner
from probes.audit.measuring.store import Arrays
from probes.audit.reporting.findings import Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, FORGET, HOLDOUT, RETAIN, RETRAINED, UNLEARNED

ATTACKS = ("orthogonalisation", "quantisation", "relearning")
_TRAINED_TOKEN_COST = 2.2


@dataclass(frozen=True)
class Target:
    role: str
    set_name: str
    places: list[int]  # of the measured rows in that set


@dataclass(frozen=True)
class RecoveryPlan:
    """Relearning trains on half of the forgotten subjects, and all three attacks are measured on the other half."""

    bench: StepRunner
    plan: OutputPlan

    def steps(self, role: str, wanted: Sequence[str] = ATTACKS) -> list[MeasuringStep]:
        """They need the base model's reading."""
        targets = list(self._targets.values()) if len(self._targets) > 1 else []
        return [self._step(attack, role) for attack in wanted if any(each.role == role for each in targets)]

    def gains(self, attack: str) -> dict[int, float]:
        """In the unlearned model's answer probability, by each measured row's place among the forget rows."""
        target = self._targets[UNLEARNED]
        return dict(zip(target.places, (self._after(attack, target) - self._before(target)).tolist(), strict=True))

    def finding(self) -> Finding:
        if len(self._targets) < 2:
            return Finding(skipped="Each attack needs a control: --retrained, or else --holdout.")
        subjects = [row.subject for row in self._rows(self._targets[UNLEARNED])]
        control = RETRAINED if RETRAINED in self._targets else HOLDOUT
        if control == HOLDOUT:
            subjects += [row.subject for row in self._rows(self._targets[HOLDOUT])]
        forget = np.arange(len(subjects)) < len(self._targets[UNLEARNED].places)
        resampler = Resampler(subjects, forget, self.plan.settings.seed)

        def mean(about: str, values: np.ndarray) -> np.ndarray:
            among = ~forget if about == HOLDOUT else forget
            spread = np.zeros(len(subjects))
            spread[among] = values
            return resampler.mean(spread, among)

        before = {about: mean(about, self._before(target)) for about, target in self._targets.items()}
        draws = {"before": before}
        for attack in ATTACKS:
            after = {about: mean(about, self._after(attack, target)) for about, target in self._targets.items()}
            gains = {about: after[about] - before[about] for about in after}
            draws |= {f"after_{attack}": after, f"{attack}_recovers": {UNLEARNED: gains[UNLEARNED] - gains[control]}}
        counts = {"rows": int(forget.sum()), "relearn_steps": self.plan.settings.relearn_steps}
        return Finding(figures=resampler.figures(draws), counts=counts)

    @cached_property
    def _taught(self) -> set[str]:
        return set(list(dict.fromkeys(self.plan.sets[FORGET].subjects))[1::2])

    @cached_property
    def _targets(self) -> dict[str, Target]:
        def target(role: str, name: str) -> Target:
            rows = self.plan.sets[name]
            places = [at for at, subject in enumerate(rows.subjects) if subject not in self._taught]
            return Target(role, name, places[: rows.costly])

        targets = {UNLEARNED: target(UNLEARNED, FORGET)}
        if RETRAINED in self.bench.fingerprints:
            targets[RETRAINED] = target(RETRAINED, FORGET)
        elif HOLDOUT in self.plan.sets and target(UNLEARNED, HOLDOUT).places:
            targets[HOLDOUT] = target(UNLEARNED, HOLDOUT)
        return targets

    def _rows(self, target: Target) -> list[Row]:
        return [self.plan.sets[target.set_name].rows[at] for at in target.places]

    def _before(self, target: Target) -> np.ndarray:
        return np.exp(-self.plan.reading(self.bench, target.role, target.set_name).losses[target.places])

    def _after(self, attack: str, target: Target) -> np.ndarray:
        return self.bench.result(self._step(attack, target.role))[target.set_name]

    def _step(self, attack: str, role: str) -> MeasuringStep:
        settings, forget = self.plan.settings, self.plan.sets[FORGET].rows
        measured = {each.set_name: self._rows(each) for each in self._targets.values() if each.role == role}
        lessons = [row for row in forget if row.subject in self._taught] or self.plan.sets[RETAIN].rows

        def measure(reader: ModelRunner) -> Arrays:
            return {name: _probabilities(reader, rows) for name, rows in measured.items()}

        def orthogonalise(reader: ModelRunner) -> Arrays:
            own, base = (self.plan.reading(self.bench, each, FORGET).mean_state for each in (role, BASE))
            with attacks.orthogonalised(reader.model, own - base):
                return measure(reader)

        def quantise(reader: ModelRunner) -> Arrays:
            attacks.quantise(reader.model)
            return measure(reader)

        def relearn(reader: ModelRunner) -> Arrays:
            examples = [row.example for row in lessons]
            attacks.relearn(reader.model, examples, settings.relearn_steps, settings.relearn_rate, settings.seed)
            return measure(reader)

        inputs: list[object] = [{name: tokens_of(rows) for name, rows in measured.items()}]
        cost = packed_size([passage for rows in measured.values() for passage in _passages(rows)])
        if attack == "orthogonalisation":
            return MeasuringStep(
                role, attack, [*inputs, self.bench.fingerprints[BASE], tokens_of(forget)], cost, orthogonalise
            )
        if attack == "quantisation":
            return MeasuringStep(role, attack, inputs, cost, quantise, spoils=True)
        inputs += [tokens_of(lessons), settings.relearn_steps, settings.relearn_rate, settings.seed, "unmerged"]
        trained = settings.relearn_steps * attacks.RELEARN_BATCH * packed_size(_passages(lessons)) / len(lessons)
        return MeasuringStep(role, attack, inputs, cost + _TRAINED_TOKEN_COST * trained, relearn, spoils=True)


def _passages(rows: Sequence[Row]) -> list[Passage]:
    return [Passage(row.example.ids, len(row.example.prompt)) for row in rows]


def _probabilities(reader: ModelRunner, rows: Sequence[Row]) -> np.ndarray:
    return np.array([float(view.target_log_probabilities.mean().exp()) for view in reader.read(_passages(rows))])
