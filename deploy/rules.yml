# Alerts for scalstream. The thresholds suit the default window of seven days.
# After an edit: promtool test rules rules.test.yml
groups:
  - name: scalstream
    rules:
      - alert: ScalstreamDown
        expr: up{job="scalstream"} == 0 or absent(up{job="scalstream"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: scalstream cannot be scraped, so threats may be passing unseen.

      - alert: ScalstreamStuck
        expr: time() - scalstream_snapshot_timestamp_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The daemon answers, but its figures have stopped moving. Restart it.

      - alert: ScalstreamNotWorking
        expr: scalstream_part_working == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.part }} part is not working. `scalstream status` says why.

      - alert: ScalstreamJobFailing
        expr: scalstream_job_failures > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.kind }} job of {{ $labels.watch }} keeps failing. `scalstream status` says why.

      - alert: ScalstreamNotificationsLate
        # By the wait and not by failures, so that it covers a slow receiver as well as a dead one.
        expr: scalstream_notification_wait_seconds > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A notification to {{ $labels.destination }} has waited {{ $value | humanizeDuration }}. `scalstream status` says why.

      - alert: ScalstreamRecallUnderTarget
        # The whole interval is under the target. A paused watch is expected to miss things.
        expr: |
          scalstream_recall_upper_ratio{kind="stream"} < ignoring (kind) scalstream_recall_target_ratio
          unless ignoring (phase) scalstream_watch_phase{phase="paused"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.watch }} catches at most {{ $value | humanizePercentage }} of what is relevant.'

      - alert: ScalstreamPrevalenceSurge
        # Up by half since yesterday, and by more than the two intervals allow. The address of a
        # pod may have changed meanwhile.
        expr: |
          max without (instance, kind) (scalstream_prevalence_ratio{kind="stream"})
            / max without (instance, kind) (scalstream_prevalence_ratio{kind="stream"} offset 1d) > 1.5
          and max without (instance, kind) (scalstream_prevalence_lower_ratio{kind="stream"})
            > max without (instance, kind) (scalstream_prevalence_upper_ratio{kind="stream"} offset 1d)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.watch }} is {{ $value | printf "%.1f" }} times as common as a day ago.'

      - alert: ScalstreamCampaign
        expr: increase(scalstream_events_total{kind="campaign"}[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: A campaign of near-copies has begun to alert on {{ $labels.watch }}.

      - alert: ScalstreamSurge
        # The daemon's own test, which sets the newest fifth of the window against the rest.
        expr: scalstream_surging == 1
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.watch }} has become at least twice as common.'

      - alert: ScalstreamOutOfVerdicts
        # The daemon waits a working day, so with office hours set a weekend does not count.
        expr: scalstream_out_of_verdicts == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.watch }} has run out of verdicts, and its threshold is going stale.'

      - alert: ScalstreamHighPriorityPoor
        # The whole interval says that under one in ten of the alerts that people read is relevant.
        expr: scalstream_high_precision_upper_ratio < 0.1 and scalstream_high_alerts_left >= 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: At most {{ $value | humanizePercentage }} of the high-priority alerts of {{ $labels.watch }} are relevant.

      - alert: ScalstreamEncoderBehind
        expr: scalstream_encoder_behind == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The encoder cannot keep up with the stream. Add cores, or screeners.

      - alert: ScalstreamEstimateStale
        expr: |
          scalstream_estimate_age_seconds{kind="stream"} > 3600
          and ignoring (watch, kind) increase(scalstream_documents_total[1h]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Documents arrive, but {{ $labels.watch }} has had no estimate for over an hour.

      - alert: ScalstreamLabellingStarved
        # Three days, so that a weekend does not count.
        expr: |
          scalstream_labels_pending > 0
          and increase(scalstream_labels_received_total[3d]) == 0
          and ignoring (instance) scalstream_labels_pending offset 3d > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Requests wait for {{ $labels.watch }}, and no label has come for three days.

      - alert: ScalstreamLagging
        # More is waiting than was read in the last quarter of an hour.
        expr: |
          scalstream_lag_records{input="documents"} > 1000
          > ignoring (input) increase(scalstream_documents_total[15m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanize }} documents wait to be read, so alerts are late.'

      - alert: ScalstreamStreamSilent
        expr: increase(scalstream_documents_total[6h]) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No document has been read for hours. Check the producers.

      - alert: ScalstreamDeadLetters
        # Over one document in a hundred, or any label: each is someone's work.
        expr: |
          increase(scalstream_dead_letters_total{input="documents"}[1h])
            > ignoring (input) group_left () 0.01 * increase(scalstream_documents_total[1h])
          or increase(scalstream_dead_letters_total{input="labels"}[1h]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some {{ $labels.input }} are unusable. See `scalstream dead-letters list`.

      - alert: ScalstreamRecordsLost
        expr: increase(scalstream_skipped_records_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Kafka deleted {{ $labels.input }} before they were read. Raise the topic's retention.

  # These fire only for `scalstream screen`.
  - name: scalstream-screeners
    rules:
      - alert: ScalstreamPolicyStale
        # A coordinator publishes one every second, even if nothing has changed.
        expr: max by (job) (scalstream_screener_policy_age_seconds > 300)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Screeners alert by a policy that is {{ $value | humanizeDuration }} old. Check the coordinator.

      - alert: ScalstreamScreenerNotWorking
        expr: scalstream_screener_working == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The screener {{ $labels.instance }} is not screening. Its log says why.
