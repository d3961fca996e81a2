# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 5m
tests:
  - name: a daemon that is down, stuck or cut off
    interval: 1m
    input_series:
      - {series: 'up{job="scalstream", instance="a"}', values: 1x19 0x20}
      - {series: 'scalstream_snapshot_timestamp_seconds{instance="a"}', values: 0+60x20 1200x20}
      - {series: 'scalstream_part_working{part="output"}', values: 1x19 0x20}
      - {series: 'scalstream_part_working{part="labels"}', values: 1x29 0 1x10}
    alert_rule_test:
      - {alertname: ScalstreamDown, eval_time: 20m}
      - {alertname: ScalstreamStuck, eval_time: 25m}
      - {alertname: ScalstreamNotWorking, eval_time: 20m}
      - alertname: ScalstreamDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, job: scalstream, instance: a}
            exp_annotations: &down
              summary: scalstream cannot be scraped, so threats may be passing unseen.
      - alertname: ScalstreamDown  # the target itself has gone
        eval_time: 60m
        exp_alerts: [{exp_labels: {severity: critical, job: scalstream}, exp_annotations: *down}]
      - alertname: ScalstreamStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: The daemon answers, but its figures have stopped moving. Restart it.
      - alertname: ScalstreamNotWorking
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, part: output}
            exp_annotations:
              summary: The output part is not working. `scalstream status` says why.

  - name: recall is held against each watch's own target
    interval: 5m
    input_series:
      - {series: 'scalstream_recall_upper_ratio{kind="stream", watch="short"}', values: 0.85x20}
      - {series: 'scalstream_recall_target_ratio{watch="short"}', values: 0.9x20}
      - {series: 'scalstream_watch_phase{watch="short", phase="paused"}', values: 0x20}
      - {series: 'scalstream_recall_upper_ratio{kind="stream", watch="modest"}', values: 0.85x20}
      - {series: 'scalstream_recall_upper_ratio{kind="audit", watch="modest"}', values: 0.5x20}
      - {series: 'scalstream_recall_target_ratio{watch="modest"}', values: 0.8x20}
      - {series: 'scalstream_recall_upper_ratio{kind="stream", watch="new"}', values: NaN+0x20}
      - {series: 'scalstream_recall_target_ratio{watch="new"}', values: 0.9x20}
      - {series: 'scalstream_recall_upper_ratio{kind="stream", watch="f1"}', values: 0.5x20}
      - {series: 'scalstream_recall_upper_ratio{kind="stream", watch="paused"}', values: 0.5x20}
      - {series: 'scalstream_recall_target_ratio{watch="paused"}', values: 0.9x20}
      - {series: 'scalstream_watch_phase{watch="paused", phase="paused"}', values: 1x20}
    alert_rule_test:
      - {alertname: ScalstreamRecallUnderTarget, eval_time: 55m}
      - alertname: ScalstreamRecallUnderTarget
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, watch: short}
            exp_annotations: {summary: short catches at most 85% of what is relevant.}

  - name: a surge must be beyond the intervals, and outlives a change of address
    interval: 5m
    input_series:
      - {series: 'scalstream_prevalence_ratio{kind="stream", watch="surge", instance="a"}', values: 0.01x280}
      - {series: 'scalstream_prevalence_upper_ratio{kind="stream", watch="surge", instance="a"}', values: 0.012x280}
      - {series: 'scalstream_prevalence_ratio{kind="stream", watch="surge", instance="b"}', values: _x290 0.02x20}
      - {series: 'scalstream_prevalence_lower_ratio{kind="stream", watch="surge", instance="b"}', values: _x290 0.016x20}
      - {series: 'scalstream_prevalence_ratio{kind="stream", watch="noisy"}', values: 0.01x289 0.02x20}
      - {series: 'scalstream_prevalence_upper_ratio{kind="stream", watch="noisy"}', values: 0.03x310}
      - {series: 'scalstream_prevalence_lower_ratio{kind="stream", watch="noisy"}', values: 0.005x310}
    alert_rule_test:
      - {alertname: ScalstreamPrevalenceSurge, eval_time: 24h}
      - alertname: ScalstreamPrevalenceSurge
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: warning, watch: surge}
            exp_annotations: {summary: surge is 2.0 times as common as a day ago.}

  - name: an old estimate is stale only while documents arrive
    interval: 5m
    input_series:
      - {series: 'scalstream_documents_total{instance="busy"}', values: 0+100x30}
      - {series: 'scalstream_estimate_age_seconds{instance="busy", kind="stream", watch="old"}', values: 0+300x30}
      - {series: 'scalstream_estimate_age_seconds{instance="busy", kind="stream", watch="fresh"}', values: 30x30}
      - {series: 'scalstream_estimate_age_seconds{instance="busy", kind="audit", watch="fresh"}', values: 99999x30}
      - {series: 'scalstream_documents_total{instance="quiet"}', values: 5x30}
      - {series: 'scalstream_estimate_age_seconds{instance="quiet", kind="stream", watch="old"}', values: 0+300x30}
    alert_rule_test:
      - {alertname: ScalstreamEstimateStale, eval_time: 1h}
      - alertname: ScalstreamEstimateStale
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, instance: busy, kind: stream, watch: old}
            exp_annotations:
              summary: Documents arrive, but old has had no estimate for over an hour.
      - alertname: ScalstreamStreamSilent
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, instance: quiet}
            exp_annotations: {summary: No document has been read for hours. Check the producers.}

  - name: labelling starves after more than a weekend
    interval: 5m
    input_series:
      - {series: 'scalstream_labels_pending{watch="starved"}', values: 40x900}
      - {series: 'scalstream_labels_received_total{watch="starved"}', values: 7x900}
      - {series: 'scalstream_labels_pending{watch="weekend"}', values: 40x900}
      - {series: 'scalstream_labels_received_total{watch="weekend"}', values: 0+1x100 100x800}
      - {series: 'scalstream_labels_pending{watch="idle"}', values: 0x900}
      - {series: 'scalstream_labels_received_total{watch="idle"}', values: 7x900}
    alert_rule_test:
      - {alertname: ScalstreamLabellingStarved, eval_time: 64h}
      - alertname: ScalstreamLabellingStarved
        eval_time: 74h
        exp_alerts:
          - exp_labels: {severity: warning, watch: starved}
            exp_annotations:
              summary: Requests wait for starved, and no label has come for three days.

  - name: lag and dead letters are held against the stream's speed
    interval: 1m
    input_series:
      - {series: 'scalstream_documents_total{instance="slow"}', values: 0+100x60}
      - {series: 'scalstream_lag_records{instance="slow", input="documents"}', values: 50000x60}
      - {series: 'scalstream_dead_letters_total{instance="slow", input="documents"}', values: 0+5x60}
      - {series: 'scalstream_dead_letters_total{instance="slow", input="labels"}', values: 3x60}
      - {series: 'scalstream_skipped_records_total{instance="slow", input="documents"}', values: 0x29 9x30}
      - {series: 'scalstream_documents_total{instance="fast"}', values: 0+100000x60}
      - {series: 'scalstream_lag_records{instance="fast", input="documents"}', values: 50000x60}
      - {series: 'scalstream_dead_letters_total{instance="fast", input="documents"}', values: 0+5x60}
      - {series: 'scalstream_dead_letters_total{instance="fast", input="labels"}', values: 0x29 1x30}
      - {series: 'scalstream_skipped_records_total{instance="fast", input="documents"}', values: 9x60}
    alert_rule_test:
      - alertname: ScalstreamLagging
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: '50k documents wait to be read, so alerts are late.'}
      - alertname: ScalstreamDeadLetters
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow, input: documents}
            exp_annotations:
              summary: Some documents are unusable. See `scalstream dead-letters list`.
          - exp_labels: {severity: warning, instance: fast, input: labels}
            exp_annotations:
              summary: Some labels are unusable. See `scalstream dead-letters list`.
      - {alertname: ScalstreamRecordsLost, eval_time: 25m}
      - alertname: ScalstreamRecordsLost
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow, input: documents}
            exp_annotations:
              summary: Kafka deleted documents before they were read. Raise the topic's retention.

  - name: a stale policy is one alert for all screeners, and a short absence is none
    interval: 1m
    input_series:
      - {series: 'scalstream_screener_policy_age_seconds{job="away", instance="a"}', values: 0+60x20}
      - {series: 'scalstream_screener_policy_age_seconds{job="away", instance="b"}', values: 0+60x20}
      - {series: 'scalstream_screener_policy_age_seconds{job="back", instance="c"}', values: 1x8 0+60x7 1x5}
      - {series: 'scalstream_screener_policy_age_seconds{job="new", instance="d"}', values: NaN+0x20}
      - {series: 'scalstream_screener_working{job="away", instance="a"}', values: 1x20}
      - {series: 'scalstream_screener_working{job="new", instance="d"}', values: 0x20}
    alert_rule_test:
      - {alertname: ScalstreamPolicyStale, eval_time: 10m}
      - alertname: ScalstreamPolicyStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: away}
            exp_annotations:
              summary: Screeners alert by a policy that is 15m 0s old. Check the coordinator.
      - alertname: ScalstreamScreenerNotWorking
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: new, instance: d}
            exp_annotations: {summary: The screener d is not screening. Its log says why.}

  - name: events, poor high-priority alerts and a slow encoder
    interval: 5m
    input_series:
      - {series: 'scalstream_events_total{kind="campaign", watch="a"}', values: 0x5 1x90}
      - {series: 'scalstream_events_total{kind="surge", watch="b"}', values: 0x5 1x90}
      - {series: 'scalstream_surging{watch="b"}', values: 0x5 1x5 0x80}
      - {series: 'scalstream_out_of_verdicts{watch="a"}', values: 0x5 1x90}
      - {series: 'scalstream_high_precision_upper_ratio{watch="a"}', values: 0.08x90}
      - {series: 'scalstream_high_alerts_left{watch="a"}', values: 0x90}
      - {series: 'scalstream_high_precision_upper_ratio{watch="no allowance"}', values: 0.08x90}
      - {series: 'scalstream_high_alerts_left{watch="no allowance"}', values: NaN+0x90}
      - {series: 'scalstream_encoder_behind', values: 1 0x4 1x10}
    alert_rule_test:
      - {alertname: ScalstreamCampaign, eval_time: 20m}
      - {alertname: ScalstreamCampaign, eval_time: 2h}
      - {alertname: ScalstreamSurge, eval_time: 2h}
      - {alertname: ScalstreamOutOfVerdicts, eval_time: 1h}
      - {alertname: ScalstreamHighPriorityPoor, eval_time: 5h}
      - {alertname: ScalstreamEncoderBehind, eval_time: 20m}
      - alertname: ScalstreamCampaign
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, kind: campaign, watch: a}
            exp_annotations: {summary: A campaign of near-copies has begun to alert on a.}
      - alertname: ScalstreamSurge
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, watch: b}
            exp_annotations: {summary: b has become at least twice as common.}
      - alertname: ScalstreamOutOfVerdicts
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: info, watch: a}
            exp_annotations: {summary: 'a has run out of verdicts, and its threshold is going stale.'}
      - alertname: ScalstreamHighPriorityPoor
        eval_time: 7h
        exp_alerts:
          - exp_labels: {severity: info, watch: a}
            exp_annotations: {summary: At most 8% of the high-priority alerts of a are relevant.}
      - alertname: ScalstreamEncoderBehind
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 'The encoder cannot keep up with the stream. Add cores, or screeners.'}

  - name: a dead destination, one that fails briefly, and an idle one
    interval: 1m
    input_series:
      - {series: 'scalstream_notification_wait_seconds{destination="dead"}', values: 0+60x30 0x10}
      - {series: 'scalstream_notification_wait_seconds{destination="brief"}', values: 0+60x12 0x30}
      - {series: 'scalstream_notification_wait_seconds{destination="idle"}', values: 0x42}
    alert_rule_test:
      - {alertname: ScalstreamNotificationsLate, eval_time: 12m}
      - {alertname: ScalstreamNotificationsLate, eval_time: 35m}
      - alertname: ScalstreamNotificationsLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, destination: dead}
            exp_annotations: {summary: A notification to dead has waited 20m 0s. `scalstream status` says why.}

  - name: a job that keeps failing, and one that failed once
    interval: 1m
    input_series:
      - {series: 'scalstream_job_failures{watch="a", kind="refit"}', values: 0x9 1+1x30}
      - {series: 'scalstream_job_failures{watch="b", kind="refit"}', values: 0x29 1 0x10}
    alert_rule_test:
      - {alertname: ScalstreamJobFailing, eval_time: 20m}
      - alertname: ScalstreamJobFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, watch: a, kind: refit}
            exp_annotations:
              summary: The refit job of a keeps failing. `scalstream status` says why.
