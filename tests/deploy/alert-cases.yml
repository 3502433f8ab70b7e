# promtool test rules tests/deploy/alert-cases.yml
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a short restart is not an outage
    interval: 1m
    input_series:
      - {series: 'up{job="condor-triage", instance="gone"}', values: 1 0x9}
      - {series: 'up{job="condor-triage", instance="back"}', values: 1 0 0 1x7}
      - {series: 'up{job="other", instance="other"}', values: 0x10}
    promql_expr_test:
      - eval_time: 8m
        expr: count by (instance) (ALERTS{alertname="CondorTriageDown", alertstate="firing"})
        exp_samples: [{labels: '{instance="gone"}', value: 1}]
  - name: one correlator of two is enough
    interval: 1m
    input_series:
      - {series: 'condor_triage_ready{stage="correlator", instance="a"}', values: 0x20}
      - {series: 'condor_triage_ready{stage="correlator", instance="b"}', values: 1x10 0x9}
    promql_expr_test:
      - eval_time: 9m
        expr: count by (instance) (ALERTS{alertname="CondorTriageNotDiagnosing", alertstate="firing"})
        exp_samples: []
      - eval_time: 9m
        expr: count by (instance) (ALERTS{alertname="CondorTriageNotReady", alertstate="firing"})
        exp_samples: [{labels: '{instance="a"}', value: 1}]
      - eval_time: 15m
        expr: count by (instance) (ALERTS{alertname="CondorTriageNotDiagnosing", alertstate="firing"})
        exp_samples: [{labels: '{}', value: 1}]
  - name: a stuck stage
    interval: 1m
    input_series:
      - {series: 'condor_triage_seconds_since_beat{instance="stuck"}', values: 0+60x10}
      - {series: 'condor_triage_seconds_since_beat{instance="slow"}', values: 60x10}
    promql_expr_test:
      - eval_time: 10m
        expr: count by (instance) (ALERTS{alertname="CondorTriageNotReady", alertstate="firing"})
        exp_samples: [{labels: '{instance="stuck"}', value: 1}]
  - name: a standby notifier alone sends nothing
    interval: 1m
    input_series:
      - {series: 'condor_triage_in_charge{instance="a"}', values: 0x20}
      - {series: 'condor_triage_in_charge{instance="b"}', values: 1x10 stale}
    promql_expr_test:
      - eval_time: 9m
        expr: count by (instance) (ALERTS{alertname="CondorTriageNotNotifying", alertstate="firing"})
        exp_samples: []
      - eval_time: 15m
        expr: count by (instance) (ALERTS{alertname="CondorTriageNotNotifying", alertstate="firing"})
        exp_samples: [{labels: '{}', value: 1}]
  - name: restarts and crashes
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="condor-triage", instance="looping"}', values: 1+60x10}
      - {series: 'process_start_time_seconds{job="condor-triage", instance="upgraded"}', values: 1x5 300x4}
      - {series: 'condor_triage_crashes_total{instance="crashing"}', values: 1+1x10}
    promql_expr_test:
      - eval_time: 10m
        expr: count by (instance) (ALERTS{alertname="CondorTriageRestarting", alertstate="firing"})
        exp_samples: [{labels: '{instance="looping"}', value: 1}, {labels: '{instance="crashing"}', value: 1}]
  - name: lag that lasts
    interval: 1m
    input_series:
      - {series: 'condor_triage_lag{stage="correlator", instance="behind"}', values: 5000x15}
      - {series: 'condor_triage_lag{stage="correlator", instance="recovered"}', values: 5000x5 10x9}
      - {series: 'condor_triage_lag{stage="archiver", instance="archiver"}', values: 5000x15}
      - {series: 'condor_triage_spool_bytes{instance="cut-off"}', values: 60000000x15}
      - {series: 'condor_triage_unread_bytes{instance="reading"}', values: 4096x15}
    promql_expr_test:
      - eval_time: 12m
        expr: count by (instance) (ALERTS{alertname="CondorTriageLagging", alertstate="firing"})
        exp_samples: [{labels: '{instance="behind"}', value: 1}]
      - eval_time: 12m
        expr: count by (instance) (ALERTS{alertname="CondorTriageShipperBehind", alertstate="firing"})
        exp_samples: [{labels: '{instance="cut-off"}', value: 1}]
  - name: a retry that succeeds is no failure
    interval: 1m
    input_series:
      - {series: 'condor_triage_messages_waiting{instance="a", destination="slack"}', values: 2x10}
      - {series: 'condor_triage_attempts_failed_total{instance="a", destination="slack"}', values: 1+1x10}
      - {series: 'condor_triage_messages_waiting{instance="b", destination="email"}', values: 1 1 0x8}
      - {series: 'condor_triage_attempts_failed_total{instance="b", destination="email"}', values: 1 2x9}
    promql_expr_test:
      - eval_time: 8m
        expr: count by (instance) (ALERTS{alertname="CondorTriageDeliveryFailing", alertstate="firing"})
        exp_samples: [{labels: '{instance="a"}', value: 1}]
  - name: a pool that is down is an incident, not a fault of the monitor
    interval: 1m
    input_series:
      - {series: 'condor_triage_polls_total{instance="denied", outcome="not_made"}', values: 0+1x20}
      - {series: 'condor_triage_polls_total{instance="down", outcome="failed"}', values: 0+1x20}
    promql_expr_test:
      - eval_time: 20m
        expr: count by (instance) (ALERTS{alertname="CondorTriageCannotPoll", alertstate="firing"})
        exp_samples: [{labels: '{instance="denied"}', value: 1}]
  - name: the first loss counts, and the alert ends
    interval: 1m
    input_series:
      - {series: 'condor_triage_gaps_total{instance="first"}', values: _x20 1x40}
      - {series: 'condor_triage_dropped_total{instance="more"}', values: 5x20 9x39}
      - {series: 'condor_triage_gaps_total{instance="more"}', values: 1x60}
      - {series: 'condor_triage_events_over_cap_total{instance="none"}', values: _x20 0x40}
    promql_expr_test:
      - eval_time: 25m
        expr: count by (instance) (ALERTS{alertname="CondorTriageLosingData", alertstate="firing"})
        exp_samples: [{labels: '{instance="first"}', value: 1}, {labels: '{instance="more"}', value: 1}]
      - eval_time: 45m
        expr: count by (instance) (ALERTS{alertname="CondorTriageLosingData", alertstate="firing"})
        exp_samples: []
