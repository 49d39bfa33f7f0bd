# Prometheus alert rules, for the metrics of inbox-serve or inbox-stat --prometheus.
# List this file under rule_files, and adjust the thresholds to your workload.
groups:
  - name: inbox
    rules:
      # A message's age keeps growing through retries, snoozes that carry an error, holds, limits
      # and a blocked key. Raise both thresholds if your work may normally take longer. Paused
      # inboxes and paused tenants are ignored here, since they have their own alerts.
      - alert: InboxBackingUp
        expr: >
          inbox_queue_oldest_unfinished_age_seconds > 300 and inbox_processor_state != 1
          unless inbox_queue_oldest_unpaused_age_seconds <= 300
        for: 5m
        labels: {severity: page}
        annotations:
          summary: >-
            Messages in {{ $labels.inbox }} are overdue and still unfinished.
            Run inbox-stat to see why.

      # Leave this alert out for an inbox whose workers are started only by cron.
      - alert: InboxHasNoWorker
        expr: >
          inbox_processor_workers == 0 and inbox_processor_state != 1
          and ignoring (state) inbox_queue_depth{state="ready"} > 0
          unless ignoring (state, cause) inbox_queue_depth{state="ready"}
          == ignoring (state, cause) inbox_queue_stopped_messages{cause="tenant_paused"}
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.inbox }} has ready messages, but no inbox-process is running."

      # This also fires while an ingester is running but cannot read its source. It ends after a
      # day, so that a retired ingester does not page for ever. Raise the lower threshold if cron
      # runs your ingester less often than every five minutes.
      - alert: InboxIngesterGone
        expr: inbox_ingress_last_seen_age_seconds > 300 < 86400
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "No inbox-ingest is reading the source of {{ $labels.inbox }}."

      - alert: InboxLeftPaused
        expr: inbox_processor_state != 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.inbox }} has been paused or draining for an hour."

      - alert: InboxTenantLeftPaused
        expr: inbox_queue_stopped_messages{cause="tenant_paused"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Messages of {{ $labels.inbox }} have waited an hour for a paused tenant."

      # A handler holds its worker when the trouble may be limited to that host. The other workers
      # may keep up meanwhile, so this can be the only alert about a host that is cut off.
      - alert: InboxWorkerHeld
        expr: avg_over_time(inbox_processor_holds{scope="worker"}[15m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Handlers keep putting a worker of {{ $labels.inbox }} on hold.
            Run inbox-stat to see why.

      - alert: InboxHasDeadLetters
        expr: inbox_queue_depth{state="dead"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.inbox }} has dead letters. Run inbox-dlq to see why."

      - alert: InboxHandlersFailing
        expr: rate(inbox_processor_failed_total[10m]) > rate(inbox_processor_succeeded_total[10m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The handlers of {{ $labels.inbox }} fail more often than they succeed."

      - alert: InboxLosingOutcomes
        expr: >
          increase(inbox_processor_lease_lost_total[15m])
          + increase(inbox_processor_persist_rejected_total[15m])
          + increase(inbox_processor_persist_failed_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Workers of {{ $labels.inbox }} lost their leases or could not record outcomes,
            so some messages may be handled twice.

      - alert: InboxIngestFailing
        expr: >
          increase(inbox_ingress_batch_flush_failed_total[15m])
          + increase(inbox_ingress_ack_failed_after_accept_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "inbox-ingest could not store or acknowledge messages for {{ $labels.inbox }}."

      # Anybody who finds the address can cause a refusal, so one or two in an hour are ignored.
      - alert: InboxRefusingSignatures
        expr: increase(inbox_ingress_refused_signature_total[1h]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: >-
            Webhooks for {{ $labels.inbox }} are being refused for bad signatures.
            Check the secret and the host's clock. The log of inbox-ingest says which is wrong.

      # The count is kept in the database, so during a database outage this cannot fire.
      # It fires once the database is back.
      - alert: InboxRefusingAsBusy
        expr: increase(inbox_ingress_refused_busy_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Webhooks for {{ $labels.inbox }} got 503, since they could not be stored in time.
            If their sender does not retry by itself, have it deliver them again.

      # Conflicts that are dropped, as with the setting on-conflict=drop, are not counted.
      - alert: InboxIdConflicts
        expr: >
          increase((inbox_ingress_conflict_total - inbox_ingress_conflict_dropped_total)[1h:1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            A publisher to {{ $labels.inbox }} is giving the same id to different messages.
            Run inbox-dlq list --reason conflict to see the later messages.

      # The second condition is for a standby, where the counter cannot be written.
      - alert: InboxDepthsUnknown
        expr: >
          increase(inbox_diagnostics_unavailable_total[10m]) > 2
          or (inbox_processor_state unless last_over_time(inbox_processor_workers[10m]))
        labels: {severity: warning}
        annotations:
          summary: >-
            The queue depths of {{ $labels.inbox }} cannot be read,
            so the alerts that depend on them cannot fire.

      - alert: InboxMetricsMissing
        expr: absent(inbox_processor_state)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "No inbox reports metrics. Check that the database and inbox-serve are up."
