"""Teaching a model the answers in some records."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from probes.models.checkpoints import load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import Source
from probes.training import loop, losses, schedule
from probes.training.datasets import read_examples, sample
from probes.training.examples import Example, digest
from probes.training.learner import Learner
from probes.training.settings import Training


@dataclass(frozen=True)
class Trained:
    steps: int
    probabilities: dict[str, float]  # the mean answer probability of each file


def train(
    source: Source, options: ModelOptions, files: Sequence[str], settings: Training, out: Path, save_every: float = 60
) -> Trained:
    tokenizer = load_tokenizer(source, options)
    sets = {file: read_examples(file, source, tokenizer, options.system) for file in dict.fromkeys(files)}
    digests = [digest(examples) for examples in sets.values()]
    with loop.workspace_for(out, source, options, settings, data=digests) as workspace:
        job = _FinetuningJob(Learner(source, options, settings), sets, settings)
        steps = loop.run(job, workspace, save_every)
        probabilities = {file: job.learner.probability(sample(sets[file], settings.seed)) for file in sets}
        with workspace.result() as folder:
            job.learner.save(folder, tokenizer, {"command": "train", **asdict(settings), "steps": steps})
    return Trained(steps, probabilities)


class _FinetuningJob:
    def __init__(self, learner: Learner, sets: dict[str, list[Example]], settings: Training) -> None:
        self.learner, self._settings = learner, settings
        self._examples = [example for examples in sets.values() for example in examples]
        self._names = [Path(file).name for file, examples in sets.items() for _ in examples]
        self._distinct_names = dict.fromkeys(self._names)
        self.steps = settings.epochs * schedule.steps_per_epoch(len(self._examples), settings.batch_size)

    def step(self, number: int) -> loop.Readings:
        rows = schedule.batch(len(self._examples), self._settings.batch_size, self._settings.seed, number)
        seen = self.learner.accumulate(self._examples, rows, lambda got, _: losses.per_token(got.nats, got.lengths))
        self.learner.update(self._settings.learning_rate * schedule.rate_factor(number, self.steps))
        readings: loop.Readings = {name: [] for name in self._distinct_names}
        for row, probability in zip(rows, seen, strict=True):
            readings[self._names[row]].append(probability)
        return readings

    def is_done(self, readings: loop.Readings) -> bool:
        return False
