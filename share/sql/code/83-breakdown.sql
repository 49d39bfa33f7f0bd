-- What is unfinished or dead, by tenant or by type. Nothing here looks at a finished message.

-- An inbox's unfinished messages and dead letters, as sets that each have one state. `tenant` is
-- NULL where it must be read from the messages' own rows. `since` is when the set fell due or will
-- fall due, and is NULL for dead letters.
CREATE FUNCTION inbox.unfinished_sets(p_inbox text)
RETURNS TABLE (seqs int8multirange, size integer, tenant text, state text, due_at timestamptz,
               since timestamptz) LANGUAGE sql STABLE AS $$
    SELECT seqs, size, tenant, inbox.ticket_state(due_at, charges, suspicion), due_at,
           least(due_since, due_at)
    FROM (SELECT * FROM inbox.ticket WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox
          UNION ALL
          SELECT * FROM inbox.ticket WHERE parked AND inbox = p_inbox
          UNION ALL
          SELECT * FROM inbox.ticket WHERE NOT ready AND size > 0 AND inbox = p_inbox) tickets
    UNION ALL
    SELECT multirange(inbox.one(seq)), 1, tenant, 'blocked', due_at, due_at
    FROM inbox.blocked WHERE inbox = p_inbox
    UNION ALL
    SELECT multirange(inbox.one(seq)), 1, tenant, state, due_at, due_at
    FROM inbox.arrival a, inbox.arrival_state(a) WHERE inbox = p_inbox AND inbox <> ''
    UNION ALL
    SELECT seqs, NULL, NULL, 'leased', due_at, least(due_since, due_at)
    FROM inbox.worker w, LATERAL (SELECT * FROM inbox.lease WHERE worker = w.id OFFSET 0) l
    WHERE w.inbox = p_inbox
    UNION ALL
    SELECT multirange(inbox.one(seq)), 1, NULL, 'dead', NULL, NULL
    FROM inbox.dead WHERE inbox = p_inbox
$$;

-- Count the messages in each state, by tenant or by type. A set carries the times of its oldest
-- member. So when a set is split by type, each message's times are raised to at least when that
-- message first fell due.
CREATE FUNCTION inbox.unfinished_by(p_inbox text, p_by_type boolean)
RETURNS TABLE (o_name text, o_ready bigint, o_scheduled bigint, o_blocked bigint, o_leased bigint,
               o_retrying bigint, o_dead bigint, o_ready_since timestamptz, o_since timestamptz)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT nullif(name, '')::text,
           sum(part.size) FILTER (WHERE state = 'ready'),
           sum(part.size) FILTER (WHERE state = 'scheduled'),
           sum(part.size) FILTER (WHERE state = 'blocked'),
           sum(part.size) FILTER (WHERE state = 'leased'),
           sum(part.size) FILTER (WHERE state = 'retrying'),
           sum(part.size) FILTER (WHERE state = 'dead'),
           min(greatest(due_at, first_due)) FILTER (WHERE state = 'ready'),
           min(greatest(since, first_due)) FILTER (WHERE state <> 'dead')
    FROM (SELECT * FROM inbox.unfinished_sets(p_inbox) OFFSET 0) s, LATERAL (
        SELECT s.tenant AS name, s.size, NULL::timestamptz AS first_due
        WHERE NOT p_by_type AND s.tenant IS NOT NULL
        UNION ALL
        SELECT m.* FROM (SELECT unnest(s.seqs) AS r) ranges, LATERAL (
            SELECT CASE WHEN p_by_type THEN type ELSE tenant END COLLATE "C", 1,
                   CASE WHEN p_by_type THEN greatest(accepted_at, visible_at) END
            FROM inbox.message WHERE seq >= lower(r) AND seq < upper(r) OFFSET 0) m
        WHERE p_by_type OR s.tenant IS NULL) part
    GROUP BY 1;
END $$;
