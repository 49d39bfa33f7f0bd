-- Handing a key over. A key whose messages are quick is bound by the store's work between two of them.
-- This does in one transaction what inbox.settle and inbox.lease_due would do in two, with no ticket
-- in between. It is no look at the rest of the inbox, so the worker must soon make one.

-- Record `p_done`, which is all of its lease, and lease the next of its key as the call `p_serial`.
-- If that is not due, or anything else is out of the ordinary, change nothing.
CREATE FUNCTION inbox.hand_over(p_worker uuid, p_serial bigint, p_inbox text, p_tenant text,
                                p_key text, p_done bigint, p_done_serial bigint, p_counts jsonb,
                                p_wait_ms bigint)
RETURNS inbox.lease_answer LANGUAGE plpgsql AS $$
DECLARE
    done int8multirange := int8multirange(inbox.one(p_done));
    held record;
    next inbox.blocked;
    answer inbox.lease_answer;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(inbox.state_lock(p_inbox));
    SELECT i, l.ctid AS lease_row, l.attempt, k.ctid AS key_row, k.place INTO held
    FROM inbox.inbox i, inbox.worker w, inbox.lease l, inbox.key k
    WHERE i.name = p_inbox AND i.state = 'running'
      AND num_nonnulls(i.concurrency, i.rate_starts, i.tenant_concurrency, i.tenant_rate_starts) = 0
      AND NOT EXISTS (SELECT FROM inbox.tenant_limit WHERE inbox = p_inbox)
      AND NOT EXISTS (SELECT FROM inbox.hold WHERE inbox = p_inbox)
      AND w.id = p_worker AND w.expires_at > clock_timestamp() AND w.voided < p_serial
      AND (l.worker, l.serial) = (p_worker, p_done_serial) AND l.seqs = done
      AND (k.inbox, k.key, k.tenant) = (p_inbox, p_key, p_tenant) AND k.head = p_done
    FOR KEY SHARE OF w FOR UPDATE OF l, k;
    DELETE FROM inbox.blocked
    WHERE ctid = (SELECT ctid FROM inbox.blocked
                  WHERE (inbox, key, tenant) = (p_inbox, p_key, p_tenant) AND place > held.place
                  ORDER BY place LIMIT 1) AND due_at <= now()
    RETURNING * INTO next;
    IF NOT FOUND THEN
        RETURN answer;
    END IF;
    UPDATE inbox.key SET head = next.seq, place = next.place WHERE ctid = held.key_row;
    UPDATE inbox.lease
    SET (serial, seqs, attempt, due_at, due_since, charges, suspicion, crashes, cohort, cancelled) =
        (p_serial, int8multirange(inbox.one(next.seq)), next.attempt + 1, next.due_at, next.due_at,
         0, 0, 0, 0, NULL)
    WHERE ctid = held.lease_row;
    INSERT INTO inbox.finished (first_seq, done_at, attempt, inbox, seqs)
    VALUES (p_done, clock_timestamp(), held.attempt, p_inbox, done);
    PERFORM inbox.count(p_inbox, coalesce(p_counts, '{}') || '{"succeeded": 1}');
    answer.state := (held.i).state;
    answer.limits_revision := (held.i).limits_revision;
    answer.has_retention := inbox.has_retention(held.i);
    answer.wait_ms := p_wait_ms;
    RETURN answer;
END $$;
