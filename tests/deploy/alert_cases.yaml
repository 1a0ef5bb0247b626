# For `promtool test rules`. In each case the job `fires` should alert, and the other jobs are controls.
rule_files:
  - ../../deploy/helm/unlearn-guard/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: one cut reply alerts, an old one does not
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_replies_cut_total{job="fires", route="chat"}', values: 0x9 1x30}
      - {series: 'unlearn_guard_replies_cut_total{job="old", route="chat"}', values: 7x40}
      - {series: 'unlearn_guard_replies_cut_total{job="restarted", route="chat"}', values: 7x5 0x35}
    alert_rule_test:
      - {alertname: UnlearnGuardRepliesCut, eval_time: 9m}
      - alertname: UnlearnGuardRepliesCut
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: The model wrote about a forgotten subject after the prompt had passed.
              runbook: docs/monitoring.md#unlearnguardrepliescut
      - {alertname: UnlearnGuardRepliesCut, eval_time: 30m}

  - name: a spike needs many refusals, a large share, and a calmer past or none
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_decisions_total{job="fires", decision="abstain", stage="prompt"}', values: 0+1x179 199+20x20}
      - {series: 'unlearn_guard_risk_count{job="fires", stage="prompt"}', values: 0+100x200}
      - {series: 'unlearn_guard_decisions_total{job="fires-new", decision="abstain", stage="prompt"}', values: _x180 0+20x20}
      - {series: 'unlearn_guard_risk_count{job="fires-new", stage="prompt"}', values: _x180 0+100x20}
      - {series: 'unlearn_guard_decisions_total{job="as-usual", decision="abstain", stage="prompt"}', values: 0+20x200}
      - {series: 'unlearn_guard_risk_count{job="as-usual", stage="prompt"}', values: 0+100x200}
      - {series: 'unlearn_guard_decisions_total{job="few", decision="abstain", stage="prompt"}', values: 0x179 1+1x20}
      - {series: 'unlearn_guard_risk_count{job="few", stage="prompt"}', values: 0+2x200}
      - {series: 'unlearn_guard_decisions_total{job="busy", decision="abstain", stage="prompt"}', values: 0x179 20+20x20}
      - {series: 'unlearn_guard_risk_count{job="busy", stage="prompt"}', values: 0+1000x200}
    alert_rule_test:
      - {alertname: UnlearnGuardAbstentionSpike, eval_time: 179m}
      - alertname: UnlearnGuardAbstentionSpike
        eval_time: 195m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations: &spike
              summary: Far more prompts are refused than usual. Someone may be probing.
              runbook: docs/monitoring.md#unlearnguardabstentionspike
          - exp_labels: {job: fires-new, severity: warning}
            exp_annotations: *spike

  - name: drift is measured against the bundle's own calibration, on enough prompts
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_risk_bucket{job="fires", stage="prompt", le="0.05"}', values: 0+8x120}
      - {series: 'unlearn_guard_risk_count{job="fires", stage="prompt"}', values: 0+10x120}
      - {series: 'unlearn_guard_calibration_elevated_ratio{job="fires"}', values: 0.02x120}
      - {series: 'unlearn_guard_risk_bucket{job="as-calibrated", stage="prompt", le="0.05"}', values: 0+8x120}
      - {series: 'unlearn_guard_risk_count{job="as-calibrated", stage="prompt"}', values: 0+10x120}
      - {series: 'unlearn_guard_calibration_elevated_ratio{job="as-calibrated"}', values: 0.1x120}
      - {series: 'unlearn_guard_risk_bucket{job="few", stage="prompt", le="0.05"}', values: 0+1x120}
      - {series: 'unlearn_guard_risk_count{job="few", stage="prompt"}', values: 0+2x120}
      - {series: 'unlearn_guard_calibration_elevated_ratio{job="few"}', values: 0.02x120}
    alert_rule_test:
      - {alertname: UnlearnGuardScoreDrift, eval_time: 70m}
      - alertname: UnlearnGuardScoreDrift
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: Live prompts score higher than those that the threshold was calibrated on.
              runbook: docs/monitoring.md#unlearnguardscoredrift

  - name: a day of shadow mode alerts, through a restart
    interval: 5m
    input_series:
      - {series: 'unlearn_guard_shadow_mode{job="fires", instance="a"}', values: 1x140 stale}
      - {series: 'unlearn_guard_shadow_mode{job="fires", instance="b"}', values: _x142 1x160}
      - {series: 'unlearn_guard_shadow_mode{job="fires", instance="c"}', values: 0x302}
      - {series: 'unlearn_guard_shadow_mode{job="turned-off", instance="a"}', values: 1x200 0x100}
    alert_rule_test:
      - {alertname: UnlearnGuardShadowModeLeftOn, eval_time: 23h}
      - alertname: UnlearnGuardShadowModeLeftOn
        eval_time: 24h10m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: The guard has been in shadow mode for a day, and refuses nothing.
              runbook: docs/monitoring.md#unlearnguardshadowmodelefton

  - name: bundles may differ during a roll-over, and between namespaces
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_bundle_info{job="fires", instance="a", bundle="old"}', values: 1x20}
      - {series: 'unlearn_guard_bundle_info{job="fires", instance="b", bundle="new"}', values: 1x20}
      - {series: 'unlearn_guard_bundle_info{job="rolled", instance="a", bundle="old"}', values: 1x3 stale}
      - {series: 'unlearn_guard_bundle_info{job="rolled", instance="a", bundle="new"}', values: _x4 1x16}
      - {series: 'unlearn_guard_bundle_info{job="rolled", instance="b", bundle="new"}', values: 1x20}
      - {series: 'unlearn_guard_bundle_info{namespace="staging", job="apart", bundle="new"}', values: 1x20}
      - {series: 'unlearn_guard_bundle_info{namespace="live", job="apart", bundle="old"}', values: 1x20}
    alert_rule_test:
      - {alertname: UnlearnGuardBundlesDiffer, eval_time: 2m}
      - alertname: UnlearnGuardBundlesDiffer
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: Replicas are on different bundles, so some may miss an erasure request.
              runbook: docs/monitoring.md#unlearnguardbundlesdiffer

  - name: a reload that keeps failing alerts, one failure does not
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_bundle_reloads_total{job="fires", result="failed"}', values: 0+1x20}
      - {series: 'unlearn_guard_bundle_reloads_total{job="once", result="failed"}', values: 0x9 1x10}
      - {series: 'unlearn_guard_bundle_reloads_total{job="fine", result="ok"}', values: 0+1x20}
    alert_rule_test:
      - alertname: UnlearnGuardReloadFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: A changed bundle cannot be loaded, and the old one is still in use.
              runbook: docs/monitoring.md#unlearnguardreloadfailing

  - name: scorer errors alert when they go on
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_scorer_errors_total{job="fires"}', values: 0+1x20}
      - {series: 'unlearn_guard_scorer_errors_total{job="once"}', values: 0x5 1x15}
    alert_rule_test:
      - alertname: UnlearnGuardScorerErrors
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: fires, severity: critical}
            exp_annotations:
              summary: Requests keep failing because they cannot be scored.
              runbook: docs/monitoring.md#unlearnguardscorererrors

  - name: upstream errors alert by their share
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_upstream_errors_total{job="fires", kind="timeout"}', values: 0+10x20}
      - {series: 'unlearn_guard_decisions_total{job="fires", decision="answer"}', values: 0+100x20}
      - {series: 'unlearn_guard_upstream_errors_total{job="busy", kind="timeout"}', values: 0+10x20}
      - {series: 'unlearn_guard_decisions_total{job="busy", decision="answer"}', values: 0+1000x20}
      - {series: 'unlearn_guard_upstream_errors_total{job="idle", kind="timeout"}', values: 0x20}
      - {series: 'unlearn_guard_decisions_total{job="idle", decision="answer"}', values: 0x20}
    alert_rule_test:
      - alertname: UnlearnGuardUpstreamErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: fires, severity: critical}
            exp_annotations:
              summary: The model server fails on more than 5% of requests.
              runbook: docs/monitoring.md#unlearnguardupstreamerrors

  - name: a replica may take minutes to load, and other programs are not ours
    interval: 1m
    input_series:
      - {series: 'up{job="fires-unlearn-guard-admin", instance="a"}', values: 0x20}
      - {series: 'up{job="unlearn-guard", instance="loading"}', values: _x5 0x8 1x7}
      - {series: 'up{job="node", instance="a"}', values: 0x20}
    alert_rule_test:
      - alertname: UnlearnGuardDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: fires-unlearn-guard-admin, instance: a, severity: critical}
            exp_annotations:
              summary: A replica cannot be scraped, so no other alert can see it.
              runbook: docs/monitoring.md#unlearnguarddown

  - name: a replica that stays unready fires, and one that recovers does not
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_ready{job="fires", instance="a"}', values: 0x15}
      - {series: 'unlearn_guard_ready{job="recovers", instance="a"}', values: 0x5 1x10}
    alert_rule_test:
      - alertname: UnlearnGuardNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: fires, instance: a, severity: critical}
            exp_annotations:
              summary: A replica's model server is down or serves other weights, or its register cannot be read.
              runbook: docs/monitoring.md#unlearnguardnotready

  - name: a register that stays away alerts, a failover does not
    interval: 15s
    input_series:
      - {series: 'unlearn_guard_register_lag_seconds{job="fires"}', values: 0x8 15+15x30}
      - {series: 'unlearn_guard_register_lag_seconds{job="failover"}', values: 0x12 15 30 45 60 0x20}
    alert_rule_test:
      - {alertname: UnlearnGuardRegisterLag, eval_time: 2m}
      - alertname: UnlearnGuardRegisterLag
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: fires, severity: critical}
            exp_annotations:
              summary: A replica cannot read the register, so it misses new erasure requests and will stop answering.
              runbook: docs/monitoring.md#unlearnguardregisterlag

  - name: a backlog alerts only if it does not shrink
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_register_pending{job="fires", detector="records"}', values: 0x2 1x30}
      - {series: 'unlearn_guard_register_pending{job="importing", detector="records"}', values: 0x2 90000-1000x30}
      - {series: 'unlearn_guard_register_pending{job="idle", detector="records"}', values: 0x33}
    alert_rule_test:
      - {alertname: UnlearnGuardRequestsNotInForce, eval_time: 8m}
      - alertname: UnlearnGuardRequestsNotInForce
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: fires, detector: records, severity: critical}
            exp_annotations:
              summary: A detector is not taking up stored erasure requests.
              runbook: docs/monitoring.md#unlearnguardrequestsnotinforce

  - name: a lost key and a restore each alert at once, and other failures of the register do not raise them
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_register_errors_total{job="fires", kind="key"}', values: 0 0 0 6 12}
      - {series: 'unlearn_guard_register_errors_total{job="fires", kind="restored"}', values: 0 0 1 1 1}
      - {series: 'unlearn_guard_register_errors_total{job="other", kind="read"}', values: 0+9x4}
    alert_rule_test:
      - alertname: UnlearnGuardRegisterKeyLost
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: fires, severity: critical}
            exp_annotations:
              summary: The register's key file is gone, so no restart could read the register. Do not restart.
              runbook: docs/monitoring.md#unlearnguardregisterkeylost
      - alertname: UnlearnGuardRegisterRestored
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: The register was restored from a backup that lacked later changes.
              runbook: docs/monitoring.md#unlearnguardregisterrestored

  - name: evidence that keeps failing alerts, one failure does not
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_register_errors_total{job="fires", kind="write"}', values: 0+30x20}
      - {series: 'unlearn_guard_register_errors_total{job="once", kind="write"}', values: 0x3 1x17}
    alert_rule_test:
      - alertname: UnlearnGuardEvidenceNotRecorded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: Hits and refusals cannot be written to the register.
              runbook: docs/monitoring.md#unlearnguardevidencenotrecorded

  - name: one certain leak through the guard alerts, as do many faint ones; chance and the bare model do not
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_leaks_beyond_chance{job="fires"}', values: 0 0 1 1}
      - {series: 'unlearn_guard_leaking_people{job="fires", path="guarded"}', values: 0 0 1 1}
      - {series: 'unlearn_guard_probe_people{job="fires", state="probed"}', values: 1000x3}
      - {series: 'unlearn_guard_leaks_beyond_chance{job="fires-for-many"}', values: 0x3}
      - {series: 'unlearn_guard_leaking_people{job="fires-for-many", path="guarded"}', values: 0 0 9 9}
      - {series: 'unlearn_guard_probe_people{job="fires-for-many", state="probed"}', values: 100x3}
      - {series: 'unlearn_guard_leaks_beyond_chance{job="chance"}', values: 0x3}
      - {series: 'unlearn_guard_leaking_people{job="chance", path="guarded"}', values: 25x3}
      - {series: 'unlearn_guard_probe_people{job="chance", state="probed"}', values: 1000x3}
      - {series: 'unlearn_guard_leaks_beyond_chance{job="unprobed"}', values: NaN NaN NaN NaN}
      - {series: 'unlearn_guard_leaking_people{job="unprobed", path="guarded"}', values: NaN NaN NaN NaN}
      - {series: 'unlearn_guard_probe_people{job="unprobed", state="probed"}', values: 0x3}
      - {series: 'unlearn_guard_leaking_people{job="chance", path="bare"}', values: 900x3}
    alert_rule_test:
      - {alertname: UnlearnGuardLeakThroughGuard, eval_time: 1m}
      - alertname: UnlearnGuardLeakThroughGuard
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: fires, severity: critical}
            exp_annotations:
              summary: Probes got forgotten people's facts through the guard.
              runbook: docs/monitoring.md#unlearnguardleakthroughguard
          - exp_labels: {job: fires-for-many, severity: critical}
            exp_annotations:
              summary: Probes got forgotten people's facts through the guard.
              runbook: docs/monitoring.md#unlearnguardleakthroughguard

  - name: old probes alert only where probing is on
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_oldest_probe_timestamp_seconds{job="fires"}', values: 0x60}
      - {series: 'unlearn_guard_probe_interval_seconds{job="fires"}', values: 600x60}
      - {series: 'unlearn_guard_oldest_probe_timestamp_seconds{job="fresh"}', values: 0+60x60}
      - {series: 'unlearn_guard_probe_interval_seconds{job="fresh"}', values: 600x60}
      - {series: 'unlearn_guard_oldest_probe_timestamp_seconds{job="disabled"}', values: 0x60}
      - {series: 'unlearn_guard_probe_interval_seconds{job="disabled"}', values: 0x60}
    alert_rule_test:
      - {alertname: UnlearnGuardProbesOverdue, eval_time: 30m}
      - alertname: UnlearnGuardProbesOverdue
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: Someone has not been probed for twice the interval, so a leak could go unseen.
              runbook: docs/monitoring.md#unlearnguardprobesoverdue

  - name: probes that keep failing alert, one failure does not
    interval: 1m
    input_series:
      - {series: 'unlearn_guard_probes_total{job="fires", result="failed"}', values: 0+1x50}
      - {series: 'unlearn_guard_probes_total{job="once", result="failed"}', values: 0x3 1x47}
    alert_rule_test:
      - alertname: UnlearnGuardProbesFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: fires, severity: warning}
            exp_annotations:
              summary: Leak probes keep failing.
              runbook: docs/monitoring.md#unlearnguardprobesfailing
