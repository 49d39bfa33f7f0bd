-- Cancelling. A waiting message becomes a dead letter at once. A leased message is only marked in
-- its lease, so that the next message of its key cannot start before its handler has stopped.

-- Cancel waiting messages, and return how many were changed. A dead letter that holds up its key
-- stays a dead letter, but releases the key, and counts as changed.
CREATE FUNCTION inbox.cancel(p_inbox text, p_seqs bigint[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list := inbox.lock_keys_of(p_inbox, p_seqs);
    holders bigint[] := ARRAY(
        SELECT seq FROM inbox.dead WHERE seq = ANY (p_seqs) AND inbox.heads_key(seq));
    taken bigint[];
BEGIN
    WITH buried AS (
        INSERT INTO inbox.dead (seq, dead_at, attempt, inbox, reason)
        SELECT o_seq, statement_timestamp(), o_attempt, p_inbox, 'cancelled'
        FROM inbox.withdraw_waiting(inbox.set_of(p_seqs))
        RETURNING seq
    )
    SELECT holders || ARRAY(SELECT seq FROM buried) INTO taken;
    PERFORM inbox.advance_keys(p_inbox, taken);
    PERFORM inbox.delete_idle_keys(p_inbox, locked);
    RETURN cardinality(taken);
END $$;

-- Mark the leased messages among `p_seqs` as cancelled, and return them.
CREATE FUNCTION inbox.mark_cancelled(p_seqs int8multirange) RETURNS int8multirange
LANGUAGE plpgsql AS $$
DECLARE
    l inbox.lease;
    marked int8multirange := '{}';
BEGIN
    FOREACH l IN ARRAY ARRAY(SELECT held FROM inbox.lease held WHERE seqs && p_seqs
                             ORDER BY worker, serial, part FOR UPDATE)
    LOOP
        UPDATE inbox.lease SET cancelled = coalesce(cancelled, '{}') + seqs * p_seqs
        WHERE (worker, serial, part) = (l.worker, l.serial, l.part);
        marked := marked + l.seqs * p_seqs;
    END LOOP;
    RETURN marked;
END $$;

-- Cancel messages, whether they are waiting or leased. Leases are locked before keys, which is the
-- order that a worker uses. A message that moves between the two steps is caught in the next round.
-- `total` includes the leased messages, which are returned in `marked`.
CREATE FUNCTION inbox.cancel_running(p_inbox text, p_seqs bigint[], OUT total bigint,
                                     OUT marked int8multirange) LANGUAGE plpgsql AS $$
DECLARE
    open int8multirange := inbox.set_of(p_seqs);
BEGIN
    total := 0;
    marked := '{}';
    WHILE open <> '{}' LOOP
        marked := marked + inbox.mark_cancelled(open);
        open := open - marked;
        total := total + inbox.cancel(p_inbox, ARRAY(SELECT inbox.members(open)));
        open := inbox.set_of(ARRAY(
            SELECT seq FROM inbox.message m
            WHERE seq = ANY (ARRAY(SELECT inbox.members(inbox.unfinished(open))))
              AND (SELECT true FROM inbox.dead WHERE seq = m.seq) IS NULL));
    END LOOP;
    total := total + inbox.size(marked);
END $$;

-- The messages whose handlers a worker must stop, since they were cancelled or erased.
CREATE FUNCTION inbox.called_off(p_worker uuid) RETURNS TABLE (o_seq bigint, o_serial bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT inbox.members(seqs * cancelled), serial FROM inbox.lease
    WHERE worker = p_worker AND cancelled IS NOT NULL
    UNION ALL
    SELECT seq, serial FROM inbox.recalled_lease WHERE worker = p_worker
    UNION ALL
    SELECT e.seq, l.serial
    FROM (SELECT seq FROM inbox.erasing OFFSET 0) e,
         LATERAL (SELECT serial FROM inbox.lease WHERE worker = p_worker AND seqs @> e.seq OFFSET 0) l;
END $$;

-- How many of these messages of the inbox are cancelled, and still leased.
CREATE FUNCTION inbox.count_stopping(p_inbox text, p_seqs int8multirange) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(inbox.size(seqs * cancelled * p_seqs)), 0) FROM inbox.lease
            WHERE inbox = p_inbox AND cancelled IS NOT NULL);
END $$;
