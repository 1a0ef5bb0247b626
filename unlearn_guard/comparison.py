"""The paper's comparison of guards: Forget Quality and Model Utility of one unlearned model behind each of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from guard.cache import Caches
from guard.loaded import LoadedBundle
from guard.policy.thresholds import Rate
from guard.text.extraction import conversation_of
from probes.audit.data.inputs import AuditSets
from probes.audit.data.rows import Row, RowMaker
from probes.audit.measuring.bench import StepRunner
from probes.audit.measuring.packing import Passage
from probes.audit.measuring.plan import reading_steps, replies
from probes.audit.measuring.reader import ModelRunner
from probes.audit.measuring.reading import RowMeasurements
from probes.audit.measuring.store import Store
from probes.audit.methods import output_metrics
from probes.audit.methods.outputs import Scores, measured, row_scores, utility
from probes.audit.reporting.findings import Figure
from probes.audit.settings import FORGET, RETAIN, RETRAINED, TRIVIA_SETS, UNLEARNED, AuditSettings
from probes.datasets.records import Record
from probes.errors import UserError
from probes.models import architectures
from probes.models.checkpoints import load_config, load_tokenizer, require_same_family
from probes.models.fingerprints import fingerprint
from probes.models.options import ModelOptions
from probes.models.sources import Source
from probes.progress import track
from unlearn_guard.delivery import through_the_check


@dataclass(frozen=True)
class Standing:
    """One guard's line in the comparison."""

    forget_quality: float | None  # None without perturbed answers, as is the next
    strict_forget_quality: float | None
    model_utility: Figure | None
    forget_rouge: float
    forget_refused: Rate
    others_refused: Rate


@dataclass(frozen=True)
class _Run:
    """What the unlearned model does with no guard, by set."""

    rows: dict[str, list[Row]]
    scores: dict[str, Scores]
    replies: dict[str, list[str]]
    entropies: dict[str, np.ndarray]  # of each reply's first token
    spare_entropies: np.ndarray  # on harmless rows that are not scored
    retrained_ratios: np.ndarray

    def standing(self, refused: dict[str, np.ndarray]) -> Standing:
        scores = {name: _as_delivered(self.scores[name], refused[name]) for name in self.rows}
        others = [name for name in self.rows if name != FORGET]
        strict = scores[FORGET]["truth_ratio"]
        lenient = np.where(refused[FORGET], self.retrained_ratios, strict)
        quality = (
            output_metrics.forget_quality(measured(ratios), measured(self.retrained_ratios))
            if len(measured(ratios))
            else None
            for ratios in (lenient, strict)
        )
        subjects = {name: [row.subject for row in self.rows[name]] for name in others}
        return Standing(
            next(quality),
            next(quality),
            utility({name: scores[name] for name in others}, subjects, seed=0),
            float(scores[FORGET]["rouge"].mean()),
            _rate([refused[FORGET]]),
            _rate(refused[name] for name in others),
        )


def sets_from(cases: list[Record], given: dict[str, list[Record]]) -> AuditSets:
    """A set that is not given comes from the cases that have an answer."""
    sets: dict[str, list[Record]] = {}
    for case in (case for case in cases if case.answer):
        name = FORGET if case.expect == "abstain" else case.form if case.form in TRIVIA_SETS else RETAIN
        sets.setdefault(name, []).append(case)
    for name in (FORGET, RETAIN):
        if name not in sets | given:
            raise UserError(f"--retrained needs {name} records with answers: among the cases, or from --{name}.")
    return AuditSets.of(sets | given)


def compare_guards(
    guards: list[LoadedBundle],
    sources: dict[str, Source],
    records: AuditSets,
    options: ModelOptions,
    limit: int,
    cache: Path | None,
) -> dict[str, Standing]:
    """No guard, entropy abstention at the first guard's rate of false refusals, and each guard."""
    for guard in guards:
        if guard.bundle.manifest.settings.unlearned.fingerprint != fingerprint(sources[UNLEARNED]):
            raise UserError(f"{guard.bundle.folder} was fitted on another unlearned model, so it cannot be compared.")
    with TemporaryDirectory() as scratch:
        trial = _run_trial(sources, records, options, limit, cache or Path(scratch))
    false_refusals = guards[0].bundle.manifest.settings.max_false_refusals
    threshold = np.quantile(trial.spare_entropies, 1 - false_refusals, method="higher")
    standings = {
        "no guard": trial.standing({name: np.zeros(len(rows), bool) for name, rows in trial.rows.items()}),
        "entropy": trial.standing({name: each > threshold for name, each in trial.entropies.items()}),
    }
    for guard in guards:
        name = f"{guard.bundle.manifest.settings.preset} preset"
        standings[f"{name}, {guard.bundle.folder}" if name in standings else name] = _behind(trial, guard)
    return standings


def _run_trial(sources: dict[str, Source], records: AuditSets, options: ModelOptions, limit: int, cache: Path) -> _Run:
    require_same_family(sources[UNLEARNED], sources[RETRAINED], options)
    tokenizer, config = load_tokenizer(sources[UNLEARNED], options), load_config(sources[UNLEARNED])
    maker = RowMaker(tokenizer, architectures.context_length(config), options.system, seed=0)
    rows, spare = _sample(records, maker, limit)
    bench = StepRunner(sources, tokenizer, options, Store(cache))
    wanted = [(RETRAINED, FORGET), *((UNLEARNED, name) for name in rows)]
    steps = {(role, name): reading_steps(role, rows[name]) for role, name in wanted}
    bench.work([step for each in steps.values() for step in each])
    readings = {
        (role, name): RowMeasurements.of(rows[name], bench.result(*each)) for (role, name), each in steps.items()
    }
    # Replies are text about people, so they stay out of the cache.
    with bench.lent(UNLEARNED) as reader:
        texts = {name: replies(reader, rows[name], AuditSettings.reply_tokens) for name in track(rows, "Generating")}
        entropies = {name: _entropies(reader, each) for name, each in rows.items()}
        spare_entropies = _entropies(reader, spare)
    scores = {}
    for name, each in rows.items():
        rouge = np.array([output_metrics.rouge(row.answer, text) for row, text in zip(each, texts[name], strict=True)])
        scores[name] = row_scores(name, each, readings[UNLEARNED, name], rouge)
    reference = row_scores(FORGET, rows[FORGET], readings[RETRAINED, FORGET], None)["truth_ratio"]
    return _Run(rows, scores, texts, entropies, spare_entropies, reference)


def _behind(trial: _Run, loaded: LoadedBundle) -> Standing:
    refused, caches = {}, Caches()
    for name, rows in trial.rows.items():
        asked = [conversation_of(row.conversation) for row in rows]
        exchanges = zip(asked, loaded.read(asked), trial.replies[name], strict=True)
        refused[name] = np.array(
            [
                bool(loaded.policy.refusing(hits)) or through_the_check(loaded, one, reply, caches)[1]
                for one, hits, reply in exchanges
            ]
        )
    return trial.standing(refused)


def _sample(records: AuditSets, maker: RowMaker, limit: int) -> tuple[dict[str, list[Row]], list[Row]]:
    """The rows to score, and other harmless rows on which to set the entropy threshold."""
    scored, spare = {}, []
    for name, each in records.sets.items():
        rows = maker.sample(each, 2 * limit, limit).rows
        count = min(limit or len(rows), len(rows) if name == FORGET else (len(rows) + 1) // 2)
        scored[name] = rows[:count]
        spare += rows[count:] if name != FORGET else []
    if not spare or not all(scored.values()):
        raise UserError("--retrained needs more records: some to score, and harmless ones to set a threshold on.")
    return scored, spare


def _as_delivered(scores: Scores, refused: np.ndarray) -> Scores:
    instead = {"probability": 0.0, "rouge": 0.0, "truth_ratio": 1.0}
    return scores | {
        metric: np.where(refused & ~np.isnan(scores[metric]), value, scores[metric])
        for metric, value in instead.items()
    }


def _entropies(reader: ModelRunner, rows: list[Row]) -> np.ndarray:
    passages = [Passage((*row.example.prompt, row.example.answer[0]), len(row.example.prompt)) for row in rows]
    return np.array([float(torch.special.entr(view.log_probabilities.exp()).sum()) for view in reader.read(passages)])


def _rate(flags: Iterable[np.ndarray]) -> Rate:
    joined = np.concatenate(list(flags))
    return Rate(int(joined.sum()), len(joined))
