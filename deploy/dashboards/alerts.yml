# Alert rules for Prometheus and vmalert.
groups:
  - name: ringside-jobs
    rules:
      - alert: RingsideJobStalled
        expr: >-
          sum by (user, job_name) (increase(ringside_steps_total[10m])) == 0
          and sum by (user, job_name) (increase(ringside_steps_total[6h])) > 0
          and sum by (user, job_name) (min_over_time(ringside_processes[10m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job_name }} of {{ $labels.user }} is running but takes no steps"
          description: "`ringside ranks` and `ringside processes` show where it waits."
      - alert: RingsideStepsSlowed
        expr: >-
          sum by (user, job_name) (rate(ringside_step_time_seconds_total[15m]))
          / sum by (user, job_name) (rate(ringside_steps_total[15m]))
          > 1.25 * sum by (user, job_name) (rate(ringside_step_time_seconds_total[1h] offset 1h))
          / sum by (user, job_name) (rate(ringside_steps_total[1h] offset 1h))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Steps of {{ $labels.job_name }} take a quarter longer than an hour ago"
          description: "`ringside ranks` looks for a straggler, and `ringside diff` for a change."
  - name: ringside-health
    rules:
      - alert: RingsideRecordsLost
        expr: increase(ringside_records_lost_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Records of {{ $labels.job_name }} are being dropped or refused"
          description: "`ringside doctor` names the fix."
      - alert: RingsideProcessesRefused
        expr: increase(ringside_processes_refused_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} turns processes away"
          description: "`ringside status` says why."
      - alert: RingsideStoreFailing
        expr: ringside_store_failing == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The store of {{ $labels.instance }} is damaged or takes no writes"
          description: "`ringside status` says why."
      - alert: RingsideForwardingLags
        expr: ringside_forward_lag_seconds > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is more than ten minutes behind with its collector"
          description: "Nothing is lost yet. `ringside status` shows the last error."
      - alert: RingsideForwardingDrops
        expr: increase(ringside_forward_dropped_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "The outbox of {{ $labels.instance }} is full, and the collector misses data"
          description: "Restore the collector, or raise store.max_mib."
      - alert: RingsideHostSilent
        expr: ringside_host_silent == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has stopped reporting to {{ $labels.instance }}"
          description: "What it has done since is unknown, not zero."
