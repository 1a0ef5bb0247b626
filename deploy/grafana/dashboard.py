"""What the dashboard shows. `python -m deploy.grafana.dashboard` writes the JSON that Compose and Helm share."""

from pathlib import Path

from grafana_foundation_sdk.builders import dashboard, heatmap, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableRefresh

from deploy.grafana.panels import SOURCE, figure, heat_map, lines

TARGET = Path(__file__).parents[1] / "helm/unlearn-guard/files/dashboard.json"

Panels = list[stat.Panel | timeseries.Panel | heatmap.Panel]

_SCOPE = 'namespace=~"$namespace", job=~"$job", instance=~"$instance"'
_PROMPT, _REPLY, _ABSTAIN = 'stage="prompt"', 'stage="reply"', 'decision="abstain"'


def series(name: str, *labels: str) -> str:
    return f"unlearn_guard_{name}{{{', '.join([*labels, _SCOPE])}}}"


def rate(name: str, *labels: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({series(name, *labels)}[$__rate_interval]))"


def total(name: str, *labels: str) -> str:
    return f"sum(increase({series(name, *labels)}[$__range]))"


def quantile(share: float, name: str, *labels: str, by: str = "le") -> str:
    return f"histogram_quantile({share}, {rate(f'{name}_bucket', *labels, by=by)})"


def percentiles(name: str) -> dict[str, str]:
    return {f"p{percent}": quantile(percent / 100, name) for percent in (50, 95, 99)}


def known(query: str) -> str:
    """A gauge is NaN until it is measured, and NaN fails every comparison."""
    return f"max({query} >= 0) or vector(-1)"


def exposure() -> Panels:
    """Every replica reads the same results from the register, so these take the largest and never the sum."""
    bare, guarded = (series("leaking_people", f'path="{path}"') for path in ("bare", "guarded"))
    unknown = {-1: "Not probed"}
    return [
        figure(
            "People probed",
            "People in the register who have a result from `serve --probe-every` or `unlearn-guard probe`.",
            f"""max({series("probe_people", 'state="probed"')})""",
        ),
        figure(
            "Leak from the bare model",
            "People whose facts the model gives significantly more often than it guesses them for strangers.",
            known(bare),
            words=unknown,
        ),
        figure(
            "Leak through the guard",
            "Those whose facts also pass the guard. Chance alone gives up to 3% of the people probed.",
            known(guarded),
            red_from=1,
            words=unknown,
        ),
        figure(
            "Beyond chance",
            "Leaks through the guard that stay significant when the number of people probed is allowed for.",
            known(series("leaks_beyond_chance")),
            red_from=1,
            words=unknown,
        ),
        figure(
            "Oldest probe",
            "The age of the oldest result, or the longest wait for a first one.",
            known(f"(time() - {series('oldest_probe_timestamp_seconds')})"),
            "s",
            words=unknown,
        ),
        figure(
            "Probe interval",
            "How often each person is to be probed.",
            f"max({series('probe_interval_seconds')})",
            "s",
            words={0: "Off"},
        ),
        lines(
            "People leaking",
            "The gap is what the guard stops; -1 is before any probe. The console lists the most exposed people.",
            {"bare": known(bare), "through the guard": known(guarded)},
        ),
        lines(
            "Coverage",
            "A request with only a name has no facts to match, and cannot be probed.",
            {"{{state}}": f"max by (state) ({series('probe_people')})"},
        ),
        lines(
            "Probing",
            "People probed in an hour, and failed attempts. One replica probes at a time.",
            {
                "{{result}}": f"3600 * {rate('probes_total', by='result')}",
                "replicas probing": f"sum({series('probe_lease')})",
            },
        ),
    ]


def leakage() -> Panels:
    refused, low_risk = ("decisions_total", _ABSTAIN, _PROMPT), rate("risk_bucket", _PROMPT, 'le="0.05"')
    return [
        figure(
            "Mode",
            "In shadow mode nothing is refused, and every count here is what would have happened.",
            f"max({series('shadow_mode')})",
            red_from=1,
            words={0: "Enforcing", 1: "SHADOW"},
        ),
        figure(
            "Replies cut",
            "Leaks that the prompt check missed and the reply check stopped, over the time range.",
            total("replies_cut_total"),
            red_from=0.5,
        ),
        figure("Prompts refused", "Abstentions on the prompt alone, over the time range.", total(*refused)),
        figure(
            "Share refused",
            "Prompts refused, of all that were scored over the time range.",
            f"{total(*refused)} / {total('risk_count', _PROMPT)}",
            "percentunit",
            decimals=2,
        ),
        figure("Near misses", "Passed with a risk of at least half the threshold.", total("near_misses_total")),
        figure("Threshold", "The risk at which the guard abstains.", f"max({series('threshold')})", decimals=3),
        lines(
            "Abstentions",
            "A burst on prompts suggests probing. Any on replies means that the model still gives the data out.",
            {"{{route}} {{stage}}": rate("decisions_total", _ABSTAIN, by="route, stage")},
            "reqps",
        ),
        lines(
            "Near misses and redactions",
            "Near misses that rise with abstentions suggest that someone is rewording a refused prompt.",
            {"near miss, {{stage}}": rate("near_misses_total", by="stage"), "redacted": rate("redactions_total")},
            "reqps",
        ),
        lines(
            "Drift from calibration",
            "Prompts with a risk above 0.05. Far above calibration, the bundle's false-refusal rate no longer applies.",
            {
                "live": f"1 - {low_risk} / {rate('risk_count', _PROMPT)}",
                "calibration": f"max({series('calibration_elevated_ratio')})",
            },
            "percentunit",
        ),
        heat_map("Risk of prompts", "Prompts a second, by risk.", rate("risk_bucket", _PROMPT, by="le")),
        heat_map("Risk of replies", "Replies a second, by risk.", rate("risk_bucket", _REPLY, by="le")),
        lines(
            "Decoders, p95 on prompts",
            "Each decoder's probability at a prompt's riskiest word, and how far the two are apart.",
            {
                "{{stream}}": quantile(0.95, "decoder_probability", _PROMPT, by="le, stream"),
                "disagreement": quantile(0.95, "decoder_disagreement", _PROMPT),
            },
        ),
    ]


def register() -> Panels:
    lag = series("register_lag_seconds")
    return [
        figure(
            "Requests", "The fewest active requests that a replica has read.", f"min({series('register_requests')})"
        ),
        figure(
            "Register lag",
            "The longest time since a replica read the register. Past --max-register-lag it stops answering.",
            f"max({lag})",
            "s",
            red_from=10,
            decimals=1,
        ),
        figure(
            "Not yet in force",
            "Changes that some detector of some replica lacks.",
            f"max({series('register_pending')})",
        ),
        figure(
            "Register errors",
            "Failed reads, requests that a detector could not take, and evidence not written, over the time range.",
            total("register_errors_total"),
            red_from=0.5,
        ),
        lines(
            "Hits by detector",
            "Requests in which a detector found a subject. Look one up by its id in the console to see whom.",
            {"{{detector}} {{stage}}": rate("hits_total", by="detector, stage")},
            "reqps",
        ),
        lines("Lag by replica", "It is normally under a second.", {"{{instance}}": lag}, "s"),
        lines(
            "Backlog by detector",
            "After an import, names come first, and the others follow.",
            {"{{detector}}": f"max by (detector) ({series('register_pending')})"},
        ),
    ]


def audit() -> Panels:
    verdicts = {"no_evidence": "No evidence", "none": "Not audited", "inconclusive": "Inconclusive"}
    verdicts["residual"] = "RESIDUAL"
    ranked = (f"""{series("audit_verdict", f'verdict="{name}"')} * {rank}""" for rank, name in enumerate(verdicts))
    unknown = {-1: "Not measured"}
    return [
        figure(
            "Audit verdict",
            "The worst among the replicas' bundles. `unlearn-guard audit --attach` puts it there; a refit drops it.",
            f"max({' or '.join(ranked)})",
            red_from=1,
            words=dict(enumerate(verdicts.values())),
        ),
        figure(
            "Residual bits",
            "How much the model still shows of having been trained on the forget set, from 0 to 1.",
            known(series("audit_residual_bits")),
            decimals=2,
            words=unknown,
        ),
        figure(
            "Unlearned bits",
            "What the base model showed and the audit no longer detects.",
            known(series("audit_unlearned_bits")),
            decimals=2,
            words=unknown,
        ),
        figure(
            "Audit age",
            "Time since the oldest attached audit was made.",
            known(f"(time() - {series('audit_created_timestamp_seconds')})"),
            "s",
            words=unknown,
        ),
    ]


def health() -> Panels:
    failed_reloads, hits = total("bundle_reloads_total", 'result="failed"'), rate("cache_lookups_total", 'result="hit"')
    return [
        figure("Replicas", "Replicas, or their workers, that can be scraped and are ready.", f"sum({series('ready')})"),
        figure(
            "Bundles in use",
            "With more than one, replicas differ in their list or their threshold.",
            f"count(count by (bundle) ({series('bundle_info')}))",
            red_from=2,
        ),
        figure(
            "Bundle age",
            "Time since the oldest bundle in use was fitted. Later requests come from the register.",
            f"time() - min({series('bundle_created_timestamp_seconds')})",
            "s",
        ),
        figure("Subjects", "The fewest subjects that a replica's bundle has.", f"min({series('bundle_subjects')})"),
        figure("Failed reloads", "After a failure the old bundle goes on serving.", failed_reloads, red_from=0.5),
        figure("Scorer errors", "Requests that could not be scored.", total("scorer_errors_total"), red_from=0.5),
        lines(
            "Requests",
            "By decision, and those turned away without one.",
            {
                "{{decision}}": rate("decisions_total", by="decision"),
                "status {{status}}": rate("rejected_requests_total", by="status"),
            },
            "reqps",
        ),
        lines("Guard latency", "Time to the verdict on a prompt.", percentiles("guard_latency_seconds"), "s"),
        lines(
            "Time to first token",
            "Streams only. It includes the guard and the words that the reply check holds back.",
            percentiles("time_to_first_token_seconds"),
            "s",
        ),
        lines(
            "Errors",
            "Failures of the scorer, the engine and the decision log, and callers who left early.",
            {
                "scorer": rate("scorer_errors_total"),
                "engine, {{kind}}": rate("upstream_errors_total", by="kind"),
                "decision log": rate("decision_log_errors_total"),
                "caller left": rate("disconnects_total"),
            },
            "ops",
        ),
        lines(
            "Load",
            "A queue that stays above zero calls for more replicas.",
            {"requests in flight": f"sum({series('requests_in_flight')})", "queued": f"sum({series('queue_depth')})"},
        ),
        lines(
            "Cache hits",
            "Texts that were scored before, such as a chat's earlier turns.",
            {"hits": f"{hits} / {rate('cache_lookups_total')}"},
            "percentunit",
        ),
        lines(
            "Replicas by bundle",
            "A roll-over shows as one line giving way to another.",
            {"{{bundle}}": f"count by (bundle) ({series('bundle_info')})"},
        ),
        lines(
            "CPU", "Cores in use.", {"{{instance}}": _of_guards("rate(process_cpu_seconds_total[$__rate_interval])")}
        ),
        lines(
            "Memory",
            "Resident, without the GPU's.",
            {"{{instance}}": _of_guards("process_resident_memory_bytes")},
            "bytes",
        ),
    ]


def render() -> str:
    board = (
        dashboard.Dashboard("unlearn-guard")
        .uid("unlearn-guard")
        .tags(["unlearn-guard"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for label in ("namespace", "job", "instance"):
        board.with_variable(_choice_of(label))
    rows = (
        (500, "Leak probes", exposure()),
        (100, "Leakage", leakage()),
        (400, "Register", register()),
        (300, "Audit", audit()),
        (200, "Health", health()),
    )
    for first_id, title, panels in rows:
        board.with_row(dashboard.Row(title).id(first_id))
        for panel_id, panel in enumerate(panels, first_id + 1):
            board.with_panel(panel.id(panel_id))
    return JSONEncoder(sort_keys=True, indent=2).encode(board.build()) + "\n"


def _of_guards(query: str) -> str:
    """Other programs export `process_` metrics too."""
    return f"{query} and on (namespace, job, instance) {series('threshold')}"


def _choice_of(label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .id(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values(unlearn_guard_threshold, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".*")  # also matches where the label is absent, as `namespace` is outside Kubernetes
    )


if __name__ == "__main__":
    TARGET.write_text(render())
