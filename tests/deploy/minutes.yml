# For `promtool test rules`. Each case lists every series of its alerts that fires, so a healthy neighbour must not.
rule_files: [../../deploy/prometheus/records.yml, ../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
group_eval_order: [cdrisk-recent, cdrisk-trends, cdrisk-stream, cdrisk-server, cdrisk-gateway, cdrisk-delivery, cdrisk-models]

tests:
  - name: the only scoring worker stops being ready, while one that only takes in goes on
    interval: 1m
    input_series:
      - { series: 'cdrisk_worker_ready{job="cdrisk-worker", instance="a"}', values: 1x4 0x10 }
      - { series: 'cdrisk_worker_ready{job="cdrisk-worker", instance="b"}', values: 1x15 }
      - { series: 'cdrisk_inputs_total{job="cdrisk-worker", instance="a", stage="score", outcome="used"}', values: 0x15 }
      - { series: 'cdrisk_inputs_total{job="cdrisk-worker", instance="b", stage="intake", outcome="used"}', values: 0x15 }
    promql_expr_test:
      - { expr: &ready 'count by (alertname, stage, instance) (ALERTS{alertstate="firing", alertname=~".*Ready"})', eval_time: 7m }
      - expr: *ready
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="CdriskNoWorkerReady", stage="score"}', value: 1 }
          - { labels: '{alertname="CdriskWorkerNotReady", instance="a"}', value: 1 }

  - name: nothing is scraped at all
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="CdriskNoWorkerReady"}', value: 2 }
          - { labels: '{alertname="CdriskNoServer"}', value: 1 }

  - name: one of two servers is down, and the other's board is stale
    interval: 1m
    input_series:
      - { series: 'up{job="cdrisk-server", instance="a"}', values: 0x10 }
      - { series: 'up{job="cdrisk-server", instance="b"}', values: 1x10 }
      - { series: 'up{job="other", instance="c"}', values: 0x10 }
      - { series: 'cdrisk_board_live{job="cdrisk-server", instance="b"}', values: 1 1 0x8 }
    promql_expr_test:
      - expr: &others count by (alertname, instance) (ALERTS{alertstate="firing", alertname!="CdriskNoWorkerReady"})
        eval_time: 5m
        exp_samples: [{ labels: '{alertname="CdriskProcessDown", instance="a"}', value: 1 }]
      - expr: *others
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="CdriskProcessDown", instance="a"}', value: 1 }
          - { labels: '{alertname="CdriskBoardStale", instance="b"}', value: 1 }

  - name: lag adds up over partitions, and one that is changing hands counts once
    interval: 1m
    input_series:
      - { series: 'cdrisk_lag{instance="a", topic="labs", partition="0"}', values: 600x15 }
      - { series: 'cdrisk_lag{instance="b", topic="labs", partition="1"}', values: 600x15 }
      - { series: 'cdrisk_lag{instance="a", topic="observations", partition="0"}', values: 600x15 }
      - { series: 'cdrisk_lag{instance="b", topic="observations", partition="0"}', values: 600x15 }
    promql_expr_test:
      - expr: count by (topic) (ALERTS{alertstate="firing", alertname="CdriskLagHigh"})
        eval_time: 11m
        exp_samples: [{ labels: '{topic="labs"}', value: 1 }]

  - name: a worker with records waiting reads none, while another is busy and a third is idle
    interval: 1m
    input_series:
      - { series: 'cdrisk_lag{instance="stalled"}', values: 3x15 }
      - { series: 'cdrisk_lag{instance="busy"}', values: 3x15 }
      - { series: 'cdrisk_lag{instance="idle"}', values: 0x15 }
      - { series: 'cdrisk_last_event_timestamp_seconds{instance="stalled"}', values: 0x15 }
      - { series: 'cdrisk_last_event_timestamp_seconds{instance="busy"}', values: 0+60x15 }
      - { series: 'cdrisk_last_event_timestamp_seconds{instance="idle"}', values: 0x15 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing", alertname="CdriskWorkerStalled"})
        eval_time: 12m
        exp_samples: [{ labels: '{instance="stalled"}', value: 1 }]

  - name: one late risk passes, and lasting lateness does not
    interval: 1m
    input_series:
      - { series: 'cdrisk_end_to_end_seconds_bucket{le="60.0"}', values: 0x60 }
      - { series: 'cdrisk_end_to_end_seconds_bucket{le="600.0"}', values: 0 1x29 2+1x29 }
      - { series: 'cdrisk_end_to_end_seconds_bucket{le="+Inf"}', values: 0 1x29 2+1x29 }
    promql_expr_test:
      - { expr: &late 'count(max_over_time(ALERTS{alertstate="firing", alertname="CdriskRisksLate"}[1h]))', eval_time: 30m }
      - { expr: *late, eval_time: 50m, exp_samples: [{ labels: "{}", value: 1 }] }

  - name: the feed is silent only when no worker has read anything for two hours
    interval: 1m
    input_series:
      - { series: 'cdrisk_last_event_timestamp_seconds{instance="a"}', values: 0x140 }
      - { series: 'cdrisk_last_event_timestamp_seconds{instance="b"}', values: 0+60x10 600x130 }
    promql_expr_test:
      - { expr: &silent 'count(ALERTS{alertstate="firing", alertname="CdriskFeedSilent"})', eval_time: 125m }
      - { expr: *silent, eval_time: 135m, exp_samples: [{ labels: "{}", value: 1 }] }

  - name: one dead letter or model error alerts for an hour, even if it came before the first scrape
    interval: 1m
    input_series:
      - { series: 'cdrisk_refusals_total{stage="intake", reason="bad_time"}', values: 0x64 1x80 }
      - { series: 'cdrisk_refusals_total{stage="intake", reason="no_patient"}', values: _x65 1 stale }
      - { series: 'cdrisk_refusals_total{stage="intake", reason="empty"}', values: 0x145 }
      - { series: 'cdrisk_refusals_total{stage="http", reason="not_json"}', values: 0+1x145 }
      - { series: 'cdrisk_model_errors_total{model="old"}', values: 0x64 1x80 }
      - { series: 'cdrisk_model_errors_total{model="new"}', values: _x65 1x80 }
      - { series: 'cdrisk_model_errors_total{model="sound"}', values: 0x145 }
    promql_expr_test:
      - expr: &faults count by (alertname, reason, model) (ALERTS{alertstate="firing", alertname=~".*Letters|.*Errors"})
        eval_time: 66m
        exp_samples:
          - { labels: '{alertname="CdriskDeadLetters", reason="bad_time"}', value: 1 }
          - { labels: '{alertname="CdriskDeadLetters", reason="no_patient"}', value: 1 }
          - { labels: '{alertname="CdriskModelErrors", model="old"}', value: 1 }
          - { labels: '{alertname="CdriskModelErrors", model="new"}', value: 1 }
      - { expr: *faults, eval_time: 130m }

  - name: the stream meets an unmapped result, and one over HTTP is its caller's to see
    interval: 1m
    input_series:
      - { series: 'cdrisk_unmapped_results_total{stage="intake"}', values: 0x10 1x70 }
      - { series: 'cdrisk_unmapped_results_total{stage="http"}', values: 0+1x80 }
    promql_expr_test:
      - { expr: &unmapped 'count(ALERTS{alertstate="firing", alertname="CdriskUnmappedCodes"})', eval_time: 9m }
      - { expr: *unmapped, eval_time: 12m, exp_samples: [{ labels: "{}", value: 1 }] }
      - { expr: *unmapped, eval_time: 75m }

  - name: a worker restarts its session again and again, and another once
    interval: 1m
    input_series:
      - { series: 'cdrisk_session_restarts_total{instance="a"}', values: 0+1x10 }
      - { series: 'cdrisk_session_restarts_total{instance="b"}', values: 0 1x9 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing", alertname="CdriskSessionsRestarting"})
        eval_time: 10m
        exp_samples: [{ labels: '{instance="a"}', value: 1 }]

  - name: a route's first 500 alerts, and so do many 401s, but not a few 429s
    interval: 1m
    input_series:
      - { series: 'cdrisk_http_requests_total{route="/v1/score", code="500"}', values: _x5 1x5 }
      - { series: 'cdrisk_http_requests_total{route="/v1/models", code="200"}', values: 0+100x10 }
      - { series: 'cdrisk_http_requests_total{route="other", code="401"}', values: 1+5x10 }
      - { series: 'cdrisk_http_requests_total{route="other", code="429"}', values: 1+1x10 }
    promql_expr_test:
      - expr: count by (alertname, route, code) (ALERTS{alertstate="firing", alertname=~"CdriskHttp.*"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="CdriskHttpErrors", route="/v1/score"}', value: 1 }
          - { labels: '{alertname="CdriskHttpTurnedAway", code="401"}', value: 1 }

  - name: one process refuses a new version, and lacks another model altogether
    interval: 1m
    input_series:
      - { series: 'cdrisk_model_active{instance="a", model="same", version="1"}', values: 1x10 }
      - { series: 'cdrisk_model_active{instance="b", model="same", version="1"}', values: 1x10 }
      - { series: 'cdrisk_model_active{instance="a", model="split", version="1"}', values: 1x10 }
      - { series: 'cdrisk_model_active{instance="b", model="split", version="2"}', values: 1x10 }
      - { series: 'cdrisk_model_active{instance="b", model="lone", version="1"}', values: 1x10 }
      - { series: 'cdrisk_model_refused{instance="a", model="split"}', values: 1x10 }
      - { series: 'cdrisk_model_refused{instance="a", model="same"}', values: 0x10 }
    promql_expr_test:
      - expr: count by (alertname, model) (ALERTS{alertstate="firing", model!=""})
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="CdriskPromotionRefused", model="split"}', value: 1 }
          - { labels: '{alertname="CdriskVersionsDisagree", model="split"}', value: 1 }
          - { labels: '{alertname="CdriskVersionsDisagree", model="lone"}', value: 1 }

  - name: one of two gateways is down, one receiver's deliverer is down, and another's is gone
    interval: 1m
    input_series:
      - { series: 'up{job="cdrisk-gateway", instance="a"}', values: 1 0x10 }
      - { series: 'up{job="cdrisk-gateway", instance="b"}', values: 1x5 stale }
      - { series: 'up{job="cdrisk-deliverer", instance="c"}', values: 1x5 0x5 }
      - { series: 'up{job="cdrisk-deliverer-pager", instance="d"}', values: 1 stale }
    promql_expr_test:
      - expr: &missing count by (alertname, job) (ALERTS{alertstate="firing", job=~".*(gateway|deliverer).*"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="CdriskProcessDown", job="cdrisk-gateway"}', value: 1 }
          - { labels: '{alertname="CdriskNoDeliverer", job="cdrisk-deliverer-pager"}', value: 1 }
      - expr: *missing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="CdriskProcessDown", job="cdrisk-gateway"}', value: 1 }
          - { labels: '{alertname="CdriskProcessDown", job="cdrisk-deliverer"}', value: 1 }
          - { labels: '{alertname="CdriskNoGateway", job="cdrisk-gateway"}', value: 1 }
          - { labels: '{alertname="CdriskNoDeliverer", job="cdrisk-deliverer"}', value: 1 }
          - { labels: '{alertname="CdriskNoDeliverer", job="cdrisk-deliverer-pager"}', value: 1 }

  - name: a gateway and a deliverer stay unready, and their neighbours recover
    interval: 1m
    input_series:
      - { series: 'cdrisk_mllp_ready{instance="a"}', values: 1 0x5 }
      - { series: 'cdrisk_mllp_ready{instance="b"}', values: 1x3 0 0 1 }
      - { series: 'cdrisk_delivery_ready{instance="c"}', values: 1 0x5 }
      - { series: 'cdrisk_delivery_ready{instance="d"}', values: 1x3 0 0 1 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname=~".*NotReady"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="CdriskGatewayNotReady", instance="a"}', value: 1 }
          - { labels: '{alertname="CdriskDelivererNotReady", instance="c"}', value: 1 }

  - name: one frame that is dropped or rejected, or one message set aside, alerts for an hour, and AR or CE does not
    interval: 1m
    input_series:
      - { series: 'cdrisk_mllp_dropped_total{job="gateway"}', values: 0x64 1x80 }
      - { series: 'cdrisk_mllp_messages_total{code="AE"}', values: 0x64 1x80 }
      - { series: 'cdrisk_mllp_messages_total{code="CR"}', values: _x65 1 stale }
      - { series: 'cdrisk_mllp_messages_total{code="AA"}', values: 0+9x145 }
      - { series: 'cdrisk_mllp_messages_total{code="AR"}', values: 0+1x145 }
      - { series: 'cdrisk_mllp_messages_total{code="CE"}', values: 0+1x145 }
      - { series: 'cdrisk_delivery_set_aside_total{job="old"}', values: 0x64 1x80 }
      - { series: 'cdrisk_delivery_set_aside_total{job="new"}', values: _x65 1x80 }
      - { series: 'cdrisk_delivery_set_aside_total{job="sound"}', values: 0x145 }
    promql_expr_test:
      - expr: &lost count by (alertname, job, code) (ALERTS{alertstate="firing", alertname=~"Cdrisk(Frames|Messages).*"})
        eval_time: 66m
        exp_samples:
          - { labels: '{alertname="CdriskFramesDropped", job="gateway"}', value: 1 }
          - { labels: '{alertname="CdriskMessagesRejected", code="AE"}', value: 1 }
          - { labels: '{alertname="CdriskMessagesRejected", code="CR"}', value: 1 }
          - { labels: '{alertname="CdriskMessagesSetAside", job="old"}', value: 1 }
          - { labels: '{alertname="CdriskMessagesSetAside", job="new"}', value: 1 }
      - { expr: *lost, eval_time: 130m }

  - name: a message waits on one of a receiver's two deliverers, while another receiver is busy and a third catches up
    interval: 1m
    input_series:
      - { series: 'cdrisk_delivery_oldest_seconds{job="stuck", instance="a"}', values: 1+60x3 }
      - { series: 'cdrisk_delivery_oldest_seconds{job="stuck", instance="b"}', values: 0x3 }
      - { series: 'cdrisk_delivery_oldest_seconds{job="busy"}', values: 50x3 }
      - { series: 'cdrisk_delivery_oldest_seconds{job="new"}', values: _ _ 600 0 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing", alertname="CdriskDeliveryLate"})
        eval_time: 2m
        exp_samples: [{ labels: '{job="stuck"}', value: 1 }]
