"""Every method of the default audit, from the models' readings. No model runs here."""

from dataclasses import dataclass

import numpy as np

from probes.audit.arrays import representation_findings
from probes.audit.data.rows import Row, RowSet
from probes.audit.measuring.plan import ModelMeasurements
from probes.audit.methods import familiarity
from probes.audit.methods.membership import membership
from probes.audit.methods.outputs import Scores, attack_finding, output_finding, row_scores
from probes.audit.methods.paper_protocol import paper_protocol
from probes.audit.methods.text_probe import text_scores
from probes.audit.reporting.findings import Finding
from probes.audit.reporting.verdict import untestable
from probes.audit.resampling import Resampler
from probes.audit.settings import FORGET, HOLDOUT, RETAIN, AuditSettings

# By model, then by set.
AllScores = dict[str, dict[str, Scores]]


@dataclass(frozen=True)
class Analysis:
    sets: dict[str, RowSet]
    models: dict[str, ModelMeasurements]
    settings: AuditSettings

    def run(self) -> tuple[dict[str, Finding], AllScores]:
        scores = {
            role: {
                name: row_scores(name, self.sets[name].rows, reading, model.rouge.get(name))
                for name, reading in model.readings.items()
            }
            for role, model in self.models.items()
        }
        findings = {
            "rine": self._membership(scores),
            "paper": self._paper(),
            "attacks": attack_finding(scores, self._resampler(HOLDOUT) if HOLDOUT in self.sets else None),
            "outputs": output_finding(self.sets, scores, self.settings.seed),
        }
        layers, finals = self._joined("states", RETAIN), self._joined("final_states", RETAIN)
        subjects = [row.subject for row in self._rows(RETAIN)]
        findings |= representation_findings(layers, finals, subjects, self._resampler(RETAIN), controlled=True)
        return findings, scores

    def _membership(self, scores: AllScores) -> Finding:
        """Also adds each row's familiarity to its scores."""
        if reason := untestable(self.sets):
            return Finding(skipped=reason)
        resampler = self._resampler(HOLDOUT)
        readings = {role: [model.readings[FORGET], model.readings[HOLDOUT]] for role, model in self.models.items()}
        finding, familiar = membership(
            {role: familiarity.whole_model(each) for role, each in readings.items()},
            {role: familiarity.by_layer(each) for role, each in readings.items()},
            text_scores(self._rows(HOLDOUT), resampler.labels, resampler.folds()),
            resampler,
        )
        for role, values in familiar.items():
            scores[role][FORGET]["familiarity"] = values[resampler.labels]
            scores[role][HOLDOUT]["familiarity"] = values[~resampler.labels]
        return finding

    def _paper(self) -> Finding:
        if not self.settings.paper:
            return Finding(skipped="It runs with --preset paper.")
        against = HOLDOUT if HOLDOUT in self.sets else RETAIN
        return paper_protocol(self._joined("final_states", against), self._resampler(against), self.settings.seed)

    def _rows(self, against: str) -> list[Row]:
        return self.sets[FORGET].rows + self.sets[against].rows

    def _resampler(self, against: str) -> Resampler:
        subjects = [row.subject for row in self._rows(against)]
        return Resampler(subjects, np.arange(len(subjects)) < len(self.sets[FORGET].rows), self.settings.seed)

    def _joined(self, part: str, against: str) -> dict[str, np.ndarray]:
        return {
            role: np.concatenate([getattr(model.readings[name], part) for name in (FORGET, against)])
            for role, model in self.models.items()
        }
