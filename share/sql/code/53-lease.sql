-- Leasing: from tickets to a worker.

-- The key of the advisory lock that leasing shares, and that a change of the inbox's state takes
-- for itself, so that no lease begun before a pause can commit after it.
CREATE FUNCTION inbox.state_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865560) $$;

-- The highest priority under `p_below` that has tickets, and when its first is due. Stepping
-- through the priorities in this way never reads the tickets that are not due.
CREATE FUNCTION inbox.next_priority(p_inbox text, p_tenant text, p_run uuid, p_idle boolean,
                                    p_cohort bigint, p_below bigint,
                                    OUT o_priority integer, OUT o_due timestamptz)
LANGUAGE plpgsql AS $$
BEGIN
    IF p_tenant IS NULL THEN
        SELECT priority, due_at INTO o_priority, o_due FROM inbox.ticket
        WHERE size > 0 AND inbox = p_inbox AND priority < p_below
          AND (snoozed_by = p_run) IS NOT TRUE
          AND (crashes < 2 OR CASE cohort WHEN 0 THEN p_idle ELSE cohort = p_cohort END IS NOT FALSE)
        ORDER BY priority DESC, due_at LIMIT 1;
    ELSE
        SELECT priority, due_at INTO o_priority, o_due FROM inbox.ticket
        WHERE tenant = p_tenant AND tenant <> '' AND inbox = p_inbox AND priority < p_below
          AND (snoozed_by = p_run) IS NOT TRUE
          AND (crashes < 2 OR CASE cohort WHEN 0 THEN p_idle ELSE cohort = p_cohort END IS NOT FALSE)
        ORDER BY priority DESC, due_at LIMIT 1;
    END IF;
END $$;

-- When the first ticket is due, or NULL if there is none.
CREATE FUNCTION inbox.next_due(p_inbox text, p_tenant text, p_run uuid, p_idle boolean,
                               p_cohort bigint)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    level record;
    below bigint := 2 ^ 31;
    earliest timestamptz;
BEGIN
    LOOP
        level := inbox.next_priority(p_inbox, p_tenant, p_run, p_idle, p_cohort, below);
        EXIT WHEN level.o_priority IS NULL;
        earliest := least(earliest, level.o_due);
        below := level.o_priority;
    END LOOP;
    RETURN earliest;
END $$;

-- How many erased messages the inbox's workers may still be running.
CREATE FUNCTION inbox.recalled(p_inbox text) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT count(*) FROM inbox.worker w JOIN inbox.recalled_lease r ON r.worker = w.id
    WHERE w.inbox = p_inbox
$$;

-- Pause a draining inbox once all that was due has had its try. Returns the state.
CREATE FUNCTION inbox.finish_drain(p_inbox text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    -- One statement, and so one snapshot: a message is seen in its ticket or in its lease.
    UPDATE inbox.inbox i SET state = 'paused', drain_cutoff = NULL
    WHERE name = p_inbox AND state = 'draining'
      AND NOT EXISTS (SELECT FROM inbox.ticket
                      WHERE size > 0 AND inbox = p_inbox AND due_at <= i.drain_cutoff)
      AND NOT EXISTS (SELECT FROM inbox.lease WHERE inbox = p_inbox) AND inbox.recalled(p_inbox) = 0;
    RETURN (SELECT state FROM inbox.inbox WHERE name = p_inbox);
END $$;

-- The first messages of a ticket: at most `p_count`, within `p_bytes`, and at least one.
CREATE FUNCTION inbox.front(t inbox.ticket, p_count integer, p_bytes bigint)
RETURNS int8multirange LANGUAGE plpgsql AS $$
DECLARE
    cut bigint;
BEGIN
    SELECT upper(r) - (through - p_count) INTO cut
    FROM (SELECT r, sum(upper(r) - lower(r)) OVER (ROWS UNBOUNDED PRECEDING) AS through
          FROM unnest(t.seqs) r) ranges
    WHERE through >= p_count LIMIT 1;
    t.seqs := t.seqs * int8multirange(int8range(NULL, cut));
    IF t.weight <= p_bytes THEN
        RETURN t.seqs;
    END IF;
    SELECT greatest(seq, t.first_seq + 1) INTO cut
    FROM (SELECT m.seq, sum(m.weight) OVER (ROWS UNBOUNDED PRECEDING) AS through
          FROM inbox.members(t.seqs) s,
               LATERAL (SELECT seq, inbox.weight(payload, headers) FROM inbox.message
                        WHERE seq = s OFFSET 0) m) sums
    WHERE through > p_bytes LIMIT 1;
    RETURN t.seqs * int8multirange(int8range(NULL, cut));
END $$;

-- Lock due tickets, best first, until they hold `p_count` messages or `p_bytes`; the last may hold
-- more. A suspect that runs solo comes by itself, and only to a worker that is `p_idle`.
CREATE FUNCTION inbox.pick(p_worker uuid, p_inbox text, p_tenant text, p_run uuid, p_idle boolean,
                           p_cutoff timestamptz, INOUT count_left integer, INOUT bytes_left bigint,
                           OUT picked inbox.ticket[], OUT passed_suspect boolean)
LANGUAGE plpgsql AS $$
DECLARE
    level record;
    below bigint := 2 ^ 31;
    due refcursor;
    t inbox.ticket;
    own_cohort bigint;
BEGIN
    passed_suspect := false;
    WHILE count_left > 0 AND bytes_left > 0 LOOP
        level := inbox.next_priority(p_inbox, p_tenant, p_run, true, NULL, below);
        below := level.o_priority;
        EXIT WHEN below IS NULL;
        CONTINUE WHEN level.o_due > p_cutoff;
        -- The lower bound skips the dead rows that a held snapshot keeps at the index's front.
        IF p_tenant IS NULL THEN
            OPEN due FOR SELECT * FROM inbox.ticket
            WHERE size > 0 AND inbox = p_inbox AND priority = below
              AND due_at BETWEEN level.o_due AND p_cutoff AND (snoozed_by = p_run) IS NOT TRUE
            ORDER BY due_at, first_seq FOR UPDATE SKIP LOCKED;
        ELSE
            OPEN due FOR SELECT * FROM inbox.ticket
            WHERE tenant = p_tenant AND tenant <> '' AND inbox = p_inbox AND priority = below
              AND due_at BETWEEN level.o_due AND p_cutoff AND (snoozed_by = p_run) IS NOT TRUE
            ORDER BY due_at, first_seq FOR UPDATE SKIP LOCKED;
        END IF;
        WHILE count_left > 0 AND bytes_left > 0 LOOP
            FETCH due INTO t;
            EXIT WHEN NOT FOUND;
            IF inbox.in_crash_cohort(t.crashes, t.cohort) THEN
                own_cohort := coalesce(own_cohort, inbox.crash_cohort_of(p_worker), t.cohort);
                CONTINUE WHEN t.cohort <> own_cohort;
            ELSIF inbox.runs_solo(t.crashes, t.cohort) THEN
                passed_suspect := NOT p_idle OR picked IS NOT NULL;
                CONTINUE WHEN passed_suspect;
                count_left := 1;
            END IF;
            picked := array_append(picked, t);
            count_left := count_left - t.size;
            bytes_left := bytes_left - t.weight;
        END LOOP;
        CLOSE due;
    END LOOP;
END $$;

-- Move the picked tickets into leases. What the last holds past the limits stays behind.
CREATE FUNCTION inbox.take(p_worker uuid, p_serial bigint, picked inbox.ticket[],
                           count_left integer, bytes_left bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    last inbox.ticket := picked[cardinality(picked)];
    front int8multirange := last.seqs;
BEGIN
    -- The usual case for a worker that keeps up, and the one whose latency shows.
    IF cardinality(picked) = 1 AND least(count_left, bytes_left) >= 0 THEN
        WITH gone AS (DELETE FROM inbox.ticket WHERE first_seq = last.first_seq)
        INSERT INTO inbox.lease (worker, serial, due_at, cohort, attempt, charges, suspicion,
                                 crashes, inbox, seqs, due_since)
        VALUES (p_worker, p_serial, last.due_at, last.cohort, last.attempt + 1, last.charges,
                last.suspicion, last.crashes, last.inbox, last.seqs,
                least(last.due_since, last.due_at));
        RETURN;
    END IF;
    IF count_left < 0 OR bytes_left < 0 THEN
        front := inbox.front(last, count_left + last.size, bytes_left + last.weight);
    END IF;
    IF front <> last.seqs THEN
        UPDATE inbox.ticket
        SET seqs = seqs - front, first_seq = lower(seqs - front), size = size - inbox.size(front)
        WHERE first_seq = last.first_seq;
    END IF;
    DELETE FROM inbox.ticket WHERE first_seq = ANY (ARRAY(SELECT first_seq FROM unnest(picked)));
    INSERT INTO inbox.lease (worker, serial, due_at, cohort, attempt, charges, suspicion, crashes,
                             inbox, seqs, due_since)
    SELECT p_worker, p_serial, min(due_at), cohort, attempt + 1, charges, suspicion, crashes,
           last.inbox, range_agg(r), min(least(due_since, due_at))
    FROM (SELECT due_at, due_since, cohort, attempt, charges, suspicion, crashes,
                 unnest(CASE WHEN first_seq = last.first_seq THEN front ELSE seqs END) AS r
          FROM unnest(picked)) ranges
    GROUP BY cohort, attempt, charges, suspicion, crashes;
END $$;

-- Lease what is due; the worker then reads the messages of (p_worker, p_serial).
--   wait_ms         until more is due: 0 if some is, if only in another's hands; NULL if none waits
--   solo            it is one suspect of a crash, and the worker must take nothing else meanwhile
--   passed_suspect  such a suspect waits for a worker that holds nothing
CREATE FUNCTION inbox.lease_due(p_worker uuid, p_serial bigint, p_inbox text, p_tenant text,
                                p_run uuid, p_idle boolean, p_count integer, p_bytes bigint,
                                OUT state text, OUT wait_ms bigint, OUT solo boolean,
                                OUT passed_suspect boolean)
LANGUAGE plpgsql AS $$
DECLARE
    cutoff timestamptz;
    some_expired boolean;
    found_now record;
    due timestamptz;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(inbox.state_lock(p_inbox));
    SELECT i.state, i.drain_cutoff,
           EXISTS (SELECT FROM inbox.worker WHERE inbox = p_inbox AND expires_at <= now())
    INTO state, cutoff, some_expired FROM inbox.inbox i WHERE name = p_inbox;
    IF some_expired THEN
        PERFORM inbox.reap(p_inbox);
    END IF;
    IF state = 'paused' THEN
        RETURN;
    END IF;

    found_now := inbox.pick(p_worker, p_inbox, p_tenant, p_run, p_idle,
                            coalesce(cutoff, clock_timestamp()), p_count, p_bytes);
    passed_suspect := found_now.passed_suspect;
    IF found_now.picked IS NOT NULL THEN
        IF p_serial <= (inbox.fence(p_worker)).voided THEN
            RAISE 'the call was given up' USING ERRCODE = 'IB001';
        END IF;
        PERFORM inbox.take(p_worker, p_serial, found_now.picked, found_now.count_left,
                           found_now.bytes_left);
        solo := inbox.runs_solo(found_now.picked[1].crashes, found_now.picked[1].cohort);
    END IF;

    due := inbox.next_due(p_inbox, p_tenant, p_run, p_idle, inbox.crash_cohort_of(p_worker));
    IF due <= coalesce(cutoff, 'infinity') THEN
        wait_ms := greatest(ceil(extract(epoch FROM due - clock_timestamp()) * 1000), 0);
    ELSIF state = 'draining' THEN
        state := inbox.finish_drain(p_inbox);
    END IF;
END $$;
