# Alerts about the monitor itself, for a scrape job named condor-triage. See docs/monitoring.md.
groups:
  - name: condor-triage
    rules:
      - alert: CondorTriageDown
        expr: up{job="condor-triage"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: CondorTriageNotDiagnosing
        expr: absent(condor_triage_ready{stage="correlator"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No correlator is at work, so no fault is being found.

      - alert: CondorTriageNotNotifying
        expr: absent(condor_triage_in_charge == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No notifier is in charge, so nobody hears of incidents.

      - alert: CondorTriageNotReady
        expr: condor_triage_ready == 0 or condor_triage_seconds_since_beat > 180
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} on {{ $labels.instance }} cannot do its work; its log says why."

      - alert: CondorTriageRestarting
        expr: changes(process_start_time_seconds{job="condor-triage"}[30m]) > 3 or increase(condor_triage_crashes_total[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps crashing."

      - alert: CondorTriageLagging
        expr: condor_triage_lag{stage="correlator"} > 2000 or condor_triage_lag{stage="archiver"} > 100000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} on {{ $labels.instance }} is {{ $value }} records behind."

      - alert: CondorTriageShipperBehind
        expr: condor_triage_spool_bytes > 50e6 or condor_triage_unread_bytes > 50e6
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The shipper on {{ $labels.instance }} has {{ $value | humanize }}B waiting."

      - alert: CondorTriageDeliveryFailing
        expr: condor_triage_messages_waiting > 0 and rate(condor_triage_attempts_failed_total[15m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Messages to {{ $labels.destination }} are not getting through."

      - alert: CondorTriageCannotPoll
        expr: rate(condor_triage_polls_total{outcome="not_made"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The collector may not or cannot ask pool {{ $labels.pool }}; its log says why."

      # One series for all that is given up. A counter appears with its first event, which increase() would miss.
      - record: condor_triage:lost:total
        expr: >
          sum by (job, instance, stage) (label_replace(
            {__name__=~"condor_triage_((dropped|gaps|dead_letters|events_over_cap|lines_lost|records_skipped|messages_refused|backlogs_dropped|unreadable_records)_total|bus_dropped)"},
            "metric", "$1", "__name__", "(.*)"))

      - alert: CondorTriageLosingData
        expr: >
          increase(condor_triage:lost:total[15m]) > 0
          or (condor_triage:lost:total > 0 unless condor_triage:lost:total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} on {{ $labels.instance }} has left something out; its log says what."
