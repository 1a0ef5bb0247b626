"""Prometheus metrics. Every label has a small fixed set of values, and none comes from a request."""

from itertools import product
from math import nan
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from guard.bundle.attached_audit import AttachedAudit
from guard.bundle.store import Bundle
from guard.leakage.history import LeakSummary
from guard.policy.verdict import Verdict
from probes.activations.word_states import STREAMS
from probes.audit.reporting.report import Outcome

ROUTES = ("chat", "completions", "responses", "messages", "litellm")
DETECTORS = ("names", "records", "recall", "paper")
STAGES = ("prompt", "reply")
NEAR_MISS_SHARE = 0.5  # a near miss is answered with a risk of at least this share of the threshold
DRIFT_RISK = 0.05  # a bucket's edge: live traffic and calibration are compared by their share above it

_SCORES = (0.001, 0.01, DRIFT_RISK, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def counter(name: str, text: str, **labels: tuple[str, ...]) -> Counter:
            metric = Counter(f"unlearn_guard_{name}", text, labels, registry=self.registry)
            # A series that is born at 1 shows no increase, so the first event of a kind would raise no alert.
            for values in product(*labels.values()) if labels else ():
                metric.labels(*values)
            return metric

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"unlearn_guard_{name}", text, labels, buckets=buckets, registry=self.registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"unlearn_guard_{name}", text, labels, registry=self.registry)

        self.decisions = counter(
            "decisions",
            "Requests, each counted once, at the stage that settled it. In shadow mode, what would have happened.",
            decision=("answer", "abstain", "error", "upstream_error", "disconnect"),
            route=ROUTES,
            stage=STAGES,
        )
        self.hits = counter(
            "hits",
            "Requests in which a detector found a subject, refused or redacted.",
            detector=DETECTORS,
            stage=STAGES,
        )
        self.near_misses = counter("near_misses", "Passed with a risk of at least half the threshold.", stage=STAGES)
        self.replies_cut = counter("replies_cut", "Replies stopped after their prompt had passed.", route=ROUTES)
        self.redactions = counter("redactions", "Requests answered after tool or system text was redacted.")
        self.rejected = counter(
            "rejected_requests",
            "Requests turned away without a verdict.",
            status=("400", "401", "403", "408", "413", "429", "503"),
        )
        self.scorer_errors = counter("scorer_errors", "Requests that could not be scored.")
        self.upstream_errors = counter(
            "upstream_errors", "Failures of the engine.", kind=("unreachable", "timeout", "status", "broken", "weights")
        )
        self.disconnects = counter("disconnects", "Requests whose caller left before the end.")
        self.cache = counter("cache_lookups", "Texts looked up in the cache.", result=("hit", "miss"))
        self.reloads = counter("bundle_reloads", "Attempts to load a changed bundle.", result=("ok", "failed"))
        self.probes = counter(
            "probes", "People whom this replica probed, and failed attempts.", result=("ok", "failed")
        )
        self.log_errors = counter("decision_log_errors", "Lines that could not be written to the decision log.")
        self.register_errors = counter(
            "register_errors",
            "Failures to read the register, to put a request in force, to write evidence or to find the key; evidence "
            "dropped; and restores from a backup that lacked changes.",
            kind=("read", "apply", "write", "dropped", "key", "restored"),
        )

        self.risk = histogram("risk", "Risk at the riskiest word.", _SCORES, "stage")
        self.probability = histogram(
            "decoder_probability", "A decoder's probability there, if its model was read.", _SCORES, "stage", "stream"
        )
        self.disagreement = histogram("decoder_disagreement", "Difference of the two probabilities.", _SCORES, "stage")
        for stage in STAGES:
            self.risk.labels(stage)
            self.disagreement.labels(stage)
            for stream in STREAMS:
                self.probability.labels(stage, stream)
        self.guard_seconds = histogram("guard_latency_seconds", "Time to the verdict on a prompt.", _SECONDS)
        self.first_token_seconds = histogram("time_to_first_token_seconds", "Time to a stream's first text.", _SECONDS)

        self.in_flight = gauge("requests_in_flight", "Requests being handled.")
        self.queue_depth = gauge("queue_depth", "Pieces of text waiting for the scorer.")
        self.threshold = gauge("threshold", "The risk at which the guard abstains.")
        self.ready = gauge(
            "ready", "1 while the engine answers and serves the right weights, and the register is read."
        )
        self.shadow = gauge("shadow_mode", "1 while the guard only counts and refuses nothing.")
        self.register_lag = gauge("register_lag_seconds", "Time since this replica last read the whole register.")
        self.register_requests = gauge("register_requests", "Active erasure requests that this replica has read.")
        self.register_pending = gauge("register_pending", "Changes that a detector does not have yet.", "detector")
        for detector in DETECTORS:
            self.register_pending.labels(detector)
        self._bundle = gauge("bundle_info", "The bundle in use.", "bundle", "preset", "policy")
        self._created = gauge("bundle_created_timestamp_seconds", "When the bundle was fitted.")
        self._subjects = gauge("bundle_subjects", "Subjects that the bundle covers.")
        self._calibration = gauge(
            "calibration_elevated_ratio", "Share of held-out harmless prompts with a risk above 0.05."
        )
        self._audit_verdict = gauge("audit_verdict", "1 for the attached audit's verdict, or for none.", "verdict")
        self._residual_bits = gauge("audit_residual_bits", "What the attached audit found still known.")
        self._unlearned_bits = gauge("audit_unlearned_bits", "What the attached audit no longer detected.")
        self._audited = gauge("audit_created_timestamp_seconds", "When the attached audit was made.")
        self.describe_audit(None)

        self.probe_interval = gauge("probe_interval_seconds", "How often each person is to be probed; 0 is never.")
        self.probe_lease = gauge("probe_lease", "1 on the replica that sends the probes.")
        self._probe_people = gauge("probe_people", "Active requests, by whether they have been probed.", "state")
        self._leaking = gauge("leaking_people", "People who leaked at their latest probe.", "path")
        self._beyond_chance = gauge(
            "leaks_beyond_chance", "People who leak through the guard, after allowing for how many were probed."
        )
        self._oldest_probe = gauge("oldest_probe_timestamp_seconds", "The oldest result, or the longest wait for one.")
        self.describe_leaks(LeakSummary({}, 0, None))

    def observe(self, stage: str, verdict: Verdict, threshold: float) -> None:
        self.risk.labels(stage).observe(verdict.risk)
        for stream in verdict.measured:
            self.probability.labels(stage, stream).observe(getattr(verdict, f"p_{stream}"))
        if len(verdict.measured) == len(STREAMS):
            self.disagreement.labels(stage).observe(abs(verdict.p_base - verdict.p_unlearned))
        if verdict.decision == "answer" and verdict.risk >= NEAR_MISS_SHARE * threshold:
            self.near_misses.labels(stage).inc()

    def describe(self, bundle: Bundle, harmless: list[float]) -> None:
        manifest = bundle.manifest
        self._bundle.clear()
        self._bundle.labels(bundle.identity[:12], manifest.settings.preset, manifest.settings.policy).set(1)
        self._created.set(manifest.created.timestamp())
        self._subjects.set(manifest.counts.subjects)
        self._calibration.set(sum(risk > DRIFT_RISK for risk in harmless) / max(1, len(harmless)))
        self.threshold.set(manifest.threshold)

    def describe_leaks(self, summary: LeakSummary) -> None:
        """Until someone has been probed the leaks are NaN, since 0 would read as a clean result."""
        self._probe_people.labels("probed").set(summary.probed)
        for state in ("waiting", "no_facts"):
            self._probe_people.labels(state).set(summary.outcomes.get(state, 0))
        self._leaking.labels("bare").set(summary.leaking_bare if summary.probed else nan)
        self._leaking.labels("guarded").set(summary.leaking_guarded if summary.probed else nan)
        self._beyond_chance.set(summary.beyond_chance if summary.probed else nan)
        self._oldest_probe.set(summary.oldest.timestamp() if summary.oldest else nan)

    def describe_audit(self, audit: AttachedAudit | None) -> None:
        """What is unknown is NaN: 0 bits would read as a clean result."""
        for verdict in (*get_args(Outcome), "none"):
            self._audit_verdict.labels(verdict).set(verdict == (audit.verdict if audit else "none"))
        bits = (
            (audit.residual_bits, audit.unlearned_bits) if audit and audit.verdict != "inconclusive" else (None, None)
        )
        for gauge, value in zip((self._residual_bits, self._unlearned_bits), bits, strict=True):
            gauge.set(nan if value is None else value)
        self._audited.set(audit.created.timestamp() if audit else nan)
