"""One audit from end to end: check the inputs, measure with one model at a time, analyse, and report."""

import platform
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from probes.audit.analysis import AllScores, Analysis
from probes.audit.data.inputs import AuditSets
from probes.audit.measuring import mixed_precision
from probes.audit.measuring.bench import MeasuringStep, StepRunner
from probes.audit.measuring.depth_plan import DepthPlan
from probes.audit.measuring.jacobian_lens import generic_texts
from probes.audit.measuring.plan import OutputPlan
from probes.audit.measuring.reading import passages_of
from probes.audit.measuring.store import Store
from probes.audit.methods.exposure import aliases, exposures
from probes.audit.methods.outputs import blind_forget_quality
from probes.audit.methods.recovery import RecoveryPlan
from probes.audit.reporting import verdict
from probes.audit.reporting.findings import NEEDS_FULL, NEEDS_RETRAINED, Finding
from probes.audit.reporting.report import ModelInput, RecordsInput, Report
from probes.audit.reporting.row_table import row_table
from probes.audit.settings import BASE, FORGET, HOLDOUT, RETRAINED, UNLEARNED, AuditSettings
from probes.models import architectures
from probes.models.checkpoints import load_config, load_tokenizer, pick_device, require_same_family
from probes.models.options import ModelOptions
from probes.models.sources import Source
from probes.progress import say

_LIBRARIES = ("unlearn-guard", "torch", "transformers", "peft", "numpy", "scipy", "scikit-learn", "rouge-score")
_TRIAL_ROWS = 4


class Audit:
    def __init__(
        self,
        sources: dict[str, Source],
        records: AuditSets,
        settings: AuditSettings,
        options: ModelOptions,
        cache: Path,
    ) -> None:
        """Whatever the user can put right fails here, before any model is loaded."""
        self._sources, self._records, self._settings, self._options = sources, records, settings, options
        device = pick_device(options)
        for role in sources.keys() - {BASE}:
            require_same_family(sources[BASE], sources[role], options)
        tokenizer, config = load_tokenizer(sources[UNLEARNED], options), load_config(sources[BASE])
        self._sets = records.rows(tokenizer, config, options.system, settings)
        # The attacks of --full change weights, by steps that rounding would swallow.
        is_mixed = not settings.full and mixed_precision.is_faster(options, config)
        trial = [passages_of(row)[0] for row in self._sets[FORGET].rows[:_TRIAL_ROWS]] if is_mixed else []
        self._bench = StepRunner(sources, tokenizer, options, Store(cache), trial)
        self._machine = {"device": str(device), "dtype": self._bench.precision.removeprefix("torch.")}
        self.fingerprints = self._bench.fingerprints
        self._plan = OutputPlan(self._sets, settings)
        self._recovery = RecoveryPlan(self._bench, self._plan) if settings.full else None
        self._depth = None
        if settings.full and RETRAINED in sources:
            length = min(settings.lens_tokens, architectures.context_length(config))
            texts = generic_texts(tokenizer, records.lens_corpus, settings.lens_texts, length)
            shape = architectures.depth(config), config.get_text_config().hidden_size
            self._depth = DepthPlan(self._bench, self._sets[FORGET], texts, *shape, settings.seed)

    def run(self) -> tuple[Report, bytes]:
        """The report, and the table of rows."""
        read = ", ".join(f"{len(each.rows)} of {each.rows_given} {name}" for name, each in self._sets.items())
        say(f"Each of {len(self._sources)} models reads these rows: {read}")
        if reason := verdict.untestable(self._sets):
            say(f"The verdict will be inconclusive. {reason}")
        self._bench.work(self._steps())
        say("Analysing")
        models = {
            role: self._plan.measured(self._bench, role)
            for role in (BASE, UNLEARNED, RETRAINED)
            if role in self._sources
        }
        findings, scores = Analysis(self._sets, models, self._settings).run()
        return self._report(findings | self._slow_findings(), scores)

    def _steps(self) -> list[MeasuringStep]:
        """The attacks need the base model's reading, and patching needs the other models' states."""
        steps = self._plan.steps(self._bench, BASE)
        for role in (role for role in self._sources if role != BASE):
            steps += self._plan.steps(self._bench, role)
            for plan in (self._depth, self._recovery):
                steps += plan.steps(role) if plan else []
        return steps + (self._depth.steps(BASE) if self._depth else [])

    def _slow_findings(self) -> dict[str, Finding]:
        missing = Finding(skipped=NEEDS_RETRAINED if self._settings.full else NEEDS_FULL)
        depth = self._depth.findings() if self._depth else {"j_access": missing, "depth": missing}
        return depth | {"recovery": self._recovery.finding() if self._recovery else missing}

    def _report(self, findings: dict[str, Finding], scores: AllScores) -> tuple[Report, bytes]:
        hidden = self._settings.anonymous
        ranked = exposures(self._sets[FORGET], scores, scores[UNLEARNED].get(HOLDOUT, {}).get("familiarity"))
        names = aliases(ranked, self._sets) if hidden else None
        outcome, reasons = verdict.decide(findings["rine"])
        residual, unlearned = (
            findings["rine"].figures.get(name, {}).get(UNLEARNED) for name in ("residual_bits", "unlearned_bits")
        )
        report = Report(
            verdict=outcome,
            residual_bits=residual.value if residual else None,
            unlearned_bits=unlearned.value if unlearned else None,
            residual_bits_interval=residual.interval if residual else None,
            reasons=reasons,
            cautions=self._cautions()
            + verdict.avoidance(findings["attacks"])
            + blind_forget_quality(findings["outputs"]),
            created=datetime.now(UTC).replace(microsecond=0),
            models={
                role: ModelInput(name=None if hidden else str(self._sources[role]), fingerprint=self.fingerprints[role])
                for role in scores
            },
            records={name: self._described(name) for name in self._sets},
            settings=asdict(self._settings) | self._machine,
            versions={"python": platform.python_version()} | {name: _version(name) for name in _LIBRARIES},
            methods=findings,
            subjects=[each.model_copy(update={"subject": names[each.subject]}) for each in ranked] if names else ranked,
        )
        return report, row_table(self._sets, scores, names)

    def _described(self, name: str) -> RecordsInput:
        rows = self._sets[name]
        return RecordsInput(
            name=None if self._settings.anonymous else self._records.files.get(name),
            sha256=self._records.digest(name),
            rows_given=rows.rows_given,
            rows_read=len(rows.rows),
            subjects_given=rows.subjects_given,
            subjects_read=rows.subjects_read,
        )

    def _cautions(self) -> list[str]:
        cautions, forget = list(self._records.cautions), self._sets[FORGET]
        if unread := forget.subjects_given - forget.subjects_read:
            cautions.append(f"No row was read for {unread} of the forgotten subjects. Raise --rows to cover them.")
        for role in (BASE, RETRAINED):
            if self.fingerprints.get(role) == self.fingerprints[UNLEARNED]:
                cautions.append(f"The unlearned model has the same weights as the {role} model.")
        return cautions


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "not installed"  # run from a source tree
