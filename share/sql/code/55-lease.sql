-- Leasing: from tickets to a worker.

-- The first messages of a ticket: at most `p_count`, within `p_bytes`, and at least one.
CREATE FUNCTION inbox.first_seqs(t inbox.ticket, p_count integer, p_bytes bigint)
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

-- Lock ready tickets, best first, until they hold `count_left` messages or `bytes_left`; the last may
-- hold more. A suspect that runs solo comes by itself, and only to a worker that is `p_idle`.
CREATE FUNCTION inbox.pick(p_worker uuid, p_inbox text, p_tenant text, p_run uuid, p_idle boolean,
                           p_cutoff timestamptz, INOUT count_left integer, INOUT bytes_left bigint,
                           OUT picked inbox.ticket[], OUT passed_suspect boolean)
LANGUAGE plpgsql AS $$
DECLARE
    due refcursor;
    t inbox.ticket;
    own_cohort bigint;
BEGIN
    passed_suspect := false;
    IF p_tenant IS NULL THEN
        OPEN due FOR SELECT * FROM inbox.ticket
        WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox AND due_at <= p_cutoff
          AND (snoozed_by = p_run) IS NOT TRUE
        ORDER BY priority DESC, tenant, due_at, first_seq FOR UPDATE SKIP LOCKED;
    ELSE
        OPEN due FOR SELECT * FROM inbox.ticket
        WHERE ready AND tenant = p_tenant AND tenant <> '' AND inbox = p_inbox AND due_at <= p_cutoff
          AND (snoozed_by = p_run) IS NOT TRUE
        ORDER BY priority DESC, due_at, first_seq FOR UPDATE SKIP LOCKED;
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
        front := inbox.first_seqs(last, count_left + last.size, bytes_left + last.weight);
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
--   wait_ms         until it should ask again: 0 if more is due, if only in another's hands, or if
--                   arrivals are left; NULL if nothing waits
--   solo            it is one suspect of a crash, and the worker must take nothing else meanwhile
--   passed_suspect  such a suspect waits for a worker that holds nothing
CREATE FUNCTION inbox.lease_due(p_worker uuid, p_serial bigint, p_inbox text, p_tenant text,
                                p_run uuid, p_idle boolean, p_count integer, p_bytes bigint,
                                OUT state text, OUT wait_ms bigint, OUT solo boolean,
                                OUT passed_suspect boolean)
LANGUAGE plpgsql AS $$
DECLARE
    step constant integer := least(greatest(p_count, 2000), 20000); -- bounds one call's upkeep
    cutoff timestamptz;
    some_expired boolean;
    some_arrived boolean;
    scheduled timestamptz;
    found_now record;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(inbox.state_lock(p_inbox));
    SELECT i.state, coalesce(i.drain_cutoff, 'infinity'),
           EXISTS (SELECT FROM inbox.worker WHERE inbox = p_inbox AND expires_at <= now()),
           EXISTS (SELECT FROM inbox.arrival WHERE inbox = p_inbox AND inbox <> '')
    INTO state, cutoff, some_expired, some_arrived FROM inbox.inbox i WHERE name = p_inbox;
    IF some_arrived THEN
        wait_ms := CASE WHEN inbox.enqueue_arrivals(p_inbox, step) THEN 0 END;
    END IF;
    IF (SELECT min(at) FROM inbox.expiry WHERE inbox = p_inbox) <= now() THEN
        wait_ms := CASE WHEN inbox.expire(p_inbox, step) THEN 0 ELSE wait_ms END;
    END IF;
    IF some_expired THEN
        PERFORM inbox.reap(p_inbox);
    END IF;
    IF state = 'paused' THEN
        RETURN;
    END IF;
    scheduled := inbox.next_scheduled(p_inbox, p_tenant);
    IF scheduled <= least(cutoff, clock_timestamp()) THEN
        PERFORM inbox.mark_ready(p_inbox, p_tenant, least(cutoff, clock_timestamp()), step);
        scheduled := inbox.next_scheduled(p_inbox, p_tenant);
    END IF;

    found_now := inbox.pick(p_worker, p_inbox, p_tenant, p_run, p_idle, cutoff, p_count, p_bytes);
    passed_suspect := found_now.passed_suspect;
    IF found_now.picked IS NOT NULL THEN
        IF p_serial <= (inbox.fence(p_worker)).voided THEN
            RAISE 'the call was given up' USING ERRCODE = 'IB001';
        END IF;
        PERFORM inbox.take(p_worker, p_serial, found_now.picked, found_now.count_left,
                           found_now.bytes_left);
        solo := inbox.runs_solo(found_now.picked[1].crashes, found_now.picked[1].cohort);
    END IF;

    wait_ms := coalesce(wait_ms,
                        inbox.wait_for_ready(p_worker, p_inbox, p_tenant, p_run, p_idle, cutoff));
    IF scheduled <= cutoff THEN
        wait_ms := least(wait_ms, greatest(
            ceil(extract(epoch FROM scheduled - clock_timestamp()) * 1000), 0));
    END IF;
    IF wait_ms IS NULL AND state = 'draining' THEN
        state := inbox.finish_drain(p_inbox);
    END IF;
END $$;
