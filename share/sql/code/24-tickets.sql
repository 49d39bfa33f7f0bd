-- Writing tickets. A ticket is one row for a set of waiting messages; see migrations/001.sql.

-- An entry is a message that is about to be put in a ticket. Its fields are as in inbox.ticket.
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

-- A ticket may be marked ready if it is due by this time: the present, or a drain's cutoff if that
-- is earlier.
CREATE FUNCTION inbox.ready_until(p_inbox text, present timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN least(present, (SELECT drain_cutoff FROM inbox.inbox WHERE name = p_inbox));
END $$;

-- Write as few tickets as will hold the entries. Entries that are already due can share a ticket,
-- which is due at the earliest of their times, but no ticket holds messages from both sides of a
-- drain's cutoff. A message with a key must be the key's head (see 30-keys.sql). An entry's
-- due_since may come from an older message that shared its lease, so it is raised to the time at
-- which the entry's own message first fell due.
--
-- Here and elsewhere, a lateral subquery with OFFSET 0 leaves the planner only one plan, whatever
-- its statistics say: an index lookup for each row.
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
    -- If the lock is granted, any drain cutoff that is not visible yet will be later than the
    -- present. If it is refused, a cutoff is being set, so only messages that are due at the same
    -- time may share a ticket.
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
    ORDER BY m.tenant, min(e.seq); -- so that tickets that are leased together share pages
END $$;
