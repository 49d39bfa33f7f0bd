-- The messages of one call of inbox.lease_due. Zeros are sent as NULLs, which cost less. A worker
-- runs a cohort together in one process, which is meant only for the suspects of a handler's
-- failure. So the cohort of a crash's suspects (see code/51-crashes.sql) is not sent.
SELECT m.seq, m.accepted_at, m.visible_at, m.expires_at, m.supersede, nullif(m.priority, 0),
       nullif(m.tenant, ''), m.id, m.type, m.version, m.key, m.content_type, m.correlation_id,
       m.causation_id, m.traceparent, m.tracestate, m.headers, m.payload_kind, m.payload,
       l.earlier, l.charges, l.suspicion, l.cohort, nullif(l.in_vain @> m.seq, false)
FROM (SELECT unnest(seqs) AS r, nullif(attempt - 1, 0) AS earlier, nullif(charges, 0) AS charges,
             nullif(suspicion, 0) AS suspicion,
             CASE WHEN crashes = 0 THEN nullif(cohort, 0) END AS cohort, in_vain
      FROM (SELECT *, CASE WHEN attempt > 1 THEN inbox.holds_in_vain(inbox, seqs) END AS in_vain
            FROM inbox.lease WHERE worker = $1 AND serial = $2 OFFSET 0) parts OFFSET 0) l,
     LATERAL (SELECT * FROM inbox.message WHERE seq >= lower(l.r) AND seq < upper(l.r) OFFSET 0) m
