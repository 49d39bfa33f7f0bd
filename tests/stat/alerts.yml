# For promtool test rules. Each inbox is ill in the way that its name says.
rule_files: [../../share/service/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'inbox_processor_state{inbox="well"}', values: 0x70}
      - {series: 'inbox_processor_workers{inbox="well"}', values: 0x70}
      - {series: 'inbox_queue_depth{inbox="well",state="ready"}', values: 0x70}
      - {series: 'inbox_queue_depth{inbox="well",state="dead"}', values: 0x70}
      - {series: 'inbox_queue_oldest_unfinished_age_seconds{inbox="well"}', values: 5x70}
      - {series: 'inbox_processor_failed_total{inbox="well"}', values: 0+1x70}
      - {series: 'inbox_processor_succeeded_total{inbox="well"}', values: 0+9x70}
      - {series: 'inbox_ingress_last_seen_age_seconds{inbox="well"}', values: 60x70}
      - {series: 'inbox_ingress_conflict_total{inbox="well"}', values: 7+1x70}
      - {series: 'inbox_ingress_conflict_dropped_total{inbox="well"}', values: 0+1x70}

      - {series: 'inbox_processor_state{inbox="retrying"}', values: 0x70}
      - {series: 'inbox_processor_workers{inbox="retrying"}', values: 1x70}
      - {series: 'inbox_queue_depth{inbox="retrying",state="ready"}', values: 0x70}
      - {series: 'inbox_queue_oldest_ready_age_seconds{inbox="retrying"}', values: 0x70}
      - {series: 'inbox_queue_oldest_unfinished_age_seconds{inbox="retrying"}', values: 0+60x70}

      - {series: 'inbox_ingress_last_seen_age_seconds{inbox="unfed"}', values: 0+60x70}
      - {series: 'inbox_ingress_last_seen_age_seconds{inbox="retired"}', values: 84000+60x70}

      - {series: 'inbox_processor_state{inbox="locked standby"}', values: 0x70}
      - {series: 'inbox_processor_workers{inbox="locked standby"}', values: 1x10}
      - {series: 'inbox_diagnostics_unavailable_total{inbox="locked standby"}', values: 0x70}

      - {series: 'inbox_processor_state{inbox="paused"}', values: 1x70}
      - {series: 'inbox_processor_workers{inbox="paused"}', values: 0x70}
      - {series: 'inbox_queue_depth{inbox="paused",state="ready"}', values: 9x70}
      - {series: 'inbox_queue_oldest_unfinished_age_seconds{inbox="paused"}', values: 0+60x70}

      - {series: 'inbox_processor_state{inbox="deserted"}', values: 0x70}
      - {series: 'inbox_processor_workers{inbox="deserted"}', values: 0x70}
      - {series: 'inbox_queue_depth{inbox="deserted",state="ready"}', values: 9x70}
      - {series: 'inbox_queue_oldest_unfinished_age_seconds{inbox="deserted"}', values: 0+60x70}
      - {series: 'inbox_queue_oldest_unpaused_age_seconds{inbox="deserted"}', values: 0+60x70}
      - {series: 'inbox_queue_stopped_messages{inbox="deserted",cause="tenant_paused"}', values: 0x70}

      - {series: 'inbox_processor_state{inbox="paused tenant"}', values: 0x70}
      - {series: 'inbox_processor_workers{inbox="paused tenant"}', values: 0x70}
      - {series: 'inbox_queue_depth{inbox="paused tenant",state="ready"}', values: 9x70}
      - {series: 'inbox_queue_stopped_messages{inbox="paused tenant",cause="tenant_paused"}', values: 9x70}
      - {series: 'inbox_queue_oldest_unfinished_age_seconds{inbox="paused tenant"}', values: 0+60x70}
      - {series: 'inbox_queue_oldest_unpaused_age_seconds{inbox="paused tenant"}', values: 0x70}

      - {series: 'inbox_processor_holds{inbox="cut off",scope="worker"}', values: 1x55 0 1x14}
      - {series: 'inbox_processor_holds{inbox="well",scope="worker"}', values: 0x60 1x2 0x7}

      - {series: 'inbox_ingress_refused_signature_total{inbox="wrong secret"}', values: 0+1x70}
      - {series: 'inbox_ingress_refused_busy_total{inbox="wrong secret"}', values: 0x70}
      - {series: 'inbox_ingress_refused_signature_total{inbox="quiet sender"}',
         values: 0x20 1x10 2x20 3x17}
      - {series: 'inbox_ingress_refused_signature_total{inbox="well"}', values: 40x30 41x30 42x8}
      - {series: 'inbox_ingress_refused_busy_total{inbox="well"}', values: 0x30 9x39}
      - {series: 'inbox_ingress_refused_signature_total{inbox="slow commit"}', values: 0x70}
      - {series: 'inbox_ingress_refused_busy_total{inbox="slow commit"}', values: 0x60 1x9}

      - {series: 'inbox_queue_depth{inbox="failing",state="dead"}', values: 1x70}
      - {series: 'inbox_processor_failed_total{inbox="failing"}', values: 0+9x70}
      - {series: 'inbox_processor_succeeded_total{inbox="failing"}', values: 0+1x70}
      - {series: 'inbox_processor_lease_lost_total{inbox="failing"}', values: 0+1x70}
      - {series: 'inbox_processor_persist_rejected_total{inbox="failing"}', values: 0x70}
      - {series: 'inbox_processor_persist_failed_total{inbox="failing"}', values: 0x70}
      - {series: 'inbox_ingress_batch_flush_failed_total{inbox="failing"}', values: 0x70}
      - {series: 'inbox_ingress_ack_failed_after_accept_total{inbox="failing"}', values: 0+1x70}
      - {series: 'inbox_ingress_conflict_total{inbox="failing"}', values: 0+1x70}
      - {series: 'inbox_ingress_conflict_dropped_total{inbox="failing"}', values: 0x70}
      - {series: 'inbox_diagnostics_unavailable_total{inbox="failing"}', values: 0+1x70}
    promql_expr_test:
      - expr: count by (alertname, inbox) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="InboxLeftPaused",inbox="paused"}'}
          - {value: 1, labels: '{alertname="InboxTenantLeftPaused",inbox="paused tenant"}'}
          - {value: 1, labels: '{alertname="InboxWorkerHeld",inbox="cut off"}'}
          - {value: 1, labels: '{alertname="InboxBackingUp",inbox="deserted"}'}
          - {value: 1, labels: '{alertname="InboxBackingUp",inbox="retrying"}'}
          - {value: 1, labels: '{alertname="InboxIngesterGone",inbox="unfed"}'}
          - {value: 1, labels: '{alertname="InboxDepthsUnknown",inbox="locked standby"}'}
          - {value: 1, labels: '{alertname="InboxHasNoWorker",inbox="deserted"}'}
          - {value: 1, labels: '{alertname="InboxRefusingSignatures",inbox="wrong secret"}'}
          - {value: 1, labels: '{alertname="InboxRefusingSignatures",inbox="quiet sender"}'}
          - {value: 1, labels: '{alertname="InboxRefusingAsBusy",inbox="slow commit"}'}
          - {value: 1, labels: '{alertname="InboxHasDeadLetters",inbox="failing"}'}
          - {value: 1, labels: '{alertname="InboxHandlersFailing",inbox="failing"}'}
          - {value: 1, labels: '{alertname="InboxLosingOutcomes",inbox="failing"}'}
          - {value: 1, labels: '{alertname="InboxIngestFailing",inbox="failing"}'}
          - {value: 1, labels: '{alertname="InboxIdConflicts",inbox="failing"}'}
          - {value: 1, labels: '{alertname="InboxDepthsUnknown",inbox="failing"}'}
      - expr: count by (inbox, severity) (ALERTS{alertstate="firing",severity="page"})
        eval_time: 15m
        exp_samples:
          - {value: 2, labels: '{inbox="deserted",severity="page"}'}
          - {value: 1, labels: '{inbox="retrying",severity="page"}'}
          - {value: 1, labels: '{inbox="unfed",severity="page"}'}
          - {value: 1, labels: '{inbox="retired",severity="page"}'}
      - expr: count by (alertname) (ALERTS{alertname="InboxMetricsMissing",alertstate="firing"})
        eval_time: 85m
        exp_samples:
          - {value: 1, labels: '{alertname="InboxMetricsMissing"}'}
