-- Turning tickets into a lease. A ticket is a set of waiting messages (see 24-tickets.sql). A lease
-- takes either all of a ticket or its first messages, which are called its front.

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

-- Cut the messages that inbox.first_seqs chooses off a locked ticket, and return them as a ticket.
-- The rest stays under a new first_seq. With `p_weighs`, the front gets its true weight in bytes.
-- Otherwise it keeps the whole ticket's weight, which is only an upper bound.
CREATE FUNCTION inbox.cut_front(p_row tid, p_count integer, p_bytes bigint, p_weighs boolean)
RETURNS inbox.ticket LANGUAGE plpgsql AS $$
DECLARE
    t inbox.ticket := (SELECT whole FROM inbox.ticket whole WHERE ctid = p_row);
    front int8multirange := inbox.first_seqs(t, p_count, p_bytes);
BEGIN
    IF front = t.seqs THEN
        DELETE FROM inbox.ticket WHERE ctid = p_row;
        RETURN t;
    END IF;
    t.seqs := front;
    t.size := inbox.size(front);
    IF p_weighs AND t.size = p_count THEN
        t.weight := (SELECT sum(m.weight) FROM unnest(front) r, LATERAL (
            SELECT inbox.weight(payload, headers) FROM inbox.message
            WHERE seq >= lower(r) AND seq < upper(r) OFFSET 0) m);
    END IF;
    UPDATE inbox.ticket SET seqs = seqs - front, first_seq = lower(seqs - front), size = size - t.size
    WHERE ctid = p_row;
    RETURN t;
END $$;

-- Lease the locked tickets in the rows `p_whole`, and the fronts that were cut off other tickets.
CREATE FUNCTION inbox.grant_lease(r inbox.request, p_whole tid[], p_fronts inbox.ticket[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF r.serial <= (inbox.fence(r.worker)).voided THEN
        RAISE 'the call was given up' USING ERRCODE = 'IB001';
    END IF;
    WITH gone AS (
        DELETE FROM inbox.ticket WHERE ctid = ANY (p_whole)
        RETURNING due_at, due_since, cohort, attempt, charges, suspicion, crashes, seqs)
    INSERT INTO inbox.lease (worker, serial, due_at, cohort, attempt, charges, suspicion, crashes,
                             inbox, seqs, due_since)
    SELECT r.worker, r.serial, min(due_at), cohort, attempt + 1, charges, suspicion, crashes,
           r.inbox, range_agg(part), min(least(due_since, due_at))
    FROM (SELECT *, unnest(seqs) AS part
          FROM (TABLE gone UNION ALL
                SELECT due_at, due_since, cohort, attempt, charges, suspicion, crashes, seqs
                FROM unnest(p_fronts)) taken) ranges
    GROUP BY cohort, attempt, charges, suspicion, crashes;
END $$;

-- Count the messages that inbox.grant_lease is about to lease against the rates, by giving the
-- worker permits for them (see 27-permits.sql). Returns how many messages of each tenant the lease
-- has taken, including the counts in `p_earlier`.
CREATE FUNCTION inbox.spend(r inbox.request, p_whole tid[], p_fronts inbox.ticket[], p_earlier jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    tenants text[];
    sizes bigint[];
BEGIN
    SELECT array_agg(tenant), array_agg(size) INTO tenants, sizes
    FROM (SELECT tenant, sum(size) AS size
          FROM (SELECT tenant, size FROM inbox.ticket WHERE ctid = ANY (p_whole)
                UNION ALL SELECT tenant, size FROM unnest(p_fronts)) taken
          GROUP BY tenant) counts;
    INSERT INTO inbox.permit AS known (worker, serial, rate_ms, size, waiting, inbox, scope)
    SELECT r.worker, r.serial, rate_ms, size, false, r.inbox, scope
    FROM inbox.rates_for(r.inbox, tenants, sizes)
    ON CONFLICT (worker, serial, scope) DO UPDATE SET size = known.size + excluded.size;
    RETURN p_earlier || (
        SELECT jsonb_object_agg(tenant, size + coalesce((p_earlier -> tenant)::bigint, 0))
        FROM unnest(tenants, sizes) counts (tenant, size));
END $$;
