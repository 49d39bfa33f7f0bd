-- Handing a key over from one message to the next. When a key's messages are quick to handle, its
-- throughput is bound by the store's work between them. A handover does in one transaction what
-- inbox.settle and inbox.lease_due would do in two, with no ticket in between. It ignores the rest
-- of the inbox, so the worker must call inbox.lease_due again soon.

-- Record `p_done` as done, and lease the next message of its key under the serial `p_serial`.
-- `p_done` must be the only message in its lease row. If the next message is not due, or anything
-- else is out of the ordinary, change nothing and return no seq. The next message must fit in a
-- socket's buffer, since it is sent to the worker before the commit.
CREATE FUNCTION inbox.hand_over(p_worker uuid, p_serial bigint, p_inbox text, p_tenant text,
                                p_key text, p_done bigint, p_done_serial bigint, p_counts jsonb,
                                OUT o_seq bigint, OUT o_limits_revision bigint,
                                OUT o_has_retention boolean)
LANGUAGE plpgsql AS $$
DECLARE
    done int8multirange := int8multirange(inbox.one(p_done));
    lease_row tid;
    key_row tid;
    done_attempt integer;
    done_place bigint;
    next_place bigint;
    next_due timestamptz;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(inbox.state_lock(p_inbox));
    SELECT i.limits_revision, inbox.has_retention(i), l.ctid, l.attempt, k.ctid, k.place
    INTO o_limits_revision, o_has_retention, lease_row, done_attempt, key_row, done_place
    FROM inbox.inbox i, inbox.worker w, inbox.lease l, inbox.key k
    WHERE i.name = p_inbox AND i.state = 'running'
      AND num_nonnulls(i.concurrency, i.rate_starts, i.tenant_concurrency, i.tenant_rate_starts) = 0
      AND NOT EXISTS (SELECT FROM inbox.tenant_limit WHERE inbox = p_inbox)
      AND NOT EXISTS (SELECT FROM inbox.hold WHERE inbox = p_inbox)
      AND w.id = p_worker AND w.expires_at > clock_timestamp() AND w.voided < p_serial
      AND (l.worker, l.serial) = (p_worker, p_done_serial) AND l.seqs = done
      AND (k.inbox, k.key, k.tenant) = (p_inbox, p_key, p_tenant) AND k.head = p_done
    FOR KEY SHARE OF w FOR UPDATE OF l, k;
    DELETE FROM inbox.blocked b
    WHERE ctid = (SELECT ctid FROM inbox.blocked
                  WHERE (inbox, key, tenant) = (p_inbox, p_key, p_tenant) AND place > done_place
                  ORDER BY place LIMIT 1)
      AND due_at <= now() AND attempt = 0
      AND (SELECT inbox.weight(payload, headers) FROM inbox.message WHERE seq = b.seq) <= 32768
    RETURNING seq, place, due_at INTO o_seq, next_place, next_due;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE inbox.key SET head = o_seq, place = next_place WHERE ctid = key_row;
    UPDATE inbox.lease
    SET (serial, seqs, attempt, due_at, due_since, charges, suspicion, crashes, cohort, cancelled) =
        (p_serial, int8multirange(inbox.one(o_seq)), 1, next_due, next_due, 0, 0, 0, 0, NULL)
    WHERE ctid = lease_row;
    INSERT INTO inbox.finished (first_seq, done_at, attempt, inbox, seqs)
    VALUES (p_done, clock_timestamp(), done_attempt, p_inbox, done);
    PERFORM inbox.count(p_inbox, coalesce(p_counts, '{}') || '{"succeeded": 1}');
END $$;
