-- Pausing, resuming and draining.

CREATE FUNCTION inbox.set_state(p_inbox text, p_state text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(inbox.cutoff_lock(p_inbox)) WHERE p_state = 'draining';
    PERFORM pg_advisory_xact_lock(inbox.state_lock(p_inbox));
    PERFORM inbox.create_inbox(p_inbox);
    UPDATE inbox.inbox
    SET state = p_state, drain_cutoff = CASE p_state WHEN 'draining' THEN clock_timestamp() END
    WHERE name = p_inbox;
END $$;

-- How many erased messages the inbox's workers may still be running.
CREATE FUNCTION inbox.count_recalled(p_inbox text) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT count(*) FROM inbox.worker w JOIN inbox.recalled_lease r ON r.worker = w.id
    WHERE w.inbox = p_inbox
$$;

-- The sizes of the tickets that were due by a drain's cutoff, and a 1 for each arrival (see
-- 33-arrivals.sql) that will get such a ticket. Paused tenants are left out, since a drain does not
-- wait for them.
CREATE FUNCTION inbox.due_by(p_inbox text, p_cutoff timestamptz) RETURNS TABLE (size integer)
LANGUAGE sql STABLE AS $$
    SELECT size FROM (
        SELECT size, tenant FROM inbox.ticket
        WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox AND due_at <= p_cutoff
        UNION ALL
        SELECT size, tenant FROM inbox.ticket WHERE parked AND inbox = p_inbox AND due_at <= p_cutoff
        UNION ALL
        SELECT size, tenant FROM inbox.ticket
        WHERE NOT ready AND size > 0 AND inbox = p_inbox AND due_at <= p_cutoff
        UNION ALL
        SELECT 1, tenant FROM inbox.arrival a, inbox.arrival_state(a)
        WHERE inbox = p_inbox AND inbox <> '' AND due_at <= p_cutoff AND state <> 'blocked') due
    WHERE (SELECT concurrency = 0 FROM inbox.limits_of(p_inbox, due.tenant)) IS NOT TRUE
$$;

-- Pause a draining inbox once every message that was due has had its attempt. Returns the state.
CREATE FUNCTION inbox.finish_drain(p_inbox text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    -- One statement, and so one snapshot: a message is seen in its ticket or in its lease.
    UPDATE inbox.inbox i SET state = 'paused', drain_cutoff = NULL
    WHERE name = p_inbox AND state = 'draining'
      AND NOT EXISTS (SELECT FROM inbox.due_by(p_inbox, i.drain_cutoff))
      AND NOT EXISTS (SELECT FROM inbox.lease WHERE inbox = p_inbox)
      AND inbox.count_recalled(p_inbox) = 0;
    RETURN (SELECT state FROM inbox.inbox WHERE name = p_inbox);
END $$;

-- How far a pause or a drain has come. This also takes back expired leases and ends a completed
-- drain, since there may be no worker left to do so. `due` counts the messages that a drain has yet
-- to start.
CREATE FUNCTION inbox.progress(p_inbox text, OUT o_state text, OUT leased bigint, OUT due bigint,
                               OUT workers bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM inbox.reap(p_inbox);
    PERFORM inbox.finish_drain(p_inbox);
    SELECT state,
           (SELECT coalesce(sum(inbox.size(seqs)), 0) FROM inbox.lease WHERE inbox = p_inbox)
               + inbox.count_recalled(p_inbox),
           (SELECT coalesce(sum(size), 0) FROM inbox.due_by(p_inbox, i.drain_cutoff)
            WHERE i.drain_cutoff IS NOT NULL),
           (SELECT count(*) FROM inbox.worker WHERE inbox = p_inbox)
    INTO o_state, leased, due, workers
    FROM inbox.inbox i WHERE name = p_inbox;
END $$;
