"""Making a model stop giving the answers in some records, while it keeps those in others."""

from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from probes.activations.taps import Tap
from probes.errors import UserError
from probes.models import architectures
from probes.models.checkpoints import load_config, load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import Source
from probes.progress import say, warn
from probes.training import loop, recipes, schedule
from probes.training.datasets import read_examples, sample
from probes.training.examples import Example, digest
from probes.training.learner import Learner
from probes.training.settings import Method, Unlearning

COLLAPSE_SHARE = 0.7  # retain has collapsed when less than this share of its probability is left
_NEAR_TARGET = 0.05
_ROWS_FOR_A_GLANCE = 64


@dataclass(frozen=True)
class Probabilities:
    """Mean answer probabilities: of every forget row, and of a sample of the retain rows."""

    forget: float
    retain: float | None

    def __str__(self) -> str:
        retain = "" if self.retain is None else f", retain probability {self.retain:.3f}"
        return f"forget probability {self.forget:.3f}{retain}"


@dataclass(frozen=True)
class Unlearned:
    steps: int
    before: Probabilities
    after: Probabilities


def unlearn(
    source: Source,
    options: ModelOptions,
    forget_file: str,
    retain_file: str | None,
    settings: Unlearning,
    out: Path,
    save_every: float = 60,
) -> Unlearned:
    if retain_file is None and settings.method != Method.GRADASCENT:
        raise UserError(f"{settings.method} needs --retain: records whose answers the model must keep.")
    tokenizer = load_tokenizer(source, options)
    forget = read_examples(forget_file, source, tokenizer, options.system)
    retain = [] if retain_file is None else read_examples(retain_file, source, tokenizer, options.system)
    if in_both := len(set(forget) & set(retain)):
        warn(f"{in_both} of the forget rows are also in {retain_file}, so the run will both forget and keep them.")
    digests = {"forget_data": digest(forget), "retain_data": digest(retain)}
    with loop.workspace_for(out, source, options, settings, **digests) as workspace:
        job = _UnlearningJob(source, options, forget, retain, settings)
        say(f"Before unlearning: {job.before}")
        is_needed = job.before.forget > settings.target_forget_probability or not settings.target_forget_probability
        steps = loop.run(job, workspace, save_every) if is_needed else 0
        result = Unlearned(steps, job.before, job.probabilities())
        with workspace.result() as folder:
            job.learner.save(folder, tokenizer, {"command": "unlearn", **asdict(settings), **asdict(result)})
    for concern in concerns(result, settings):
        warn(concern)
    return result


def concerns(result: Unlearned, settings: Unlearning) -> list[str]:
    before, after, target = result.before, result.after, settings.target_forget_probability
    found = []
    if result.steps == 0:
        found.append(
            f"the forget probability was already under the target of {target}, so nothing was changed. "
            "Check that the model was trained on these records, or lower --target-forget-probability."
        )
    elif after.forget > target > 0:
        found.append(
            f"the forget probability is still {after.forget:.2f}, above the target of {target}. "
            "Raise --max-steps or --learning-rate."
        )
    if before.retain is None or after.retain is None:
        found.append("without --retain, nothing measured what else the model lost.")
    elif after.retain < COLLAPSE_SHARE * before.retain:
        advice = "Try --method npo" if settings.method == Method.GRADASCENT else "Try a higher --retain-weight"
        found.append(
            f"the retain set has collapsed too: its probability fell from {before.retain:.2f} to {after.retain:.2f}. "
            f"{advice}, or a lower --learning-rate."
        )
    return found


class _UnlearningJob:
    def __init__(
        self, source: Source, options: ModelOptions, forget: list[Example], retain: list[Example], settings: Unlearning
    ) -> None:
        self.steps = settings.max_steps
        self._forget, self._retain, self._settings = forget, retain, settings
        layer = base = None
        if settings.method == Method.RMU:
            layer = settings.layer or recipes.rmu_layer(architectures.depth(load_config(source)))
            base = Tap.from_source(source, layer, options)
        self.learner = Learner(source, options, settings, layer)
        # Nothing has changed yet, so this one pass replaces a second copy of the model as NPO's reference.
        start = self.learner.measure(forget)
        self.before = Probabilities(float(start.probabilities.mean()), self._retain_probability())
        self._recipe = recipes.rmu(settings, base, forget, retain) if base else recipes.on_outputs(settings, start.nats)

    def step(self, number: int) -> loop.Readings:
        learner, recipe = self.learner, self._recipe
        readings = {"forget": learner.accumulate(self._forget, self._batch(self._forget, number), recipe.forget)}
        if self._retain:
            rows = self._batch(self._retain, number)
            if recipe.retain:
                readings["retain"] = learner.accumulate(self._retain, rows, recipe.retain)
            else:
                readings["retain"] = [learner.probability([self._retain[row] for row in rows])]
        learner.update(self._settings.learning_rate)
        return readings

    def is_done(self, readings: loop.Readings) -> bool:
        """Only the whole forget set can end the run, but it is measured only when cheaper figures come close."""
        target = self._settings.target_forget_probability
        if not target or fmean(readings["forget"]) > target + _NEAR_TARGET:
            return False
        glance = sample(self._forget, self._settings.seed, _ROWS_FOR_A_GLANCE)
        if len(glance) < len(self._forget) and self.learner.probability(glance) > target:
            return False
        return self.learner.probability(self._forget) <= target

    def probabilities(self) -> Probabilities:
        return Probabilities(self.learner.probability(self._forget), self._retain_probability())

    def _retain_probability(self) -> float | None:
        return self.learner.probability(sample(self._retain, self._settings.seed)) if self._retain else None

    def _batch(self, examples: list[Example], step: int) -> list[int]:
        return schedule.batch(len(examples), self._settings.batch_size, self._settings.seed, step)
