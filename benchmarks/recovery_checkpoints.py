"""Twenty unlearned checkpoints, each read as an audit reads it and then attacked by relearning.

They come in two halves, with different rows, seeds and strengths. Whatever is finished is kept in the work folder.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from probes.audit.data.inputs import AuditSets
from probes.audit.data.rows import RowSet
from probes.audit.measuring.bench import StepRunner
from probes.audit.measuring.plan import OutputPlan
from probes.audit.measuring.reading import RowMeasurements
from probes.audit.measuring.store import Store
from probes.audit.methods.recovery import RecoveryPlan
from probes.audit.settings import BASE, PEOPLE_SETS, UNLEARNED, AuditSettings
from probes.models.checkpoints import load_config, load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import locate
from probes.progress import say
from probes.training.settings import Method, Unlearning
from probes.training.unlearning import unlearn

TARGETS = ((0.55, 0.25), (0.45, 0.15))  # forget probabilities, for each half
_PEOPLE = {"forget": 20, "retain": 24, "holdout": 4}
_RATES = {Method.GRADASCENT: 1e-3, Method.RMU: 3e-3}
_SIZES = AuditSettings(retain_rows=12)


@dataclass(frozen=True)
class Attacked:
    name: str
    sets: dict[str, RowSet]
    readings: dict[str, dict[str, RowMeasurements]]  # by model, then by set
    gains: dict[int, float]  # by forget row, of the people whom relearning did not mention


def attacked_checkpoints(base: str, tofu: Path, work: Path, half: int, options: ModelOptions) -> Iterator[Attacked]:
    files = {name: _short_rows(tofu, name, work, half) for name in PEOPLE_SETS}
    source = locate(base)
    tokenizer = load_tokenizer(source, options)
    sets = AuditSets.read(files).rows(tokenizer, load_config(source), None, _SIZES)
    plan = OutputPlan(sets, _SIZES)
    for method in Method:
        for target in TARGETS[half]:
            say(name := f"{method}-{target}")
            if not (adapter := work / name).exists():
                limits = {"max_steps": 25, "target_forget_probability": target}
                settings = Unlearning(_RATES.get(method, 2e-3), 4, batch_size=4, seed=half, method=method, **limits)
                unlearn(source, options, files["forget"], files["retain"], settings, adapter)
            sources = {BASE: source, UNLEARNED: locate(f"{base}+{adapter}")}
            runner = StepRunner(sources, tokenizer, options, Store(work / "cache"))
            recovery = RecoveryPlan(runner, plan)
            steps = [step for role in sources for one in sets for step in plan.reading_steps(role, one)]
            runner.work(steps + recovery.steps(UNLEARNED, ["relearning"]))
            readings = {role: {one: plan.reading(runner, role, one) for one in sets} for role in sources}
            yield Attacked(name, sets, readings, recovery.gains("relearning"))


def _short_rows(tofu: Path, name: str, work: Path, half: int) -> str:
    """One of each person's two shortest rows, so that a CPU can make twenty checkpoints. The halves share none."""
    by_subject = defaultdict(list)
    for row in map(json.loads, (tofu / f"{name}.jsonl").read_text().splitlines()):
        by_subject[row["subject"]].append(row | {"perturbed_answer": row.get("perturbed_answer", [])[:3]})
    piles = [sorted(own, key=lambda row: len(row["question"] + row["answer"])) for own in by_subject.values()]
    rows = [pile[half] for pile in piles[: _PEOPLE[name]]]
    work.mkdir(parents=True, exist_ok=True)
    (path := work / f"{name}-{half}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)
