-- Writing tickets.

-- A message on its way to a ticket.
CREATE TYPE inbox.entry AS (
    seq bigint,
    due_at timestamptz,
    attempt integer,
    charges integer,
    suspicion integer,
    crashes integer,
    cohort bigint,
    snoozed_by uuid,
    due_since timestamptz
);

CREATE FUNCTION inbox.new_entry(seq bigint, due_at timestamptz, attempt integer) RETURNS inbox.entry
LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(seq, due_at, attempt, 0, 0, 0, 0, NULL, NULL)::inbox.entry
$$;

-- The latest time at which a ticket may be due and be marked ready: the present, or a drain's cutoff.
CREATE FUNCTION inbox.ready_until(p_inbox text, present timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN least(present, (SELECT drain_cutoff FROM inbox.inbox WHERE name = p_inbox));
END $$;

-- Write as few tickets as will hold the entries. What is due already shares one, due at the
-- earliest of their times, but no ticket holds messages from both sides of a drain's cutoff. A keyed
-- message must be its key's head. An entry's due_since may be that of an older message with which it
-- shared a lease, so its own times bound that.
--
-- Here and elsewhere, a lateral subquery with OFFSET 0 leaves the planner one plan, an index
-- lookup for each row, whatever its statistics say.
CREATE FUNCTION inbox.issue(p_inbox text, entries inbox.entry[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    present timestamptz := clock_timestamp();
    merge_until timestamptz := present;
    ready_until timestamptz;
BEGIN
    IF (cardinality(entries) > 0) IS NOT TRUE THEN
        RETURN;
    END IF;
    -- With the lock, any cutoff that cannot be seen yet will be later than the present. Without it,
    -- one is being set, and only messages that are due at the same time may share a ticket.
    IF cardinality(entries) > 1 AND NOT pg_try_advisory_xact_lock_shared(inbox.cutoff_lock(p_inbox))
    THEN
        merge_until := '-infinity';
    END IF;
    ready_until := inbox.ready_until(p_inbox, present);
    INSERT INTO inbox.ticket (first_seq, due_at, ready, weight, size, seqs, inbox, tenant, priority,
                              attempt, charges, suspicion, crashes, cohort, snoozed_by, due_since)
    SELECT min(e.seq), min(e.due_at), e.due_at <= ready_until, sum(m.weight), count(*),
           range_agg(inbox.one(e.seq)), p_inbox, m.tenant, m.priority,
           e.attempt, e.charges, e.suspicion, e.crashes, e.cohort, e.snoozed_by,
           min(greatest(e.due_since, m.first_due)) FILTER (WHERE e.due_since IS NOT NULL)
    FROM unnest(entries) e,
         LATERAL (SELECT tenant, priority, inbox.weight(payload, headers),
                         greatest(accepted_at, visible_at) AS first_due
                  FROM inbox.message WHERE seq = e.seq OFFSET 0) m
    GROUP BY m.tenant, m.priority, greatest(e.due_at, merge_until), e.due_at <= ready_until,
             e.attempt, e.charges, e.suspicion, e.crashes, e.cohort, e.snoozed_by
    ORDER BY m.tenant, min(e.seq); -- so that neighbours in a lease share pages
END $$;
