-- Finding what is due. A ticket (a set of waiting messages) is marked ready once it is due. Ready
-- tickets are indexed by priority and the others by time, so each query here reads only the front
-- of one index, however many priorities there are.

-- When the first ticket that is not marked ready falls due, or NULL if there is none.
CREATE FUNCTION inbox.next_scheduled(p_inbox text, p_tenant text) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_tenant IS NULL THEN
        RETURN (SELECT due_at FROM inbox.ticket WHERE NOT ready AND size > 0 AND inbox = p_inbox
                ORDER BY due_at LIMIT 1);
    END IF;
    RETURN (SELECT due_at FROM inbox.ticket
            WHERE NOT ready AND weight >= 0 AND inbox = p_inbox AND tenant = p_tenant
            ORDER BY due_at LIMIT 1);
END $$;

-- Merge locked tickets that have just fallen due. Where many fell due in one second in the same
-- lane (one tenant at one priority), replace them with one ready ticket, so that they are neither
-- marked nor leased one by one. A ticket's messages are leased in the order of their seqs, so the
-- tickets must have fallen due in that order, and no ready ticket may be due between them.
CREATE FUNCTION inbox.merge_fallen(p_inbox text, p_rows tid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    alike record;
BEGIN
    FOR alike IN
        SELECT * FROM (
            SELECT tenant, priority, array_agg(ctid) AS rows,
                   array_agg(first_seq ORDER BY due_at, first_seq) AS seqs,
                   min(due_at) AS first_due, max(due_at) AS last_due, min(due_since) AS due_since,
                   sum(weight) AS weight, min(attempt) AS attempt, min(charges) AS charges
            FROM inbox.ticket WHERE ctid = ANY (p_rows)
            GROUP BY tenant, priority, date_bin('1 second', due_at, 'epoch')
            HAVING count(*) >= 16 AND min(attempt) = max(attempt) AND min(charges) = max(charges)
               AND bool_and((size, suspicion, crashes, cohort) = (1, 0, 0, 0) AND snoozed_by IS NULL)
            OFFSET 0) r
        WHERE seqs = ARRAY(SELECT unnest(seqs) ORDER BY 1)
          AND (SELECT true FROM inbox.ticket
               WHERE ready AND NOT parked AND size > 0
                 AND (inbox, priority, tenant) = (p_inbox, r.priority, r.tenant)
                 AND due_at BETWEEN r.first_due AND r.last_due LIMIT 1) IS NULL
          AND (SELECT true FROM inbox.parked_tenant
               WHERE (inbox, tenant) = (p_inbox, r.tenant)) IS NULL
    LOOP
        DELETE FROM inbox.ticket WHERE ctid = ANY (alike.rows);
        INSERT INTO inbox.ticket (first_seq, due_at, due_since, ready, weight, size, seqs, inbox,
                                  tenant, priority, attempt, charges)
        VALUES (alike.seqs[1], alike.first_due, alike.due_since, true, alike.weight,
                cardinality(alike.seqs), inbox.set_of(alike.seqs), p_inbox, alike.tenant, alike.priority,
                alike.attempt, alike.charges);
    END LOOP;
END $$;

-- Mark as ready the first `p_most` tickets that have fallen due by `p_until`.
CREATE FUNCTION inbox.mark_ready(p_inbox text, p_tenant text, p_until timestamptz, p_most integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    fallen tid[];
BEGIN
    IF p_tenant IS NULL THEN
        fallen := ARRAY(
            SELECT ctid FROM inbox.ticket
            WHERE NOT ready AND size > 0 AND inbox = p_inbox AND due_at <= p_until
            ORDER BY due_at, priority DESC, first_seq LIMIT p_most FOR UPDATE SKIP LOCKED);
    ELSE
        fallen := ARRAY(
            SELECT ctid FROM inbox.ticket
            WHERE NOT ready AND weight >= 0 AND inbox = p_inbox AND tenant = p_tenant
              AND due_at <= p_until
            ORDER BY due_at, priority DESC, first_seq LIMIT p_most FOR UPDATE SKIP LOCKED);
    END IF;
    IF cardinality(fallen) >= 16 THEN
        PERFORM inbox.merge_fallen(p_inbox, fallen);
    END IF;
    UPDATE inbox.ticket SET ready = true, stamp = DEFAULT WHERE ctid = ANY (fallen);
END $$;

-- For when more tickets have fallen due than one call of inbox.mark_ready marks. The marked ones
-- may all belong to one tenant, so mark up to `p_most` more, shared equally among the tenants that
-- have tickets due. At most `p_most` tenants are examined.
CREATE FUNCTION inbox.mark_ready_for_each(p_inbox text, p_until timestamptz, p_most integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    tenants text[] := ARRAY(
        WITH RECURSIVE first (name, at) AS (
            (SELECT tenant, due_at FROM inbox.ticket WHERE NOT ready AND weight >= 0 AND inbox = p_inbox
             ORDER BY tenant, due_at LIMIT 1)
            UNION ALL
            SELECT tenant, due_at FROM first, LATERAL (
                SELECT tenant, due_at FROM inbox.ticket
                WHERE NOT ready AND weight >= 0 AND inbox = p_inbox AND tenant > name
                ORDER BY tenant, due_at LIMIT 1) next)
        SELECT name FROM (TABLE first LIMIT p_most) seen WHERE at <= p_until);
BEGIN
    PERFORM inbox.mark_ready(p_inbox, tenant, p_until, p_most / cardinality(tenants))
    FROM unnest(tenants) tenant;
END $$;

-- Mark tickets that have fallen due as ready. Returns when the next unmarked ticket is due, or NULL
-- if none is due by `p_cutoff`.
CREATE FUNCTION inbox.mark_due(p_inbox text, p_tenant text, p_cutoff timestamptz, p_most integer)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    until timestamptz := least(p_cutoff, clock_timestamp());
    next timestamptz := inbox.next_scheduled(p_inbox, p_tenant);
BEGIN
    IF next <= until THEN
        PERFORM inbox.mark_ready(p_inbox, p_tenant, until, p_most);
        next := inbox.next_scheduled(p_inbox, p_tenant);
    END IF;
    IF next <= until AND p_tenant IS NULL THEN
        PERFORM inbox.mark_ready_for_each(p_inbox, until, p_most);
    END IF;
    RETURN CASE WHEN next <= p_cutoff THEN next END;
END $$;

-- The ready ticket of the highest priority that was due by `p_cutoff`, whether locked or not. It
-- skips suspects that must run solo unless `p_idle` is set, and crash cohorts other than `p_cohort`
-- unless that is NULL. 51-crashes.sql explains both terms.
CREATE FUNCTION inbox.first_ready(p_inbox text, p_tenant text, p_run uuid, p_idle boolean,
                                  p_cutoff timestamptz, p_cohort bigint)
RETURNS inbox.ticket LANGUAGE plpgsql STABLE AS $$
DECLARE
    t inbox.ticket;
BEGIN
    IF p_tenant IS NULL THEN
        SELECT * INTO t FROM inbox.ticket
        WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox AND due_at <= p_cutoff
          AND (snoozed_by = p_run) IS NOT TRUE AND inbox.may_take(crashes, cohort, p_idle, p_cohort)
        ORDER BY priority DESC, tenant, due_at LIMIT 1;
    ELSE
        SELECT * INTO t FROM inbox.ticket
        WHERE ready AND tenant = p_tenant AND tenant <> '' AND inbox = p_inbox AND due_at <= p_cutoff
          AND (snoozed_by = p_run) IS NOT TRUE AND inbox.may_take(crashes, cohort, p_idle, p_cohort)
        ORDER BY priority DESC, due_at LIMIT 1;
    END IF;
    RETURN t;
END $$;

-- How many milliseconds a worker should wait before it asks for ready tickets again, or NULL if
-- there are none for it. A worker holds one crash cohort at a time, and nothing wakes it when it
-- finishes that cohort, so it polls if only other cohorts are ready.
CREATE FUNCTION inbox.wait_for_ready(p_worker uuid, p_inbox text, p_tenant text, p_run uuid,
                                     p_idle boolean, p_cutoff timestamptz)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    t inbox.ticket := inbox.first_ready(p_inbox, p_tenant, p_run, p_idle, p_cutoff, NULL);
BEGIN
    IF t.first_seq IS NULL THEN
        RETURN NULL;
    ELSIF inbox.in_crash_cohort(t.crashes, t.cohort) THEN
        t := inbox.first_ready(p_inbox, p_tenant, p_run, p_idle, p_cutoff,
                               inbox.crash_cohort_of(p_worker));
    END IF;
    RETURN CASE WHEN t.first_seq IS NULL THEN 250 ELSE 0 END;
END $$;
