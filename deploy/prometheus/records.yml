groups:
  - name: cdrisk-recent
    rules:
      - record: stage:cdrisk_workers_ready:count
        expr: count by (stage) (cdrisk_inputs_total{outcome="used"} and on (job, instance) cdrisk_worker_ready == 1)

      # increase() misses what was counted before a series was first scraped, such as a new worker's backlog.
      # In these, one event matters, so a series that is younger than the window counts in full,
      # even once it has ended.
      - record: reason:cdrisk_dead_letters:increase1h
        expr: |
          sum by (reason) (
            (max_over_time(cdrisk_refusals_total{stage!="http"}[1h])
              unless last_over_time(cdrisk_refusals_total[1d] offset 1h))
            or increase(cdrisk_refusals_total{stage!="http"}[1h])
          )
      - record: model:cdrisk_model_errors:increase1h
        expr: |
          sum by (model) (
            (max_over_time(cdrisk_model_errors_total[1h])
              unless last_over_time(cdrisk_model_errors_total[1d] offset 1h))
            or increase(cdrisk_model_errors_total[1h])
          )
      - record: route_code:cdrisk_http_requests:increase15m
        expr: |
          sum by (route, code) (
            (max_over_time(cdrisk_http_requests_total[15m])
              unless last_over_time(cdrisk_http_requests_total[1d] offset 15m))
            or increase(cdrisk_http_requests_total[15m])
          )
      - record: code:cdrisk_mllp_messages:increase1h
        expr: |
          sum by (code) (
            (max_over_time(cdrisk_mllp_messages_total[1h])
              unless last_over_time(cdrisk_mllp_messages_total[1d] offset 1h))
            or increase(cdrisk_mllp_messages_total[1h])
          )
      - record: job:cdrisk_mllp_dropped:increase1h
        expr: |
          sum by (job) (
            (max_over_time(cdrisk_mllp_dropped_total[1h])
              unless last_over_time(cdrisk_mllp_dropped_total[1d] offset 1h))
            or increase(cdrisk_mllp_dropped_total[1h])
          )
      - record: job:cdrisk_delivery_set_aside:increase1h
        expr: |
          sum by (job) (
            (max_over_time(cdrisk_delivery_set_aside_total[1h])
              unless last_over_time(cdrisk_delivery_set_aside_total[1d] offset 1h))
            or increase(cdrisk_delivery_set_aside_total[1h])
          )
      - record: reason:cdrisk_quiet_alerts:increase1d
        expr: |
          sum by (reason) (
            (max_over_time(cdrisk_quiet_alerts_total[1d])
              unless last_over_time(cdrisk_quiet_alerts_total[1d] offset 1d))
            or increase(cdrisk_quiet_alerts_total[1d])
          )

  # A hospital sees few cases a day, so these look far back. They keep the stream apart from HTTP, by `job`,
  # because trials in the console are not the ward's patients.
  - name: cdrisk-trends
    interval: 2m
    rules:
      - record: question:cdrisk_abstained:ratio1d
        expr: |
          sum by (job, question) (increase(cdrisk_risks_total{status="abstained"}[1d]))
          / (sum by (job, question) (increase(cdrisk_risks_total{status!="withdrawn"}[1d])) >= 20)
      - record: question:cdrisk_alerts:increase1d
        expr: sum by (job, question) (increase(cdrisk_alerts_total[1d]))
      - record: model:cdrisk_shadow_agreement:ratio7d
        expr: |
          sum by (model) (increase(cdrisk_shadow_total{outcome="agree"}[7d]))
          / (sum by (model) (increase(cdrisk_shadow_total{outcome!="unpaired"}[7d])) >= 20)

      # A copy at this group's slow pace: 30 days of every scrape of every bin would be too much to read each time.
      - record: instance_bin:cdrisk_drift:total
        expr: cdrisk_drift_total
      - record: bin:cdrisk_drift:increase30d
        expr: sum by (job, model, version, feature, bin) (increase(instance_bin:cdrisk_drift:total[30d]))
      - record: feature:cdrisk_drift:increase30d
        expr: sum without (bin) (bin:cdrisk_drift:increase30d)
      # Chance alone gives an index of about (bins - 1) / values, so there is none below 200 values.
      # Shares have a floor, or one empty bin would make it infinite.
      - record: bin:cdrisk_drift_observed:ratio30d
        expr: |
          clamp_min(
            bin:cdrisk_drift:increase30d / ignoring (bin) group_left () (feature:cdrisk_drift:increase30d >= 200),
            0.001
          )
      - record: bin:cdrisk_drift_expected:ratio
        expr: clamp_min(max by (job, model, version, feature, bin) (cdrisk_drift_expected), 0.001)
      - record: feature:cdrisk_drift:psi30d
        expr: |
          sum without (bin) (
            (bin:cdrisk_drift_observed:ratio30d - bin:cdrisk_drift_expected:ratio)
            * ln(bin:cdrisk_drift_observed:ratio30d / bin:cdrisk_drift_expected:ratio)
          )
