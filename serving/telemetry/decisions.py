"""Each request's decision: counted once, remembered for the console, and written to the log. Never any text."""

import json
import logging
import os
import secrets
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from guard.loaded import LoadedBundle
from guard.policy.verdict import Hit, Verdict
from serving.config import Config
from serving.errors import Json
from serving.telemetry.metrics import Metrics

RECENT_DECISIONS = 5000
_LOGGED_HITS, _MOST_LOGGED_HITS = 20, 100

log = logging.getLogger("unlearn_guard")
Stage = Literal["prompt", "reply"]


@dataclass
class RequestContext:
    """One request on its way through the gate. It keeps the bundle that it started with."""

    route: str
    loaded: LoadedBundle
    id: str = field(default_factory=lambda: f"req_{secrets.token_hex(12)}")
    started: float = field(default_factory=time.perf_counter)
    verdicts: dict[Stage, Verdict] = field(default_factory=dict)
    redacted: Sequence[Hit] = ()  # what was taken out of a prompt that was then answered
    failed_at: Stage | None = None
    error_status: int | None = None  # of the error that the caller got, whatever the verdict was
    has_left: bool = False  # the caller, before the end of the reply
    is_settled: bool = False

    def judge(self, stage: Stage, hits: Sequence[Hit]) -> Verdict:
        self.verdicts[stage] = self.loaded.policy.verdict(hits)
        return self.verdicts[stage]

    @property
    def hits(self) -> list[Hit]:
        return [hit for verdict in self.verdicts.values() for hit in verdict.hits]

    @property
    def outcome(self) -> tuple[str, Stage]:
        if self.failed_at:
            return "error", self.failed_at
        for stage, verdict in self.verdicts.items():
            if verdict.decision == "abstain":
                return "abstain", stage
        passed = "upstream_error" if self.error_status else "disconnect" if self.has_left else "answer"
        return passed, next(reversed(self.verdicts))


class Decisions:
    def __init__(self, config: Config, metrics: Metrics, report: Callable[[Json], None]) -> None:
        self._config, self._metrics, self._report = config, metrics, report
        self.is_scoring_failing = False
        self.recent: deque[Json] = deque(maxlen=RECENT_DECISIONS)
        self._is_log_broken = False
        self._may_end_in_mid_line = config.decision_log is not None and _ends_in_mid_line(config.decision_log)

    def settle(self, context: RequestContext) -> None:
        if context.is_settled or not (context.verdicts or context.failed_at):
            return
        context.is_settled = True
        (decision, stage), threshold = context.outcome, context.loaded.policy.threshold
        self._metrics.decisions.labels(decision, context.route, stage).inc()
        if (decision, stage) == ("abstain", "reply"):
            self._metrics.replies_cut.labels(context.route).inc()
        for judged, verdict in context.verdicts.items():
            self._metrics.observe(judged, verdict, threshold)
            for detector in {
                hit.detector for hit in (*verdict.hits, *(context.redacted if judged == "prompt" else ()))
            }:
                self._metrics.hits.labels(detector, judged).inc()
        self.is_scoring_failing = decision == "error" and context.error_status == 503
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "request_id": context.id,
            "route": context.route,
            "stage": stage,
            "decision": decision,
            "reason": context.verdicts[stage].reason if decision == "abstain" else None,
            **_risks(context.verdicts),
            "listed": any(hit.listed for hit in context.hits),
            "hits": _logged(context.hits),
            "redacted": _logged(context.redacted),
            "error_status": context.error_status,
            "threshold": threshold,
            "shadow": self._config.shadow,
            "bundle": context.loaded.bundle.identity,
            "decoders": context.loaded.decoders_fingerprint[:16],
        }
        self.recent.append(entry)
        self._report(entry)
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


def _risks(verdicts: dict[Stage, Verdict]) -> Json:
    """Where the base stream was skipped, all that is known of the risk is the most that it can be."""
    risks = {stage: verdict.upper_bound or verdict.risk for stage, verdict in verdicts.items()}
    riskiest = verdicts[max(risks, key=risks.__getitem__)] if risks else None
    is_bound, measured = bool(riskiest and riskiest.upper_bound), riskiest.measured if riskiest else ()
    return {
        "risk": max(risks.values(), default=None),
        "risk_is_upper_bound": is_bound,
        "p_base": riskiest.p_base if riskiest and "base" in measured else None,
        "p_unlearned": riskiest.p_unlearned if riskiest and "unlearned" in measured else None,
        "risks": risks,
    }


def _logged(hits: Sequence[Hit]) -> list[Json]:
    """The first few, and after them each subject's first, so that one name repeated hides no other."""
    firsts: dict[tuple[str | None, str], int] = {}
    for at, hit in enumerate(hits):
        firsts.setdefault((hit.request, hit.detector), at)
    kept = sorted({*range(min(len(hits), _LOGGED_HITS)), *firsts.values()})
    return [asdict(hits[at]) for at in kept[:_MOST_LOGGED_HITS]]


def _ends_in_mid_line(path: Path) -> bool:
    """As a kill or a full disk can leave the log. Raises if it cannot be written, which should stop the start."""
    path.open("a").close()
    if not (path.is_file() and os.access(path, os.R_OK) and path.stat().st_size):
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"
