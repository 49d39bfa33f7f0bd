-- Where each message is, in the words of the manual.

CREATE OR REPLACE FUNCTION inbox.ticket_state(due_at timestamptz, charges integer, suspicion integer)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN due_at <= statement_timestamp() THEN 'ready'
                WHEN charges > 0 OR suspicion > 0 THEN 'retrying'
                ELSE 'scheduled' END
$$;

-- The state that an arrival (see 33-arrivals.sql) will have once it is enqueued. The view
-- inbox.messages repeats this logic, because a function would run with the rights of the view's
-- reader. This returns a table so that the planner inlines it.
CREATE FUNCTION inbox.arrival_state(a inbox.arrival) RETURNS TABLE (state text)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN a.seq > (SELECT seq FROM inbox.arrival b
                              WHERE (b.key, b.tenant, b.inbox) = (a.key, a.tenant, a.inbox)
                              ORDER BY seq LIMIT 1)
                  OR (SELECT true FROM inbox.key k
                      WHERE (k.inbox, k.key, k.tenant) = (a.inbox, a.key, a.tenant) LIMIT 1)
                THEN 'blocked' ELSE inbox.ticket_state(a.due_at, 0, 0) END
$$;

-- The tickets that hold any of these messages. The index ticket_seqs leaves out tickets of one
-- message, so every search by seq must use this function or inbox.lock_tickets. The view
-- inbox.messages repeats this logic.
CREATE FUNCTION inbox.tickets_of(p_seqs int8multirange) RETURNS SETOF inbox.ticket
LANGUAGE sql STABLE AS $$
    SELECT * FROM inbox.ticket WHERE size > 1 AND seqs && p_seqs
    UNION ALL
    SELECT single.* FROM unnest(p_seqs) r, LATERAL (
        SELECT * FROM inbox.ticket
        WHERE size = 1 AND first_seq >= lower(r) AND first_seq < upper(r) OFFSET 0) single
$$;

-- Cut a set of seqs into the pieces that rows of inbox.finished should hold. The index knows only a
-- set's bounds, so a lookup reads every row whose bounds enclose the seq. A sparse set is therefore
-- cut so that each piece's gaps lie within one block of 256 seqs. Few rows then enclose any one
-- seq.
CREATE FUNCTION inbox.pieces(p_seqs int8multirange) RETURNS SETOF int8multirange
LANGUAGE plpgsql IMMUTABLE ROWS 1 AS $$
BEGIN
    IF p_seqs = multirange(range_merge(p_seqs))
       OR upper(p_seqs) - lower(p_seqs) <= 16 * inbox.size(p_seqs) THEN
        RETURN NEXT p_seqs;
    ELSE
        RETURN QUERY SELECT range_agg(r) FROM unnest(p_seqs) r GROUP BY lower(r) >> 8;
    END IF;
END $$;

-- One row per message, for SQL users. inbox-stat(1) describes the columns. A plain join of sets to
-- messages would be quadratic whenever the statistics are wrong, so each message's state is looked
-- up separately, in the likeliest tables first. OFFSET 0 keeps the LIMIT from tempting the planner
-- into a sequential scan. ANY makes the lookups bitmap scans, which are safe from the fault that
-- inbox.places describes.
CREATE OR REPLACE VIEW inbox.messages AS
SELECT m.inbox, nullif(m.tenant, '') AS tenant, m.id, m.seq, p.state, p.reason, p.attempt, m.type,
       m.version::json #>> '{}' AS version, m.key, m.priority, m.accepted_at, m.visible_at,
       p.due_at, p.dead_at, p.done_at,
       (SELECT error FROM inbox.failure f WHERE f.seq = m.seq ORDER BY number DESC LIMIT 1),
       m.content_type, m.correlation_id, m.causation_id, m.traceparent, m.tracestate,
       m.headers::json,
       CASE m.payload_kind WHEN 'j' THEN convert_from(m.payload, 'UTF8')::json END AS payload,
       m.payload AS payload_bytes, m.expires_at, m.supersede IS TRUE AS supersede,
       (SELECT value::json FROM inbox.result r WHERE r.seq = m.seq) AS result
FROM inbox.message m LEFT JOIN LATERAL (
    (SELECT CASE outcome WHEN 'done' THEN 'done' ELSE 'removed' END AS state,
            nullif(outcome, 'done') AS reason, attempt, NULL::timestamptz AS due_at,
            NULL::timestamptz AS dead_at, done_at
     FROM inbox.finished WHERE seqs @> ANY (ARRAY[m.seq]) OFFSET 0)
    UNION ALL
    (SELECT inbox.ticket_state(due_at, charges, suspicion), NULL, attempt, due_at, NULL, NULL
     FROM (SELECT * FROM inbox.ticket WHERE first_seq = m.seq
           UNION ALL
           SELECT * FROM inbox.ticket WHERE size > 1 AND seqs @> ANY (ARRAY[m.seq])) t OFFSET 0)
    UNION ALL
    SELECT 'dead', reason, attempt, NULL, dead_at, NULL FROM inbox.dead WHERE seq = m.seq
    UNION ALL
    SELECT 'blocked', NULL, attempt, due_at, NULL, NULL FROM inbox.blocked WHERE seq = m.seq
    UNION ALL
    SELECT 'leased', NULL, attempt, NULL, NULL, NULL FROM inbox.lease WHERE seqs @> m.seq
    UNION ALL
    SELECT CASE WHEN seq > (SELECT seq FROM inbox.arrival b
                            WHERE (b.key, b.tenant, b.inbox) = (a.key, a.tenant, a.inbox)
                            ORDER BY seq LIMIT 1)
                  OR (SELECT true FROM inbox.key k
                      WHERE (k.inbox, k.key, k.tenant) = (a.inbox, a.key, a.tenant) LIMIT 1)
                THEN 'blocked' ELSE inbox.ticket_state(due_at, 0, 0) END,
           NULL, 0, due_at, NULL, NULL
    FROM inbox.arrival a WHERE (a.key, a.tenant, a.inbox, a.seq) = (m.key, m.tenant, m.inbox, m.seq)
    LIMIT 1
) p ON true;
