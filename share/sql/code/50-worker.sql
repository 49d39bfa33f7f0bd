-- A worker's life: it joins, renews and leaves.

CREATE FUNCTION inbox.join(p_worker uuid, p_inbox text, p_tenant text, p_host text, p_pid integer,
                           p_lease_ms bigint, p_max_attempts integer, p_hold_key boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(inbox.state_lock(p_inbox)); -- wait out a drop of the inbox
    PERFORM inbox.create_inbox(p_inbox), inbox.mend_sequence();
    INSERT INTO inbox.worker (id, started_at, seen_at, expires_at, pid, max_attempts, hold_key,
                              inbox, tenant, host)
    VALUES (p_worker, now(), now(), clock_timestamp() + inbox.ms(p_lease_ms), p_pid,
            p_max_attempts, p_hold_key, p_inbox, p_tenant, p_host)
    ON CONFLICT DO NOTHING;
END $$;

-- The heartbeat. Returns the worker's inbox.
CREATE FUNCTION inbox.renew(p_worker uuid, p_lease_ms bigint) RETURNS inbox.inbox
LANGUAGE plpgsql AS $$
DECLARE
    v_inbox text;
BEGIN
    UPDATE inbox.worker
    SET seen_at = clock_timestamp(), expires_at = clock_timestamp() + inbox.ms(p_lease_ms)
    WHERE id = p_worker AND expires_at > clock_timestamp()
    RETURNING inbox INTO v_inbox;
    IF NOT FOUND THEN
        RAISE 'the lease has expired' USING ERRCODE = 'IB001';
    END IF;
    RETURN (SELECT i FROM inbox.inbox i WHERE name = v_inbox);
END $$;

-- The fence: raise IB001 unless the worker's leases are still valid. The lock on the worker's row
-- keeps inbox.reap from taking them back until this transaction ends.
CREATE FUNCTION inbox.fence(p_worker uuid) RETURNS inbox.worker LANGUAGE plpgsql AS $$
DECLARE
    w inbox.worker;
BEGIN
    SELECT * INTO w FROM inbox.worker
    WHERE id = p_worker AND expires_at > clock_timestamp() FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE 'the lease has expired' USING ERRCODE = 'IB001';
    END IF;
    RETURN w;
END $$;

-- Put messages that have left their lease back in tickets (see 24-tickets.sql), to wait again.
-- Messages that were erased meanwhile are recorded as erased instead, and the messages in
-- `cancelled` become dead letters.
CREATE FUNCTION inbox.requeue(p_inbox text, entries inbox.entry[], cancelled int8multirange)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    erased bigint[] := ARRAY(SELECT seq FROM inbox.erasing
                             WHERE seq = ANY (ARRAY(SELECT seq FROM unnest(entries))));
BEGIN
    IF erased <> '{}' THEN
        PERFORM inbox.record_erased(p_inbox, ARRAY(
            SELECT e FROM unnest(entries) e WHERE e.seq = ANY (erased)));
        entries := ARRAY(SELECT e FROM unnest(entries) e WHERE e.seq <> ALL (erased));
    END IF;
    IF cancelled <> '{}' THEN
        INSERT INTO inbox.dead (seq, dead_at, attempt, inbox, reason)
        SELECT seq, clock_timestamp(), attempt, p_inbox, 'cancelled'
        FROM unnest(entries) WHERE cancelled @> seq;
        PERFORM inbox.advance_keys(p_inbox, ARRAY(
            SELECT seq FROM unnest(entries) WHERE cancelled @> seq));
        entries := ARRAY(SELECT e FROM unnest(entries) e WHERE NOT cancelled @> e.seq);
    END IF;
    PERFORM inbox.issue(p_inbox, entries);
END $$;

-- Give back what the worker leased in the call of inbox.lease_due numbered `p_serial`, or in all
-- calls if that is NULL. No failure is counted. With `p_unseen`, the messages reached no handler,
-- so the attempt is not counted either.
CREATE FUNCTION inbox.give_back(p_worker uuid, p_serial bigint, p_unseen boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    entries inbox.entry[];
    v_inbox text := (SELECT inbox FROM inbox.lease WHERE worker = p_worker LIMIT 1);
    v_cancelled int8multirange;
BEGIN
    PERFORM inbox.end_runs(p_worker, v_inbox, nullif(ARRAY[p_serial], '{NULL}'), p_unseen::integer)
    WHERE v_inbox IS NOT NULL;
    WITH ended AS (
        DELETE FROM inbox.lease WHERE worker = p_worker AND serial = coalesce(p_serial, serial)
        RETURNING *
    )
    SELECT array_agg(ROW(seq, due_at, attempt - p_unseen::integer, charges, suspicion, crashes,
                         cohort, NULL, due_since)::inbox.entry),
           range_agg(inbox.one(seq)) FILTER (WHERE cancelled @> seq)
    INTO entries, v_cancelled FROM ended, inbox.members(seqs) seq;
    PERFORM inbox.requeue(v_inbox, entries, v_cancelled);
    DELETE FROM inbox.recalled_lease WHERE worker = p_worker AND serial = coalesce(p_serial, serial);
END $$;

-- The worker never got the answer to a call of inbox.lease_due. Undo that call, or have it refused
-- if it has yet to run.
CREATE FUNCTION inbox.void_lease(p_worker uuid, p_serial bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM inbox.worker WHERE id = p_worker FOR UPDATE;
    UPDATE inbox.worker SET voided = p_serial WHERE id = p_worker;
    PERFORM inbox.give_back(p_worker, p_serial, true);
    DELETE FROM inbox.permit WHERE (worker, serial) = (p_worker, p_serial);
END $$;

-- Delete the hold of a worker that is gone, and close its permits (see 27-permits.sql). The
-- messages that they covered may have started at any time until now, so they count as starting now.
CREATE FUNCTION inbox.forget_worker(p_worker uuid, p_inbox text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM inbox.hold WHERE (inbox, scope) = (p_inbox, inbox.worker_scope(p_worker));
    IF EXISTS (SELECT FROM inbox.permit WHERE worker = p_worker) THEN
        PERFORM inbox.report_starts(p_worker);
    END IF;
END $$;

-- Remove a worker whose handlers have all ended. Any messages that it still holds were interrupted,
-- and are given back without a counted failure.
CREATE FUNCTION inbox.leave(p_worker uuid, p_inbox text, p_counts jsonb, p_lost boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM inbox.worker WHERE id = p_worker;
    IF FOUND AND p_lost THEN -- if inbox.reap came first, it has counted the loss
        PERFORM inbox.count(p_inbox, '{"lease_lost": 1}');
    END IF;
    PERFORM inbox.give_back(p_worker, NULL, false), inbox.forget_worker(p_worker, p_inbox);
    IF p_counts IS NOT NULL THEN
        PERFORM inbox.count(p_inbox, p_counts);
    END IF;
END $$;
