# For `promtool test rules`: each alert fires for what is named "bad" or "slow", and for nothing else.
rule_files: [../../deploy/dashboards/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'ringside_steps_total{user="u",job_name="bad"}', values: 0+60x150 9000x30 }
      - { series: 'ringside_processes{user="u",job_name="bad"}', values: 1x180 }
      - { series: 'ringside_steps_total{user="u",job_name="ended"}', values: 0+60x150 9000x30 }
      - { series: 'ringside_processes{user="u",job_name="ended"}', values: 1x150 stale }
      - { series: 'ringside_steps_total{user="u",job_name="good"}', values: 0+60x180 }
      - { series: 'ringside_step_time_seconds_total{user="u",job_name="good"}', values: 0+60x180 }
      - { series: 'ringside_processes{user="u",job_name="good"}', values: 1x180 }
      - { series: 'ringside_steps_total{user="u",job_name="slow"}', values: 0+60x140 8430+30x40 }
      - { series: 'ringside_step_time_seconds_total{user="u",job_name="slow"}', values: 0+60x180 }
      - { series: 'ringside_records_lost_total{job_name="bad"}', values: 0+1x180 }
      - { series: 'ringside_records_lost_total{job_name="good"}', values: 5x180 }
      - { series: 'ringside_processes_refused_total{instance="bad"}', values: 0+1x180 }
      - { series: 'ringside_processes_refused_total{instance="good"}', values: 5x180 }
      - { series: 'ringside_store_failing{instance="bad"}', values: 1x180 }
      - { series: 'ringside_store_failing{instance="good"}', values: 0x180 }
      - { series: 'ringside_forward_lag_seconds{instance="bad"}', values: 0+60x180 }
      - { series: 'ringside_forward_lag_seconds{instance="good"}', values: 9x180 }
      - { series: 'ringside_forward_dropped_total{instance="bad"}', values: 0+1x180 }
      - { series: 'ringside_forward_dropped_total{instance="good"}', values: 5x180 }
      - { series: 'ringside_host_silent{host="bad"}', values: 1x180 }
      - { series: 'ringside_host_silent{host="good"}', values: 0x180 }
    promql_expr_test:
      - expr: count without (alertstate, severity, user) (ALERTS{alertstate="firing"})
        eval_time: 175m
        exp_samples:
          - { value: 1, labels: '{alertname="RingsideJobStalled",job_name="bad"}' }
          - { value: 1, labels: '{alertname="RingsideStepsSlowed",job_name="slow"}' }
          - { value: 1, labels: '{alertname="RingsideRecordsLost",job_name="bad"}' }
          - { value: 1, labels: '{alertname="RingsideProcessesRefused",instance="bad"}' }
          - { value: 1, labels: '{alertname="RingsideStoreFailing",instance="bad"}' }
          - { value: 1, labels: '{alertname="RingsideForwardingLags",instance="bad"}' }
          - { value: 1, labels: '{alertname="RingsideForwardingDrops",instance="bad"}' }
          - { value: 1, labels: '{alertname="RingsideHostSilent",host="bad"}' }
