-- The building blocks of an operator's changes: withdrawing messages, and wiping them. To withdraw
-- a message is to take it out of its place, the table that gives it its state (see
-- migrations/001.sql).

-- Keys, as inbox.lock_keys takes them.
CREATE TYPE inbox.key_list AS (tenants text[], keys text[]);

-- Lock the keys of these messages, and those of `p_more`. The transaction must pass the result to
-- inbox.enqueue or inbox.delete_idle_keys.
CREATE FUNCTION inbox.lock_keys_of(p_inbox text, p_seqs bigint[], p_more inbox.key_list DEFAULT NULL)
RETURNS inbox.key_list LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list;
BEGIN
    SELECT array_agg(tenant), array_agg(key) INTO locked
    FROM (SELECT tenant, key FROM inbox.message WHERE seq = ANY (p_seqs)
          UNION ALL SELECT * FROM unnest(p_more.tenants, p_more.keys)) given
    WHERE key IS NOT NULL;
    PERFORM inbox.lock_keys(p_inbox, locked.tenants, locked.keys);
    RETURN locked;
END $$;

-- Delete the rows of inbox.key that inbox.lock_keys_of created only in order to lock them.
CREATE FUNCTION inbox.delete_idle_keys(p_inbox text, locked inbox.key_list) RETURNS void
LANGUAGE sql AS $$ SELECT inbox.enqueue(p_inbox, '{}', (locked).tenants, (locked).keys) $$;

-- Lock and return the tickets that inbox.tickets_of finds. A ticket may shrink to one message while
-- this waits for its lock, so tickets of one message are looked for afterwards, in a separate
-- statement.
CREATE FUNCTION inbox.lock_tickets(p_seqs int8multirange) RETURNS SETOF inbox.ticket
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT * FROM inbox.ticket WHERE size > 1 AND seqs && p_seqs
                 ORDER BY first_seq + 0 FOR UPDATE; -- the + 0 avoids the primary key's index
    RETURN QUERY SELECT single.* FROM unnest(p_seqs) r, LATERAL (
        SELECT * FROM inbox.ticket WHERE size = 1 AND first_seq >= lower(r) AND first_seq < upper(r)
        ORDER BY first_seq FOR UPDATE) single;
END $$;

-- Withdraw the messages among `p_seqs` that are in tickets or blocked, and return them. Their keys
-- must be locked.
CREATE FUNCTION inbox.withdraw_waiting(p_seqs int8multirange)
RETURNS TABLE (o_seq bigint, o_attempt integer, o_due_at timestamptz) LANGUAGE plpgsql AS $$
DECLARE
    t inbox.ticket;
BEGIN
    LOOP
        FOR t IN SELECT * FROM inbox.lock_tickets(p_seqs) LOOP
            IF t.seqs <@ p_seqs THEN
                DELETE FROM inbox.ticket WHERE first_seq = t.first_seq;
            ELSE
                UPDATE inbox.ticket
                SET seqs = seqs - p_seqs, first_seq = lower(seqs - p_seqs),
                    size = inbox.size(seqs - p_seqs)
                WHERE first_seq = t.first_seq;
            END IF;
            RETURN QUERY SELECT inbox.members(t.seqs * p_seqs), t.attempt, t.due_at;
        END LOOP;
        -- While this waited for a lock, inbox.merge_fallen may have moved some of the messages into
        -- a new ticket.
        EXIT WHEN NOT EXISTS (SELECT FROM inbox.tickets_of(p_seqs));
    END LOOP;
    RETURN QUERY DELETE FROM inbox.blocked WHERE seq = ANY (ARRAY(SELECT inbox.members(p_seqs)))
                 RETURNING seq, attempt, due_at;
END $$;

-- Withdraw the messages among `p_seqs` that are leased, and return them. Their keys must be locked.
-- The worker's outcome for such a message will be skipped, and its sends refused. Until that
-- outcome comes, the message still counts as in flight.
CREATE FUNCTION inbox.withdraw_leased(p_seqs int8multirange)
RETURNS TABLE (o_seq bigint, o_attempt integer) LANGUAGE plpgsql AS $$
DECLARE
    l inbox.lease;
BEGIN
    FOREACH l IN ARRAY ARRAY(SELECT held FROM inbox.lease held WHERE seqs && p_seqs
                             ORDER BY worker, serial, part FOR UPDATE)
    LOOP
        IF l.seqs <@ p_seqs THEN
            DELETE FROM inbox.lease WHERE (worker, serial, part) = (l.worker, l.serial, l.part);
        ELSE
            UPDATE inbox.lease SET seqs = seqs - p_seqs
            WHERE (worker, serial, part) = (l.worker, l.serial, l.part);
        END IF;
        INSERT INTO inbox.recalled_lease (seq, worker, serial)
        SELECT inbox.members(l.seqs * p_seqs), l.worker, l.serial;
        RETURN QUERY SELECT inbox.members(l.seqs * p_seqs), l.attempt;
    END LOOP;
END $$;

-- Take a part out of a locked row of inbox.finished.
CREATE FUNCTION inbox.cut_finished(f inbox.finished, p_part int8multirange) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF f.seqs <@ p_part THEN
        DELETE FROM inbox.finished WHERE first_seq = f.first_seq;
    ELSE
        UPDATE inbox.finished SET seqs = seqs - p_part, first_seq = lower(seqs - p_part)
        WHERE first_seq = f.first_seq;
    END IF;
END $$;

-- Withdraw the messages among `p_seqs` that are finished, and return them. Their keys must be
-- locked. With `p_whole`, leave those that have lost their payloads. `done_removed` is counted
-- because the number of done messages is reported as the counter `succeeded` less that counter.
CREATE FUNCTION inbox.withdraw_finished(p_inbox text, p_seqs int8multirange, p_whole boolean = false)
RETURNS TABLE (o_seq bigint, o_attempt integer) LANGUAGE plpgsql AS $$
DECLARE
    f inbox.finished;
    done bigint := 0;
BEGIN
    FOREACH f IN ARRAY ARRAY(SELECT held FROM inbox.finished held
                             WHERE seqs && p_seqs AND (stripped AND p_whole) IS NOT TRUE FOR UPDATE)
    LOOP
        PERFORM inbox.cut_finished(f, p_seqs);
        done := done + CASE f.outcome WHEN 'done' THEN inbox.size(f.seqs * p_seqs) ELSE 0 END;
        RETURN QUERY SELECT inbox.members(f.seqs * p_seqs), f.attempt;
    END LOOP;
    PERFORM inbox.count(p_inbox, jsonb_build_object('done_removed', done)) WHERE done > 0;
END $$;

-- Record that these withdrawn messages have ended with this outcome.
CREATE FUNCTION inbox.record_removed(p_inbox text, p_entries inbox.entry[], p_outcome text,
                                     p_stripped boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    present timestamptz := clock_timestamp();
BEGIN
    INSERT INTO inbox.finished (first_seq, done_at, attempt, outcome, stripped, inbox, seqs)
    SELECT lower(piece), present, attempt, p_outcome, p_stripped, p_inbox, piece
    FROM (SELECT attempt, range_agg(inbox.one(seq)) AS seqs FROM unnest(p_entries)
          GROUP BY attempt) alike, inbox.pieces(seqs) piece;
END $$;

-- Record withdrawn messages as expired or superseded, and let the next message of each key run.
CREATE FUNCTION inbox.remove(p_inbox text, p_entries inbox.entry[], p_outcome text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality(p_entries) > 0 THEN
        PERFORM inbox.record_removed(p_inbox, p_entries, p_outcome, false);
        PERFORM inbox.advance_keys(p_inbox, ARRAY(SELECT seq FROM unnest(p_entries)));
        PERFORM inbox.count(p_inbox, jsonb_build_object(p_outcome, cardinality(p_entries)));
    END IF;
END $$;

-- Delete these messages' errors, original payloads and results.
CREATE FUNCTION inbox.drop_history(p_seqs bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM inbox.failure WHERE seq = ANY (p_seqs);
    DELETE FROM inbox.original WHERE seq = ANY (p_seqs);
    DELETE FROM inbox.result WHERE seq = ANY (p_seqs);
END $$;

-- Drop these messages' payloads, headers and history. Keep the fields that searches use, and
-- digests for comparing a later message that has the same id.
CREATE FUNCTION inbox.strip(p_seqs bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE inbox.message m SET payload = NULL, headers = NULL, digests = inbox.digests(m)
    WHERE seq = ANY (p_seqs);
    PERFORM inbox.drop_history(p_seqs);
END $$;

-- Drop everything about these messages except their identity and, with `p_keep_key`, their key.
CREATE FUNCTION inbox.wipe(p_seqs bigint[], p_keep_key boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE inbox.message
    SET payload = NULL, headers = NULL, type = NULL, version = NULL, content_type = NULL,
        correlation_id = NULL, causation_id = NULL, traceparent = NULL, tracestate = NULL,
        visible_at = NULL, expires_at = NULL, supersede = NULL, priority = 0, digests = NULL,
        key = CASE WHEN p_keep_key THEN key END
    WHERE seq = ANY (p_seqs);
    DELETE FROM inbox.conflict_claim WHERE seq = ANY (p_seqs);
    PERFORM inbox.drop_history(p_seqs);
END $$;
