"""The account of each request: counted once, remembered for the console, and written to the log. Never any text."""

import json
import logging
import os
import secrets
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from guard.bundle.loaded import LoadedBundle
from guard.policy.verdict import Verdict
from guard.readings import LISTED, Reading
from serving.config import Config
from serving.errors import Json
from serving.telemetry.metrics import Metrics

RECENT_DECISIONS = 5000

log = logging.getLogger("unlearn_guard")
Stage = Literal["prompt", "reply"]


@dataclass
class Account:
    """One request on its way through the gate. It keeps the bundle that it started with."""

    route: str
    loaded: LoadedBundle
    id: str = field(default_factory=lambda: f"req_{secrets.token_hex(12)}")
    started: float = field(default_factory=time.perf_counter)
    verdicts: dict[Stage, Verdict] = field(default_factory=dict)
    listed: bool = False
    failed_at: Stage | None = None
    is_settled: bool = False

    def judge(self, stage: Stage, readings: Sequence[Reading]) -> Verdict:
        verdict = self.verdicts[stage] = self.loaded.rule.verdict(readings)
        if verdict.decision == "abstain":  # a match on the list always is one
            self.listed |= any(reading.scores[:, LISTED].any() for reading in readings)
        return verdict

    def withdraw(self, stage: Stage) -> None:
        """The text has been redacted, so what was found in it no longer counts."""
        del self.verdicts[stage]
        self.listed = False

    @property
    def outcome(self) -> tuple[str, Stage]:
        if self.failed_at:
            return "error", self.failed_at
        for stage, verdict in self.verdicts.items():
            if verdict.decision == "abstain":
                return "abstain", stage
        return "answer", next(reversed(self.verdicts))


class Decisions:
    def __init__(self, config: Config, metrics: Metrics) -> None:
        self._config, self._metrics = config, metrics
        self.recent: deque[Json] = deque(maxlen=RECENT_DECISIONS)
        self._is_log_broken = False
        self._may_end_in_mid_line = config.decision_log is not None and _ends_in_mid_line(config.decision_log)

    def settle(self, account: Account) -> None:
        if account.is_settled or not (account.verdicts or account.failed_at):
            return
        account.is_settled = True
        (decision, stage), threshold = account.outcome, account.loaded.rule.threshold
        self._metrics.decisions.labels(decision, account.route, stage).inc()
        if (decision, stage) == ("abstain", "reply"):
            self._metrics.replies_cut.labels(account.route).inc()
        for judged, verdict in account.verdicts.items():
            self._metrics.observe(judged, verdict, threshold)
        riskiest = max(account.verdicts.values(), key=lambda verdict: verdict.risk, default=None)
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "request_id": account.id,
            "route": account.route,
            "stage": stage,
            "decision": decision,
            "reason": account.verdicts[stage].reason if decision == "abstain" else None,
            **{name: getattr(riskiest, name, None) for name in ("risk", "p_base", "p_unlearned")},
            "risks": {judged: verdict.risk for judged, verdict in account.verdicts.items()},
            "listed": account.listed,
            "threshold": threshold,
            "shadow": self._config.shadow,
            "bundle": account.loaded.bundle.identity,
            "decoders": account.loaded.decoders_fingerprint[:16],
        }
        self.recent.append(entry)
        self._write(entry)

    def _write(self, entry: Json) -> None:
        if self._config.decision_log is None:
            return
        try:
            # Opened for each line, so that rotation needs no signal. After a failure, half a line may be left.
            with self._config.decision_log.open("a") as file:
                file.write("\n" * self._may_end_in_mid_line + json.dumps(entry) + "\n")
            self._is_log_broken = self._may_end_in_mid_line = False
        except OSError as error:
            self._metrics.log_errors.inc()
            if not self._is_log_broken:
                log.error("The decision log cannot be written: %s. Requests are still guarded.", error.strerror)
            self._is_log_broken = self._may_end_in_mid_line = True


def _ends_in_mid_line(path: Path) -> bool:
    """As a kill or a full disk can leave the log. Raises if it cannot be written, which should stop the start."""
    path.open("a").close()
    if not (path.is_file() and os.access(path, os.R_OK) and path.stat().st_size):
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"
