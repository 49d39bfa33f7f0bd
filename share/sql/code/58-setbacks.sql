-- Messages that leave a lease without being done.

-- What becomes of a message that is not done.
CREATE TYPE inbox.setback AS (
    seq bigint,
    -- retry, snooze or release, which return it to a ticket; dead; expire; or again, which keeps it
    -- leased for another attempt
    step text,
    attempt integer,
    charges integer,
    suspicion integer,
    cohort bigint,
    delay_ms bigint, -- NULL keeps its place in the queue
    -- True if the message has a key, and has expired or is a dead letter that does not hold its
    -- key.
    frees_key boolean,
    reason text,
    error text,
    hold text, -- the scope of the hold that it asks for; the next two are as for inbox.begin_hold
    hold_ms bigint,
    most_hold_ms bigint
);

-- Settle the messages of one lease row that are not done. A snooze with no error was planned by the
-- handler, so the message's age starts again from zero. A released suspect of a crash (see
-- 51-crashes.sql) stays a suspect, unless it has since run and been put in a cohort for a handler's
-- failure.
CREATE FUNCTION inbox.set_back(l inbox.lease, p_run uuid, setbacks inbox.setback[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    present timestamptz := statement_timestamp();
BEGIN
    PERFORM inbox.note_failures(array_agg(seq), array_agg(attempt - (step = 'again')::integer),
                                array_agg(error), array_agg(hold))
    FROM unnest(setbacks) WHERE error IS NOT NULL HAVING count(*) > 0;

    PERFORM inbox.requeue(l.inbox, ARRAY(
        SELECT ROW(seq, coalesce(present + inbox.ms(delay_ms), l.due_at), attempt, charges,
                   suspicion, CASE WHEN keeps_crashes THEN l.crashes ELSE 0 END,
                   CASE WHEN keeps_crashes THEN l.cohort ELSE cohort END,
                   CASE step WHEN 'snooze' THEN p_run END,
                   CASE WHEN step <> 'snooze' OR error IS NOT NULL THEN l.due_since END)::inbox.entry
        FROM unnest(setbacks),
             LATERAL (SELECT l.crashes > 0 AND step = 'release' AND cohort = 0 AS keeps_crashes) own
        WHERE step IN ('retry', 'snooze', 'release') OR step = 'dead' AND l.cancelled @> seq),
        l.cancelled);

    INSERT INTO inbox.dead (seq, dead_at, attempt, inbox, reason)
    SELECT seq, present, attempt, l.inbox, reason FROM unnest(setbacks)
    WHERE step = 'dead' AND (l.cancelled @> seq) IS NOT TRUE;

    PERFORM inbox.record_removed(l.inbox, array_agg(inbox.new_entry(seq, NULL, attempt)),
                                 'expired', false)
    FROM unnest(setbacks) WHERE step = 'expire' HAVING count(*) > 0;

    INSERT INTO inbox.lease (worker, serial, due_at, cohort, attempt, charges, suspicion, crashes,
                             inbox, seqs, due_since, cancelled)
    SELECT l.worker, l.serial, l.due_at, l.cohort, attempt, l.charges, l.suspicion, l.crashes,
           l.inbox, range_agg(inbox.one(seq)), l.due_since, l.cancelled
    FROM unnest(setbacks) WHERE step = 'again' GROUP BY attempt;
END $$;
