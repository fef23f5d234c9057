# As minutes.yml, for the rules that look back over days.
rule_files: [../../deploy/prometheus/records.yml, ../../deploy/prometheus/alerts.yml]
evaluation_interval: 1h
group_eval_order: [cdrisk-recent, cdrisk-trends, cdrisk-stream, cdrisk-server, cdrisk-gateway, cdrisk-delivery, cdrisk-models]

tests:
  - name: abstentions that rise or are nearly all alert, and those that are usual or few do not
    interval: 1h
    input_series:
      - { series: 'cdrisk_risks_total{question="rising", status="scored"}', values: 0+8x96 770+2x23 }
      - { series: 'cdrisk_risks_total{question="rising", status="abstained"}', values: 0+2x96 200+8x23 }
      - { series: 'cdrisk_risks_total{question="usual", status="scored"}', values: 0+4x120 }
      - { series: 'cdrisk_risks_total{question="usual", status="abstained"}', values: 0+6x120 }
      - { series: 'cdrisk_risks_total{question="always", status="abstained"}', values: 0+2x120 }
      - { series: 'cdrisk_risks_total{question="always", status="withdrawn"}', values: 0+2x120 }
      - { series: 'cdrisk_risks_total{question="few", status="abstained"}', values: 0+0.5x120 }
    promql_expr_test:
      - expr: count by (question) (ALERTS{alertstate="firing", alertname="CdriskAbstainingMore"})
        eval_time: 120h
        exp_samples:
          - { labels: '{question="rising"}', value: 1 }
          - { labels: '{question="always"}', value: 1 }

  - name: a surge needs a week to compare with, and ten alerts
    interval: 1h
    input_series:
      - { series: 'cdrisk_alerts_total{question="surging"}', values: 0+0.25x192 49+1x23 }
      - { series: 'cdrisk_alerts_total{question="steady"}', values: 0+1x216 }
      - { series: 'cdrisk_alerts_total{question="rare"}', values: 0x200 4x15 }
      - { series: 'cdrisk_alerts_total{question="new"}', values: _x188 0+1x28 }
    promql_expr_test:
      - expr: count by (question) (ALERTS{alertstate="firing", alertname="CdriskAlertSurge"})
        eval_time: 216h
        exp_samples: [{ labels: '{question="surging"}', value: 1 }]

  - name: agreement counts only paired answers, and needs twenty
    interval: 1h
    input_series:
      - { series: 'cdrisk_shadow_total{model="unlike", outcome="agree"}', values: 0+7x10 }
      - { series: 'cdrisk_shadow_total{model="unlike", outcome="disagree"}', values: 0+3x10 }
      - { series: 'cdrisk_shadow_total{model="like", outcome="agree"}', values: 0+9x10 }
      - { series: 'cdrisk_shadow_total{model="like", outcome="disagree"}', values: 0+1x10 }
      - { series: 'cdrisk_shadow_total{model="like", outcome="unpaired"}', values: 0+9x10 }
      - { series: 'cdrisk_shadow_total{model="few", outcome="agree"}', values: 0x10 }
      - { series: 'cdrisk_shadow_total{model="few", outcome="disagree"}', values: 0+1x10 }
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertstate="firing", alertname="CdriskShadowDisagrees"})
        eval_time: 10h
        exp_samples: [{ labels: '{model="unlike"}', value: 1 }]

  - name: the index adds up workers, survives an empty bin, and waits for 200 values
    interval: 1h
    input_series:
      - { series: 'cdrisk_drift_total{instance="a", model="shifted", bin="0"}', values: 0+40x12 }
      - { series: 'cdrisk_drift_total{instance="b", model="shifted", bin="0"}', values: 0+40x12 }
      - { series: 'cdrisk_drift_total{instance="a", model="shifted", bin="1"}', values: 0+20x12 }
      - { series: 'cdrisk_drift_expected{instance="a", model="shifted", bin="0"}', values: &half 0.5x12 }
      - { series: 'cdrisk_drift_expected{instance="a", model="shifted", bin="1"}', values: *half }
      - { series: 'cdrisk_drift_expected{instance="b", model="shifted", bin="0"}', values: *half }
      - { series: 'cdrisk_drift_expected{instance="b", model="shifted", bin="1"}', values: *half }
      - { series: 'cdrisk_drift_total{model="same", bin="0"}', values: 0+100x12 }
      - { series: 'cdrisk_drift_total{model="same", bin="1"}', values: 0x12 }
      - { series: 'cdrisk_drift_expected{model="same", bin="0"}', values: 1x12 }
      - { series: 'cdrisk_drift_expected{model="same", bin="1"}', values: 0x12 }
      - { series: 'cdrisk_drift_total{model="few", bin="0"}', values: 0+10x12 }
      - { series: 'cdrisk_drift_total{model="few", bin="1"}', values: 0x12 }
      - { series: 'cdrisk_drift_expected{model="few", bin="0"}', values: *half }
      - { series: 'cdrisk_drift_expected{model="few", bin="1"}', values: *half }
    promql_expr_test:
      - expr: round(1000 * feature:cdrisk_drift:psi30d)
        eval_time: 12h
        exp_samples:
          - { labels: '{model="shifted"}', value: 416 } # 0.3 ln(0.8 / 0.5) - 0.3 ln(0.2 / 0.5)
          - { labels: '{model="same"}', value: 0 }
      - expr: count by (model) (ALERTS{alertstate="firing", alertname="CdriskDrift"})
        eval_time: 12h
        exp_samples: [{ labels: '{model="shifted"}', value: 1 }]

  - name: a page that silent mode held back is told of for a day, and one that the policy held back is not
    interval: 1h
    input_series:
      - { series: 'cdrisk_quiet_alerts_total{reason="silent"}', values: 0x29 1x30 }
      - { series: 'cdrisk_quiet_alerts_total{reason="dialysis"}', values: 0+1x60 }
    promql_expr_test:
      - { expr: &silenced 'count(ALERTS{alertstate="firing", alertname="CdriskPagesSilenced"})', eval_time: 29h }
      - { expr: *silenced, eval_time: 50h, exp_samples: [{ labels: "{}", value: 1 }] }
      - { expr: *silenced, eval_time: 56h }

  - name: a gateway and a deliverer that are gone are missed for a week
    interval: 1h
    input_series:
      - { series: 'up{job="cdrisk-gateway"}', values: 1 stale }
      - { series: 'up{job="cdrisk-deliverer"}', values: 1 stale }
    promql_expr_test:
      - expr: &gone count(ALERTS{alertstate="firing", alertname=~"CdriskNo(Gateway|Deliverer)"})
        eval_time: 167h
        exp_samples: [{ labels: "{}", value: 2 }]
      - { expr: *gone, eval_time: 169h }
