-- A page of messages, or one row with no seq if the page is empty. $18 asks for payloads, and $19
-- is how many errors to return for each message.
WITH given AS MATERIALIZED (
    SELECT ROW($1::text, $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[],
               $8::text[], $9::text[], $10::bytea, tstzrange($11, $12),
               tstzrange($13, $14))::inbox.filter AS f
)
SELECT page.cut, m.seq, m.accepted_at, m.visible_at, m.expires_at, m.supersede, m.priority,
       m.tenant, m.id, m.type, m.version, m.key, m.content_type, m.correlation_id, m.causation_id,
       m.traceparent, m.tracestate,
       CASE WHEN $18 THEN m.headers END, m.payload_kind, CASE WHEN $18 THEN m.payload END,
       m.inbox, p.attempt, p.state, p.reason, p.at, e.errors, o.payload_kind, o.payload,
       (SELECT id FROM inbox.conflict_claim WHERE seq = p.seq),
       CASE WHEN p.state = 'dead' AND m.key IS NOT NULL THEN inbox.heads_key(p.seq) END,
       m.payload IS NULL,
       CASE WHEN $18 AND p.state = 'done' THEN (SELECT value FROM inbox.result WHERE seq = p.seq) END
FROM given
CROSS JOIN LATERAL inbox.find(f, $15, $16, $17) page
LEFT JOIN LATERAL (SELECT inbox.members(seqs) AS seq, state, reason, attempt, at
                   FROM inbox.places(f, page.matches) OFFSET 0) p ON true
LEFT JOIN LATERAL (SELECT * FROM inbox.message WHERE seq = p.seq OFFSET 0) m ON true
LEFT JOIN LATERAL (SELECT * FROM inbox.errors(p.seq, $19) WHERE $19 > 0 OFFSET 0) e ON true
LEFT JOIN LATERAL (SELECT * FROM inbox.original WHERE $18 AND seq = p.seq OFFSET 0) o ON true
