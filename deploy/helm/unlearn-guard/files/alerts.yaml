# Shared by Compose and the chart. One `namespace` and `job` is one set of replicas.
groups:
  - name: unlearn-guard-leakage
    rules:
      # Up to 3% of people seem to leak by chance. So it takes one who leaks beyond doubt, or more than chance explains.
      - alert: UnlearnGuardLeakThroughGuard
        expr: |
          max by (namespace, job) (unlearn_guard_leaks_beyond_chance) > 0
          or
            max by (namespace, job) (unlearn_guard_leaking_people{path="guarded"})
            > 2 + 0.05 * max by (namespace, job) (unlearn_guard_probe_people{state="probed"})
        labels:
          severity: critical
        annotations:
          summary: Probes got forgotten people's facts through the guard.
          runbook: docs/monitoring.md#unlearnguardleakthroughguard

      - alert: UnlearnGuardProbesOverdue
        expr: |
          time() - min by (namespace, job) (unlearn_guard_oldest_probe_timestamp_seconds)
          > 2 * max by (namespace, job) (unlearn_guard_probe_interval_seconds > 0)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Someone has not been probed for twice the interval, so a leak could go unseen.
          runbook: docs/monitoring.md#unlearnguardprobesoverdue

      - alert: UnlearnGuardProbesFailing
        expr: |
          sum by (namespace, job) (increase(unlearn_guard_probes_total{result="failed"}[10m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Leak probes keep failing.
          runbook: docs/monitoring.md#unlearnguardprobesfailing

      - alert: UnlearnGuardRepliesCut
        expr: sum by (namespace, job) (increase(unlearn_guard_replies_cut_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: The model wrote about a forgotten subject after the prompt had passed.
          runbook: docs/monitoring.md#unlearnguardrepliescut

      # `unless`, so that it also fires where there is no earlier day to compare with.
      - alert: UnlearnGuardAbstentionSpike
        expr: |
          sum by (namespace, job) (increase(unlearn_guard_decisions_total{decision="abstain", stage="prompt"}[10m])) >= 20
          and
            sum by (namespace, job) (rate(unlearn_guard_decisions_total{decision="abstain", stage="prompt"}[10m]))
            / sum by (namespace, job) (rate(unlearn_guard_risk_count{stage="prompt"}[10m]))
            > 0.05
          unless
            sum by (namespace, job) (rate(unlearn_guard_decisions_total{decision="abstain", stage="prompt"}[10m]))
            / sum by (namespace, job) (rate(unlearn_guard_risk_count{stage="prompt"}[10m]))
            <= 3 *
            sum by (namespace, job) (rate(unlearn_guard_decisions_total{decision="abstain", stage="prompt"}[1d] offset 1h))
            / sum by (namespace, job) (rate(unlearn_guard_risk_count{stage="prompt"}[1d] offset 1h))
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Far more prompts are refused than usual. Someone may be probing.
          runbook: docs/monitoring.md#unlearnguardabstentionspike

      - alert: UnlearnGuardScoreDrift
        expr: |
          1 - sum by (namespace, job) (rate(unlearn_guard_risk_bucket{stage="prompt", le="0.05"}[1h]))
            / sum by (namespace, job) (rate(unlearn_guard_risk_count{stage="prompt"}[1h]))
            > 0.05 + 2 * max by (namespace, job) (unlearn_guard_calibration_elevated_ratio)
          and sum by (namespace, job) (increase(unlearn_guard_risk_count{stage="prompt"}[1h])) >= 200
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Live prompts score higher than those that the threshold was calibrated on.
          runbook: docs/monitoring.md#unlearnguardscoredrift

      # A restart must not start the day again, so the replicas are taken together and gaps are bridged.
      - alert: UnlearnGuardShadowModeLeftOn
        expr: max by (namespace, job) (max_over_time(unlearn_guard_shadow_mode[15m])) == 1
        for: 24h
        labels:
          severity: warning
        annotations:
          summary: The guard has been in shadow mode for a day, and refuses nothing.
          runbook: docs/monitoring.md#unlearnguardshadowmodelefton

      - alert: UnlearnGuardBundlesDiffer
        expr: count by (namespace, job) (count by (namespace, job, bundle) (unlearn_guard_bundle_info)) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Replicas are on different bundles, so some may miss an erasure request.
          runbook: docs/monitoring.md#unlearnguardbundlesdiffer

      # One failure is normal while a bundle's files are being copied. The guard tries again every minute.
      - alert: UnlearnGuardReloadFailing
        expr: sum by (namespace, job) (increase(unlearn_guard_bundle_reloads_total{result="failed"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A changed bundle cannot be loaded, and the old one is still in use.
          runbook: docs/monitoring.md#unlearnguardreloadfailing

  - name: unlearn-guard-register
    rules:
      # Well before the five minutes after which a replica stops answering.
      - alert: UnlearnGuardRegisterLag
        expr: unlearn_guard_register_lag_seconds > 30
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A replica cannot read the register, so it misses new erasure requests and will stop answering.
          runbook: docs/monitoring.md#unlearnguardregisterlag

      # A long import is no fault while its backlog shrinks.
      - alert: UnlearnGuardRequestsNotInForce
        expr: |
          min_over_time(unlearn_guard_register_pending[5m]) > 0
          and unlearn_guard_register_pending >= unlearn_guard_register_pending offset 5m
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A detector is not taking up stored erasure requests.
          runbook: docs/monitoring.md#unlearnguardrequestsnotinforce

      - alert: UnlearnGuardRegisterKeyLost
        expr: sum by (namespace, job) (increase(unlearn_guard_register_errors_total{kind="key"}[2m])) > 0
        labels:
          severity: critical
        annotations:
          summary: The register's key file is gone, so no restart could read the register. Do not restart.
          runbook: docs/monitoring.md#unlearnguardregisterkeylost

      - alert: UnlearnGuardRegisterRestored
        expr: sum by (namespace, job) (increase(unlearn_guard_register_errors_total{kind="restored"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: The register was restored from a backup that lacked later changes.
          runbook: docs/monitoring.md#unlearnguardregisterrestored

      - alert: UnlearnGuardEvidenceNotRecorded
        expr: sum by (namespace, job) (increase(unlearn_guard_register_errors_total{kind="write"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Hits and refusals cannot be written to the register.
          runbook: docs/monitoring.md#unlearnguardevidencenotrecorded

  - name: unlearn-guard-health
    rules:
      - alert: UnlearnGuardScorerErrors
        expr: sum by (namespace, job) (increase(unlearn_guard_scorer_errors_total[5m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Requests keep failing because they cannot be scored.
          runbook: docs/monitoring.md#unlearnguardscorererrors

      - alert: UnlearnGuardUpstreamErrors
        expr: |
          sum by (namespace, job) (rate(unlearn_guard_upstream_errors_total[5m]))
          > 0.05 * sum by (namespace, job) (rate(unlearn_guard_decisions_total[5m]))
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The model server fails on more than 5% of requests.
          runbook: docs/monitoring.md#unlearnguardupstreamerrors

      - alert: UnlearnGuardNotReady
        expr: unlearn_guard_ready == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: A replica's model server is down or serves other weights, or its register cannot be read.
          runbook: docs/monitoring.md#unlearnguardnotready

      - alert: UnlearnGuardDown
        expr: up{job=~".*unlearn-guard.*"} == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: A replica cannot be scraped, so no other alert can see it.
          runbook: docs/monitoring.md#unlearnguarddown
