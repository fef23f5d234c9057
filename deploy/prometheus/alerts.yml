# critical: patients are going without answers or pages now. warning: look today.
# info: for whoever owns the models and the paging policy.
groups:
  - name: cdrisk-stream
    rules:
      - alert: CdriskNoWorkerReady
        expr: |
          absent(stage:cdrisk_workers_ready:count{stage="intake"})
          or absent(stage:cdrisk_workers_ready:count{stage="score"})
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No ready worker runs the {{ $labels.stage }} stage, so no new risks are given.
          description: |
            Tell the wards that a missing alert means nothing for now. Results wait in Kafka.
            Read a worker's last log lines. "waiting for Kafka" points to the broker or the network.
            A worker that exits says why and what to run: see docs/operations.md before you move any offset.

      - alert: CdriskWorkerNotReady
        expr: cdrisk_worker_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Worker {{ $labels.instance }} runs, but is not ready.
          description: |
            It cannot reach Kafka, cannot join its group, or is still replaying charts. Its log says which.
            A restart is safe, but begins the replay again.

      - alert: CdriskProcessDown
        expr: up{job=~"cdrisk-(worker|server|gateway|deliverer.*)"} == 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} cannot be scraped."
          description: |
            If it has exited, read its last log line, and check whether it was killed for memory.
            If it runs, Prometheus's Targets page has the error. A server needs Prometheus's key among its API keys,
            and the others need metrics_host set beyond loopback.

      - alert: CdriskLagHigh
        expr: sum by (topic) (max by (topic, partition) (cdrisk_lag)) > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The workers are {{ $value | humanize }} offsets behind on {{ $labels.topic }}.
          description: |
            If the lag is falling, as after an outage or a bulk load, wait.
            If not, add workers, up to the number of partitions, and check their CPU and the broker's disk.

      - alert: CdriskWorkerStalled
        expr: cdrisk_lag > 0 and on (job, instance) (time() - cdrisk_last_event_timestamp_seconds > 300)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Records wait in {{ $labels.topic }}, partition {{ $labels.partition }}, and none is being read.
          description: |
            Workers read only up to the oldest open transaction. Look for one that a lab's producer left open,
            with Kafka's `kafka-transactions.sh find-hanging`. If there is none, restart {{ $labels.instance }}.

      - alert: CdriskRisksLate
        expr: histogram_quantile(0.95, sum by (le) (rate(cdrisk_end_to_end_seconds_bucket[15m]))) > 60
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over one risk in 20 comes more than a minute after its lab result.
          description: |
            Look at lag and session restarts on the dashboard.
            If both are low, the lab's producer stamps its records late, or its clock is behind.

      - alert: CdriskFeedSilent
        expr: time() - max(cdrisk_last_event_timestamp_seconds) > 2 * 3600
        labels: { severity: critical }
        annotations:
          summary: No record has been read for {{ $value | humanizeDuration }}.
          description: |
            Ask whoever runs the lab interface whether it is sending, and to the topics in the setting input_topics.
            If it sends to the gateway, look for refused connections on the dashboard, as when a certificate expires.
            Until records come, a missing alert means nothing. If such a pause is normal, lengthen this rule.

      - alert: CdriskDeadLetters
        expr: reason:cdrisk_dead_letters:increase1h > 0
        labels: { severity: warning }
        annotations:
          summary: About {{ $value | printf "%.0f" }} records were refused as {{ $labels.reason }} in the last hour.
          description: |
            Run `cdrisk dead-letters list --reason {{ $labels.reason }}`: each letter names its cause.
            Fix the feed, or the site's codes, units or time zone, and run `cdrisk dead-letters resend`.
            This alert ends an hour after the last letter, whether or not they were sent again.

      - alert: CdriskUnmappedCodes
        expr: sum(increase(cdrisk_unmapped_results_total{stage="intake"}[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: Results that may be of C. difficile, a WBC or a creatinine came under codes that are not mapped.
          description: |
            Their patients get no reassurance, and a positive test among them raises no alert.
            Run `cdrisk codes --passed-over`: those that raise doubt come first. Map or ignore each in the
            settings, restart the workers, and run `cdrisk dead-letters resend`.

      - alert: CdriskSessionsRestarting
        expr: increase(cdrisk_session_restarts_total[30m]) > 5
        labels: { severity: warning }
        annotations:
          summary: Worker {{ $labels.instance }} keeps dropping its Kafka clients and replaying.
          description: |
            Nothing is lost or doubled, but risks come late. Its "starting afresh" log lines name the error.
            Check the broker and the network. If the worker is short of CPU, give it more, or raise
            kafka_timeout_seconds.

  - name: cdrisk-server
    rules:
      - alert: CdriskNoServer
        expr: absent(up{job="cdrisk-server"} == 1)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No server answers, so the console and the HTTP routes are down.
          description: |
            The stream does not depend on it. Read the server's last log line: it does not start without
            authentication, or with an active model that is damaged, which `cdrisk models verify` finds.

      - alert: CdriskBoardStale
        expr: cdrisk_board_live == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The board of {{ $labels.instance }} is not following the risks topic.
          description: |
            It lacks the newest risks. The server's "the board is waiting for Kafka" log lines say why.
            Check its Kafka settings, and that it may read the risks topic.

      - alert: CdriskHttpErrors
        expr: sum by (route) (route_code:cdrisk_http_requests:increase15m{code=~"5.."}) > 0
        labels: { severity: warning }
        annotations:
          summary: The server failed on requests to {{ $labels.route }}.
          description: |
            Those callers got no answer. The server's "request failed" log lines name the error and its place.
            For an OSError, check that the audit volume has room and is writable. Report others as faults in cdrisk.

      - alert: CdriskHttpTurnedAway
        expr: sum by (code) (route_code:cdrisk_http_requests:increase15m{code=~"401|403|413|429"}) > 20
        labels: { severity: warning }
        annotations:
          summary: About {{ $value | printf "%.0f" }} requests got {{ $labels.code }} in 15 minutes.
          description: |
            401 or 403: a caller has an old key or the wrong host name, or somebody is trying to get in.
            413: the caller must send less at a time. 429: add servers, or raise max_concurrent_requests.

  # A site may run no gateway and no deliverer, so each is missed only if it was a target in the last week.
  - name: cdrisk-gateway
    rules:
      - alert: CdriskNoGateway
        expr: count by (job) (last_over_time(up{job="cdrisk-gateway"}[7d])) unless on (job) up == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No gateway runs, so nothing that is sent over MLLP arrives.
          description: |
            Tell the wards that a missing alert means nothing for now, and check that the senders keep their queues.
            Read the gateway's last log line: it does not start without mllp_ca_file or mllp_allowed_senders,
            or without its topic. If you removed it on purpose, silence this alert for a week.

      - alert: CdriskGatewayNotReady
        expr: cdrisk_mllp_ready == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Gateway {{ $labels.instance }} cannot reach Kafka, so its senders get AR or CE.
          description: |
            Its "waiting for Kafka" log lines say why. It recovers by itself, and a restart loses the messages of
            senders that ask for no ACK. Afterwards, check that each sender has sent its queue again.

      - alert: CdriskFramesDropped
        expr: job:cdrisk_mllp_dropped:increase1h > 0
        labels: { severity: warning }
        annotations:
          summary: About {{ $value | printf "%.0f" }} frames were neither stored nor answered in the last hour.
          description: |
            The gateway's "dropped a frame without an answer" log lines give the sender, the time and the cause.
            A sender that waits for ACKs sends the message again by itself. Ask any other to do so, and to use ACKs.

      - alert: CdriskMessagesRejected
        expr: code:cdrisk_mllp_messages:increase1h{code=~"AE|CR"} > 0
        labels: { severity: warning }
        annotations:
          summary: About {{ $value | printf "%.0f" }} messages got {{ $labels.code }} from the gateway in the last hour.
          description: |
            They were not stored and are no dead letters, so only their sender has them, in its error queue.
            The gateway's "rejected a message" log lines give the sender and the cause. Have them fixed and sent again.

  # The deliverers of a second receiver have a job of their own, such as cdrisk-deliverer-pager.
  - name: cdrisk-delivery
    rules:
      - alert: CdriskNoDeliverer
        expr: count by (job) (last_over_time(up{job=~"cdrisk-deliverer.*"}[7d])) unless on (job) up == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No {{ $labels.job }} runs, so its receiver gets no pages.
          description: |
            Tell the wards to watch the board. The messages wait in Kafka. A deliverer that exits says why and what
            to run, such as `cdrisk deliver moved` or `cdrisk deliver resume`: see docs/delivery.md first.
            If you removed it on purpose, silence this alert for a week.

      - alert: CdriskDelivererNotReady
        expr: cdrisk_delivery_ready == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Deliverer {{ $labels.instance }} runs, but cannot deliver.
          description: |
            Tell the wards to watch the board. In its log, "will try again" points to the receiver, its certificate
            or the webhook's secret, and "waiting for Kafka" to the broker. It catches up by itself afterwards.

      - alert: CdriskDeliveryLate
        expr: max by (job) (cdrisk_delivery_oldest_seconds) > 60
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A message of {{ $labels.job }} has waited {{ $value | humanizeDuration }} for its receiver.
          description: |
            It may be a page, so tell the wards to watch the board. The "will try again" log lines give the answer:
            for AR or CE, ask whoever runs the receiver why. With no such line the receiver is slow: add deliverers.

      - alert: CdriskMessagesSetAside
        expr: job:cdrisk_delivery_set_aside:increase1h > 0
        labels: { severity: critical }
        annotations:
          summary: About {{ $value | printf "%.0f" }} messages of {{ $labels.job }} were set aside in the last hour.
          description: |
            Run `cdrisk deliver list --details` with the deliverer's settings, and phone the ward about each page.
            Fix what the receiver objects to, and run `cdrisk deliver resend`, or else `cdrisk deliver dismiss`.
            This alert ends an hour after the last one, whether or not they were sent again.

      - alert: CdriskPagesSilenced
        expr: reason:cdrisk_quiet_alerts:increase1d{reason="silent"} > 0
        labels: { severity: info }
        annotations:
          summary: Silent mode held back about {{ $value | printf "%.0f" }} pages in the last day.
          description: |
            In a pilot that is meant, and `cdrisk tail --alerts` shows who would have been paged.
            If the wards expect pages, take silent out of the settings and restart every worker and server.

  - name: cdrisk-models
    rules:
      - alert: CdriskModelErrors
        expr: model:cdrisk_model_errors:increase1h > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.model }} failed on some inputs in the last hour."
          description: |
            Those patients got the next model's answer, or an abstention. If it was promoted lately, run
            `cdrisk models rollback {{ $labels.model }}`. If it is the shadow, do not promote it.

      - alert: CdriskPromotionRefused
        expr: max by (model) (cdrisk_model_refused) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The active version of {{ $labels.model }} cannot be loaded.
          description: |
            Its last sound version, if any, still serves, but not in a process that restarts now.
            The "model refused" log line says why. Restore the files, or run `cdrisk models rollback`.

      - alert: CdriskVersionsDisagree
        expr: |
          count by (model) (
            count by (model, version) (cdrisk_model_active)
            < scalar(count(count by (job, instance) (cdrisk_model_active)))
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Not every process serves the same version of {{ $labels.model }}.
          description: |
            A patient's answer now depends on who gives it. The dashboard's model table shows who serves what.
            Check that all workers and servers mount one registry, and that none has refused a promotion.

      - alert: CdriskAbstainingMore
        expr: |
          question:cdrisk_abstained:ratio1d > 0.9
          or question:cdrisk_abstained:ratio1d > avg_over_time(question:cdrisk_abstained:ratio1d[7d] offset 1d) + 0.25
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of a day's answers to {{ $labels.question }} are abstentions."
          description: |
            Each abstention says what it lacks: read some with `cdrisk tail`, or on the board.
            A lab that changes a code gives no dead letter, only a rise in results passed over: map the new code
            in the setting codes. If your site never has this question's inputs, roll its models back.

      - alert: CdriskAlertSurge
        # The last line waits for a week of history.
        expr: |
          question:cdrisk_alerts:increase1d >= 10
          and question:cdrisk_alerts:increase1d > 3 * avg_over_time(question:cdrisk_alerts:increase1d[7d] offset 1d)
          and last_over_time(question:cdrisk_alerts:increase1d[1d] offset 7d)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.question }} alerted over three times as often as on a day of the week before."
          description: |
            Tell infection control, as it may be an outbreak. Then rule out a new model, a bulk load, and a lab
            that changed its units: the basis of each risk shows the values that were read.

      - alert: CdriskShadowDisagrees
        expr: model:cdrisk_shadow_agreement:ratio7d < 0.8
        for: 1h
        labels: { severity: info }
        annotations:
          summary: The shadow {{ $labels.model }} gives the live label only {{ $value | humanizePercentage }} of the time.
          description: |
            No patient is affected, and agreement does not say which model is right.
            Before you promote it, compare both on your own outcomes with `cdrisk evaluate`.

      - alert: CdriskDrift
        expr: count by (job, model, version) (feature:cdrisk_drift:psi30d > 0.25)
        for: 6h
        labels: { severity: info }
        annotations:
          summary: "{{ $value }} of the inputs and score of {{ $labels.model }} have left its training cohort's spread."
          description: |
            The dashboard's drift panel names them. For one input, ask the lab about a new assay, unit or pipeline.
            For many, your patients differ from the cohort and the model card's figures may not hold:
            validate with `cdrisk evaluate`, then recalibrate, retrain or roll back.
