-- No row if nothing was handed over.
SELECT o_limits_revision, o_has_retention, now(),
       m.seq, m.accepted_at, m.visible_at, m.expires_at, m.supersede, m.priority,
       nullif(m.tenant, ''), m.id, m.type, m.version, m.key, m.content_type, m.correlation_id,
       m.causation_id, m.traceparent, m.tracestate, m.headers, m.payload_kind, m.payload
FROM inbox.hand_over($1, $2, $3, $4, $5, $6, $7, $8),
     LATERAL (SELECT * FROM inbox.message WHERE seq = o_seq OFFSET 0) m
