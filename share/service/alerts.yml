# Prometheus alert rules, for the metrics of inbox-serve or inbox-stat --prometheus.
# Name this file under rule_files, and fit the limits to your work.
groups:
  - name: inbox
    rules:
      # The age goes on through retries, snoozes that carry an error, holds, limits and a held key.
      # Raise both limits if your work may rightly take longer. A paused tenant has its own alert.
      - alert: InboxBackingUp
        expr: >
          inbox_queue_oldest_unfinished_age_seconds > 300 and inbox_processor_state != 1
          unless inbox_queue_oldest_unpaused_age_seconds <= 300
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.inbox }} has work that does not end. inbox-stat says why."

      # Leave this one out for an inbox that only cron works on.
      - alert: InboxHasNoWorker
        expr: >
          inbox_processor_workers == 0 and inbox_processor_state != 1
          and ignoring (state) inbox_queue_depth{state="ready"} > 0
          unless ignoring (state, cause) inbox_queue_depth{state="ready"}
          == ignoring (state, cause) inbox_queue_stopped_messages{cause="tenant_paused"}
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.inbox }} has ready messages and no inbox-process."

      # It also fires while an ingester runs but cannot read its source. It ends after a day, so
      # that an ingester that was retired does not page for ever. Raise the lower limit if cron
      # runs yours less often than every five minutes.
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

      # Other workers may keep up meanwhile, so that no other alert tells of a host that is cut off.
      - alert: InboxWorkerHeld
        expr: avg_over_time(inbox_processor_holds{scope="worker"}[15m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A worker of {{ $labels.inbox }} is held again and again. inbox-stat says why."

      - alert: InboxHasDeadLetters
        expr: inbox_queue_depth{state="dead"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.inbox }} has dead letters. inbox-dlq says why."

      - alert: InboxHandlersFailing
        expr: rate(inbox_processor_failed_total[10m]) > rate(inbox_processor_succeeded_total[10m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The handlers of {{ $labels.inbox }} fail more often than not."

      - alert: InboxLosingOutcomes
        expr: >
          increase(inbox_processor_lease_lost_total[15m])
          + increase(inbox_processor_persist_rejected_total[15m])
          + increase(inbox_processor_persist_failed_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.inbox }} lost leases or outcomes, so some handlers run twice."

      - alert: InboxIngestFailing
        expr: >
          increase(inbox_ingress_batch_flush_failed_total[15m])
          + increase(inbox_ingress_ack_failed_after_accept_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "inbox-ingest could not store or acknowledge messages for {{ $labels.inbox }}."

      # Anybody who finds the address can cause a refusal, so a stray one is let pass.
      - alert: InboxRefusingSignatures
        expr: increase(inbox_ingress_refused_signature_total[1h]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: >-
            Webhooks for {{ $labels.inbox }} are refused for their signatures.
            Check the secret and the host's clock. The log of inbox-ingest says which is wrong.

      # The count is kept in the database, so after an outage this fires only once that is back.
      - alert: InboxRefusingAsBusy
        expr: increase(inbox_ingress_refused_busy_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Webhooks for {{ $labels.inbox }} got 503, since they could not be stored in time.
            If their sender does not retry by itself, have it deliver them again.

      # Conflicts that are dropped, as the inbox's setting on-conflict asks, are left out.
      - alert: InboxIdConflicts
        expr: >
          increase((inbox_ingress_conflict_total - inbox_ingress_conflict_dropped_total)[1h:1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            A publisher to {{ $labels.inbox }} gives one id to different messages.
            inbox-dlq list --reason conflict shows the later ones.

      # The second part is for a standby, where the counter cannot move.
      - alert: InboxDepthsUnknown
        expr: >
          increase(inbox_diagnostics_unavailable_total[10m]) > 2
          or (inbox_processor_state unless last_over_time(inbox_processor_workers[10m]))
        labels: {severity: warning}
        annotations:
          summary: "The depths of {{ $labels.inbox }} cannot be read, which blinds the other alerts."

      - alert: InboxMetricsMissing
        expr: absent(inbox_processor_state)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "No inbox reports metrics. Is the database up, and inbox-serve?"
