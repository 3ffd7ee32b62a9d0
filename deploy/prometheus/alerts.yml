# Each `job` is taken for one consumer group. Test with: promtool test rules alerts.test.yml
# A counter's series starts at its first event, which `increase` cannot see. `unless … offset` catches that one.
groups:
  - name: semroute
    rules:
      - alert: SemrouteDown
        expr: up{job="semroute"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Read its log. It exits when it starts without Kafka or without a verified snapshot.

      - alert: SemrouteLagging
        expr: sum by (job, topic) (semroute_lag_records) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} is more than 10,000 records behind"
          description: If no partition waits or has stopped, add workers, instances or partitions.

      - alert: SemroutePartitionsWaiting
        expr: semroute_partitions{state="waiting"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Partitions of {{ $labels.instance }} wait"
          description: /v1/status says for what. After waitFor, events that wait for a registry or for trust are quarantined.

      - alert: SemroutePartitionsStopped
        expr: semroute_partitions{state="stopped"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partitions of {{ $labels.instance }} have stopped"
          description: /v1/status says what to mend. Nothing of those partitions is routed until then.

      - alert: SemrouteWritesFailing
        expr: increase(semroute_write_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to write"
          description: Its log has the error from Kafka. Nothing is lost, but events are late and may be repeated.

      - alert: SemrouteQuarantineAging
        expr: max by (job) (semroute_quarantine_oldest_age_seconds) > 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "An event has been held for more than a day"
          description: Run semroute quarantine list. Then sign a mapping, add a route, or discard it.

      - alert: SemrouteRouteSchemaUnusable
        expr: max by (job, route, state) (semroute_route_schemas{state!="registered"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The route {{ $labels.route }} holds events, as a schema is {{ $labels.state }}"
          description: Run semroute schemas register --dry-run, and mend what it names.

      - alert: SemrouteKeysBlocked
        expr: sum by (job) (semroute_quarantine_blocked_keys) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Events wait behind a held event of their key"
          description: Run semroute quarantine list, which names each key's first event. Mend what holds it, or discard it.

      - alert: SemrouteIdentitiesForgotten
        expr: sum by (job) (increase(semroute_dedupe_forgotten_early_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Identities are forgotten early, so their resends are routed"
          description: Raise the input's dedupe.atMost, or shorten its within. The log names the partition.

      - alert: SemrouteReleaseFailing
        expr: increase(semroute_release_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot release held events"
          description: Its log says why each pass fails. The events stay in quarantine.

      - alert: SemrouteDeadLetters
        expr: |
          sum by (job, reason) (
            increase(semroute_events_total{outcome="dead-lettered"}[15m]) > 0
            or (semroute_events_total{outcome="dead-lettered"} unless semroute_events_total{outcome="dead-lettered"} offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "Events were dead-lettered as {{ $labels.reason }}"
          description: Run semroute dead-letter list, mend the cause, and redrive them.

      - alert: SemrouteTrustExpiring
        expr: |
          min by (job, authority, file) (
            (0 < semroute_trust_expiry_seconds{file="snapshot"} < 14 * 24 * 3600)
            or (0 < semroute_trust_expiry_seconds{file="revocations"} < 2 * 24 * 3600)
          )
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.file }} file of {{ $labels.authority }} is about to expire"
          description: Renew a snapshot with semroute sign, and a revocation list with semroute revoke.

      - alert: SemrouteTrustExpired
        expr: min by (job, authority, file) (semroute_trust_expiry_seconds) <= 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.authority }} has no fresh {{ $labels.file }} file"
          description: It has expired, or none verifies. Events that need it wait or are quarantined until one is published.

      - alert: SemrouteHeartbeatStale
        expr: max by (job, authority) (semroute_trust_heartbeat_stale) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No heartbeat vouches for the files of {{ $labels.authority }}"
          description: Its writer is down, or a cache keeps files back. Only read-only routes are served. Run semroute status.

      - alert: SemrouteTrustRefused
        expr: max by (job, authority, file) (semroute_trust_refusing{file!="delta"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.file }} file of {{ $labels.authority }} is refused or out of reach"
          description: The last good one stays in force, so changes and revocations do not arrive. The log has the reason.

      - alert: SemrouteChangePending
        expr: max by (job, authority) (semroute_probation_changes) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.authority }} has changed what events mean"
          description: Compare the meanings under Trust in the console. If it is a mistake, revoke it before its probation ends.

      - alert: SemrouteProbationOverdue
        expr: semroute_probation_remaining_seconds < -300
        labels: {severity: warning}
        annotations:
          summary: "A change of {{ $labels.authority }} does not pass on {{ $labels.instance }}"
          description: Its events stay held. Run semroute status, which says why.

      - alert: SemrouteConfigRefused
        expr: semroute_config_refused == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused an edit of its config"
          description: The old config stays in force, and a restart would fail. Run semroute check.

      - alert: SemrouteTeamFileRefused
        expr: max by (job, team, file) (semroute_team_file_refused) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} of the team {{ $labels.team }} is refused"
          description: Its last good routes stay in force, if it has any. Run semroute check --team with that file.

      - alert: SemrouteTriggerWaiting
        expr: sum by (job, trigger, reason) (semroute_trigger_waiting) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Trigger {{ $labels.trigger }} cannot deliver: {{ $labels.reason }}"
          description: It tries again without end. Mend it before the route's topic drops the events.

      - alert: SemrouteTriggerStopped
        expr: sum by (job, trigger) (semroute_trigger_stopped_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Trigger {{ $labels.trigger }} has stopped"
          description: Its offset is gone, or its topic was recreated. Run semroute offsets resume --dry-run.

      - alert: SemrouteTriggerLagging
        expr: sum by (job, trigger) (semroute_trigger_lag) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Trigger {{ $labels.trigger }} is more than 10,000 records behind"
          description: If its target is well, raise its concurrency or rate.

      - alert: SemrouteTriggerDeadLetters
        expr: sum by (job, trigger) (increase(semroute_trigger_events_total{outcome="dead-lettered"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Trigger {{ $labels.trigger }} dead-lettered events"
          description: Run semroute dead-letter list, mend the cause, and redrive them.
