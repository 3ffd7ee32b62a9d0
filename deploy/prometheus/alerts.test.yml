rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="semroute",instance="a"}', values: '1 0x10'}
      - {series: 'up{job="other",instance="c"}', values: '0x10'}
    alert_rule_test:
      - {alertname: SemrouteDown, eval_time: 5m}
      - alertname: SemrouteDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: semroute, instance: a}
            exp_annotations:
              summary: "a does not answer"
              description: Read its log. It exits when it starts without Kafka or without a verified snapshot.

  - interval: 1m
    input_series:
      - {series: 'semroute_lag_records{job="semroute",instance="a",topic="in",partition="0"}', values: '6000x12'}
      - {series: 'semroute_lag_records{job="semroute",instance="b",topic="in",partition="1"}', values: '0 6000x11'}
      - {series: 'semroute_lag_records{job="semroute",instance="a",topic="calm",partition="0"}', values: '9000x12'}
    alert_rule_test:
      - {alertname: SemrouteLagging, eval_time: 10m}
      - alertname: SemrouteLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, topic: in}
            exp_annotations:
              summary: "in is more than 10,000 records behind"
              description: If no partition waits or has stopped, add workers, instances or partitions.

  - interval: 1m
    input_series:
      - {series: 'semroute_partitions{job="semroute",instance="a",state="waiting"}', values: '1 0 1x5'}
      - {series: 'semroute_partitions{job="semroute",instance="a",state="running"}', values: '3x7'}
    alert_rule_test:
      - {alertname: SemroutePartitionsWaiting, eval_time: 3m}
      - alertname: SemroutePartitionsWaiting
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, instance: a, state: waiting}
            exp_annotations:
              summary: "Partitions of a wait"
              description: /v1/status says for what. After waitFor, events that wait for a registry or for trust are quarantined.

  - interval: 1m
    input_series:
      - {series: 'semroute_partitions{job="semroute",instance="a",state="stopped"}', values: '0 1x5'}
    alert_rule_test:
      - {alertname: SemroutePartitionsStopped, eval_time: 1m}
      - alertname: SemroutePartitionsStopped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: semroute, instance: a, state: stopped}
            exp_annotations:
              summary: "Partitions of a have stopped"
              description: /v1/status says what to mend. Nothing of those partitions is routed until then.

  - interval: 1m
    input_series:
      - {series: 'semroute_write_failures_total{job="semroute",instance="a"}', values: '0+1x15'}
      - {series: 'semroute_write_failures_total{job="semroute",instance="b"}', values: '0 1x14'}
    alert_rule_test:
      - {alertname: SemrouteWritesFailing, eval_time: 10m}
      - alertname: SemrouteWritesFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, instance: a}
            exp_annotations:
              summary: "a keeps failing to write"
              description: Its log has the error from Kafka. Nothing is lost, but events are late and may be repeated.

  - interval: 1m
    input_series:
      - {series: 'semroute_quarantine_oldest_age_seconds{job="semroute",instance="a"}', values: '86280+60x5'}
      - {series: 'semroute_quarantine_oldest_age_seconds{job="semroute",instance="b"}', values: '60x5'}
    alert_rule_test:
      - {alertname: SemrouteQuarantineAging, eval_time: 2m}
      - alertname: SemrouteQuarantineAging
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute}
            exp_annotations:
              summary: "An event has been held for more than a day"
              description: Run semroute quarantine list. Then sign a mapping, add a route, or discard it.

  - interval: 1m
    input_series:
      - {series: 'semroute_quarantine_blocked_keys{job="semroute",instance="a"}', values: '1 0 2x35'}
      - {series: 'semroute_quarantine_blocked_keys{job="semroute",instance="b"}', values: '0x37'}
    alert_rule_test:
      - {alertname: SemrouteKeysBlocked, eval_time: 31m}
      - alertname: SemrouteKeysBlocked
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute}
            exp_annotations:
              summary: "Events wait behind a held event of their key"
              description: Run semroute quarantine list, which names each key's first event. Mend what holds it, or discard it.

  - interval: 1m
    input_series:
      - {series: 'semroute_dedupe_forgotten_early_total{job="semroute",instance="a"}', values: '0 0 0 40x20'}
    alert_rule_test:
      - {alertname: SemrouteIdentitiesForgotten, eval_time: 2m}
      - {alertname: SemrouteIdentitiesForgotten, eval_time: 20m}
      - alertname: SemrouteIdentitiesForgotten
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute}
            exp_annotations:
              summary: "Identities are forgotten early, so their resends are routed"
              description: Raise the input's dedupe.atMost, or shorten its within. The log names the partition.

  - interval: 1m
    input_series:
      - {series: 'semroute_release_failures_total{job="semroute",instance="a"}', values: '0+1x15'}
      - {series: 'semroute_release_failures_total{job="semroute",instance="b"}', values: '0 1x14'}
    alert_rule_test:
      - {alertname: SemrouteReleaseFailing, eval_time: 10m}
      - alertname: SemrouteReleaseFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, instance: a}
            exp_annotations:
              summary: "a cannot release held events"
              description: Its log says why each pass fails. The events stay in quarantine.

  - interval: 1m
    input_series:
      - {series: 'semroute_events_total{job="semroute",instance="a",outcome="dead-lettered",reason="schema_violation"}', values: '_ _ 1x30'}
      - {series: 'semroute_events_total{job="semroute",instance="a",outcome="routed",reason=""}', values: '0+9x32'}
    alert_rule_test:
      - {alertname: SemrouteDeadLetters, eval_time: 20m}
      - alertname: SemrouteDeadLetters
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, reason: schema_violation}
            exp_annotations:
              summary: "Events were dead-lettered as schema_violation"
              description: Run semroute dead-letter list, mend the cause, and redrive them.

  - interval: 1m
    input_series:
      - {series: 'semroute_trust_expiry_seconds{job="semroute",instance="a",authority="board",file="snapshot"}', values: '1209660-60x5'}
      - {series: 'semroute_trust_expiry_seconds{job="semroute",instance="a",authority="board",file="revocations"}', values: '604800-60x5'}
      - {series: 'semroute_trust_expiry_seconds{job="semroute",instance="a",authority="expired",file="snapshot"}', values: '-5x5'}
    alert_rule_test:
      - {alertname: SemrouteTrustExpiring, eval_time: 1m}
      - alertname: SemrouteTrustExpiring
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, authority: board, file: snapshot}
            exp_annotations:
              summary: "The snapshot file of board is about to expire"
              description: Renew a snapshot with semroute sign, and a revocation list with semroute revoke.

  - interval: 1m
    input_series:
      - {series: 'semroute_trust_expiry_seconds{job="semroute",instance="a",authority="board",file="revocations"}', values: '172860-60x5'}
    alert_rule_test:
      - {alertname: SemrouteTrustExpiring, eval_time: 1m}
      - alertname: SemrouteTrustExpiring
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, authority: board, file: revocations}
            exp_annotations:
              summary: "The revocations file of board is about to expire"
              description: Renew a snapshot with semroute sign, and a revocation list with semroute revoke.

  - interval: 1m
    input_series:
      - {series: 'semroute_trust_expiry_seconds{job="semroute",instance="a",authority="board",file="revocations"}', values: '120-60x5'}
    alert_rule_test:
      - {alertname: SemrouteTrustExpired, eval_time: 1m}
      - alertname: SemrouteTrustExpired
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: semroute, authority: board, file: revocations}
            exp_annotations:
              summary: "board has no fresh revocations file"
              description: It has expired, or none verifies. Events that need it wait or are quarantined until one is published.

  - interval: 1m
    input_series:
      - {series: 'semroute_trust_refusing{job="semroute",instance="a",authority="board",file="snapshot"}', values: '0 1x12'}
      - {series: 'semroute_trust_refusing{job="semroute",instance="a",authority="board",file="delta"}', values: '1x13'}
    alert_rule_test:
      - {alertname: SemrouteTrustRefused, eval_time: 10m}
      - alertname: SemrouteTrustRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, authority: board, file: snapshot}
            exp_annotations:
              summary: "The snapshot file of board is refused or out of reach"
              description: The last good one stays in force, so changes and revocations do not arrive. The log has the reason.

  - interval: 1m
    input_series:
      - {series: 'semroute_trust_heartbeat_stale{job="semroute",instance="a",authority="board"}', values: '1 0 0 1x5'}
    alert_rule_test:
      - {alertname: SemrouteHeartbeatStale, eval_time: 4m}
      - alertname: SemrouteHeartbeatStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: semroute, authority: board}
            exp_annotations:
              summary: "No heartbeat vouches for the files of board"
              description: Its writer is down, or a cache keeps files back. Only read-only routes are served. Run semroute status.

  - interval: 1m
    input_series:
      - {series: 'semroute_config_refused{job="semroute",instance="a"}', values: '0x18 1x7'}
      - {series: 'semroute_config_refused{job="semroute",instance="b"}', values: '0x18 1 0x6'}
    alert_rule_test:
      - {alertname: SemrouteConfigRefused, eval_time: 19m}
      - alertname: SemrouteConfigRefused
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, instance: a}
            exp_annotations:
              summary: "a refused an edit of its config"
              description: The old config stays in force, and a restart would fail. Run semroute check.

  - interval: 1m
    input_series:
      - {series: 'semroute_team_file_refused{job="semroute",instance="a",team="ops",file="ops.yaml"}', values: '0x18 1x7'}
      - {series: 'semroute_team_file_refused{job="semroute",instance="a",team="web",file="web.yaml"}', values: '0x18 1 0x6'}
    alert_rule_test:
      - {alertname: SemrouteTeamFileRefused, eval_time: 19m}
      - alertname: SemrouteTeamFileRefused
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, team: ops, file: ops.yaml}
            exp_annotations:
              summary: ops.yaml of the team ops is refused
              description: Its last good routes stay in force, if it has any. Run semroute check --team with that file.

  - interval: 1m
    input_series:
      - {series: 'semroute_trigger_waiting{job="semroute",instance="a",trigger="bill",reason="target_unavailable"}', values: '0 4x12'}
    alert_rule_test:
      - {alertname: SemrouteTriggerWaiting, eval_time: 10m}
      - alertname: SemrouteTriggerWaiting
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, trigger: bill, reason: target_unavailable}
            exp_annotations:
              summary: "Trigger bill cannot deliver: target_unavailable"
              description: It tries again without end. Mend it before the route's topic drops the events.

  - interval: 1m
    input_series:
      - {series: 'semroute_trigger_stopped_partitions{job="semroute",instance="a",trigger="bill"}', values: '0 2x3'}
    alert_rule_test:
      - {alertname: SemrouteTriggerStopped, eval_time: 1m}
      - alertname: SemrouteTriggerStopped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: semroute, trigger: bill}
            exp_annotations:
              summary: "Trigger bill has stopped"
              description: Its offset is gone, or its topic was recreated. Run semroute offsets resume --dry-run.

  - interval: 1m
    input_series:
      - {series: 'semroute_trigger_lag{job="semroute",instance="a",trigger="bill"}', values: '10000 10001x12'}
    alert_rule_test:
      - {alertname: SemrouteTriggerLagging, eval_time: 10m}
      - alertname: SemrouteTriggerLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, trigger: bill}
            exp_annotations:
              summary: "Trigger bill is more than 10,000 records behind"
              description: If its target is well, raise its concurrency or rate.

  - interval: 1m
    input_series:
      - {series: 'semroute_trigger_events_total{job="semroute",instance="a",trigger="bill",outcome="dead-lettered"}', values: '0 0 0 1x5'}
      - {series: 'semroute_trigger_events_total{job="semroute",instance="a",trigger="bill",outcome="delivered"}', values: '0+5x8'}
    alert_rule_test:
      - {alertname: SemrouteTriggerDeadLetters, eval_time: 2m}
      - alertname: SemrouteTriggerDeadLetters
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, trigger: bill}
            exp_annotations:
              summary: "Trigger bill dead-lettered events"
              description: Run semroute dead-letter list, mend the cause, and redrive them.

  - interval: 1m
    input_series:
      - {series: 'semroute_route_schemas{job="semroute",instance="a",route="ledger",state="registered"}', values: '1x8'}
      - {series: 'semroute_route_schemas{job="semroute",instance="a",route="ledger",state="incompatible"}', values: '0 1x7'}
    alert_rule_test:
      - {alertname: SemrouteRouteSchemaUnusable, eval_time: 5m}
      - alertname: SemrouteRouteSchemaUnusable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, route: ledger, state: incompatible}
            exp_annotations:
              summary: "The route ledger holds events, as a schema is incompatible"
              description: Run semroute schemas register --dry-run, and mend what it names.

  - interval: 1m
    input_series:
      - {series: 'semroute_probation_changes{job="semroute",instance="a",authority="shop"}', values: '0 2x3'}
      - {series: 'semroute_probation_remaining_seconds{job="semroute",instance="a",authority="shop"}', values: '0 60 -300 -360'}
    alert_rule_test:
      - {alertname: SemrouteChangePending, eval_time: 0m}
      - alertname: SemrouteChangePending
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, authority: shop}
            exp_annotations:
              summary: "shop has changed what events mean"
              description: Compare the meanings under Trust in the console. If it is a mistake, revoke it before its probation ends.
      - {alertname: SemrouteProbationOverdue, eval_time: 2m}
      - alertname: SemrouteProbationOverdue
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: semroute, instance: a, authority: shop}
            exp_annotations:
              summary: "A change of shop does not pass on a"
              description: Its events stay held. Run semroute status, which says why.
