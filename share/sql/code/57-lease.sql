-- Leasing: moving messages from tickets (see 24-tickets.sql) to a worker. For rules, room and
-- scouts, see 53-room.sql.

-- The fast path for a worker that keeps up, where latency matters most. It applies if few tickets
-- are ready, the lease has room for them all, and no tenant's turn is recorded at their priorities.
-- Returns true if it applied, in which case the tickets are leased.
CREATE FUNCTION inbox.lease_few(r inbox.request, p_count integer, p_bytes bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    few constant integer := least(p_count, 16);
    got record := inbox.find_ready(r.inbox, few + 1);
    total integer := cardinality(got.tickets);
    locked tid[];
BEGIN
    IF total > few THEN
        RETURN false;
    ELSIF total > 0 THEN
        SELECT array_agg(ctid) INTO locked FROM (
            SELECT ctid, size, weight FROM inbox.ticket t
            WHERE ctid = ANY (got.tickets) AND size <= p_count AND crashes < 2
              AND (ready AND inbox = r.inbox AND due_at <= r.cutoff) IS TRUE
              AND (tenant = r.tenant) IS NOT FALSE AND snoozed_by IS NULL
              AND (SELECT at FROM inbox.turn WHERE inbox = r.inbox AND priority = t.priority
                   ORDER BY at DESC LIMIT 1) IS NULL
            FOR UPDATE SKIP LOCKED) free
        HAVING count(*) = total AND sum(size) <= p_count AND sum(weight) <= p_bytes;
        IF NOT FOUND THEN
            RETURN false;
        END IF;
        PERFORM inbox.grant_lease(r, locked, NULL);
    END IF;
    IF (got.next).inbox IS NOT NULL THEN
        PERFORM inbox.keep_bookmark(got.next);
    END IF;
    RETURN true;
END $$;

-- What a worker is told with its lease.
CREATE TYPE inbox.lease_answer AS (
    state text,
    limits_revision bigint,
    has_retention boolean,
    -- How long until the worker should ask again. It is 0 if more is due, even if another worker
    -- has that locked, or if upkeep is left to do. It is NULL if nothing waits.
    wait_ms bigint,
    -- The lease is one suspect of a crash, and the worker must take nothing else meanwhile.
    solo boolean,
    passed_suspect boolean, -- a solo suspect is waiting for a worker that holds nothing
    is_held boolean, -- the inbox or this worker is under a hold
    is_limited boolean, -- something that is due waits for a limit or a scout
    rate_ms bigint, -- the shortest period of the lease's permits; NULL if it has none
    is_capped boolean, -- the lease has used up the inbox's room
    capped text[] -- the tenants whose room the lease has used up
);

CREATE FUNCTION inbox.lease_freely(r inbox.request, p_count integer, p_bytes bigint)
RETURNS inbox.lease_answer LANGUAGE plpgsql AS $$
DECLARE
    h inbox.haul := inbox.pick(r, inbox.new_haul(p_count, p_bytes, '{}'));
    answer inbox.lease_answer;
BEGIN
    answer.solo := h.solo;
    answer.passed_suspect := h.passed_suspect;
    answer.wait_ms := inbox.wait_for_ready(r.worker, r.inbox, r.tenant, r.run, r.idle, r.cutoff);
    RETURN answer;
END $$;

-- Take what `room` allows. Near a limit, that is only what the worker starts at once.
CREATE FUNCTION inbox.pick_within(r inbox.request, room inbox.room, p_count integer, p_bytes bigint,
                                  OUT h inbox.haul) LANGUAGE plpgsql AS $$
DECLARE
    needs_scout boolean := (room.hold).scope IS NOT NULL AND room.free > 0;
    poor int8multirange;
BEGIN
    p_count := least(p_count, room.free, greatest(r.at_once, room.ahead));
    FOREACH poor IN ARRAY CASE WHEN needs_scout THEN inbox.poor_scouts(room.hold) ELSE '{"{}"}' END
    LOOP
        h := inbox.pick(r, inbox.new_haul(p_count, p_bytes, poor));
        EXIT WHEN h.size > 0 OR h.is_full;
    END LOOP;
    IF needs_scout AND h.size > 0 THEN
        UPDATE inbox.hold SET scout = h.scout
        WHERE inbox = r.inbox AND scope IN ('inbox', inbox.worker_scope(r.worker));
        h.is_full := true; -- messages that were passed over as scouts may be leased next
    END IF;
END $$;

CREATE FUNCTION inbox.lease_by_rules(r inbox.request, i inbox.inbox, p_count integer, p_bytes bigint)
RETURNS inbox.lease_answer LANGUAGE plpgsql AS $$
DECLARE
    has_limit boolean := num_nonnulls(i.concurrency, i.rate_starts) > 0;
    room inbox.room;
    owed bigint := 0;
    h inbox.haul;
    parked record;
    answer inbox.lease_answer;
BEGIN
    PERFORM inbox.forget_holds(r.inbox);
    room := inbox.room_for_worker(r, i);
    IF room.cause IN ('hold', 'pause') THEN
        answer.is_held := true;
        answer.wait_ms := inbox.ms_until(room.opens_at);
        RETURN answer;
    ELSIF has_limit THEN
        owed := least(inbox.places_owed(r), room.free);
        room.free := room.free - owed;
    END IF;

    h := inbox.pick_within(r, room, p_count, p_bytes);
    IF h.size > 0 THEN
        answer.rate_ms := (SELECT min(rate_ms) FROM inbox.permit
                           WHERE (worker, serial) = (r.worker, r.serial));
    END IF;
    answer.solo := h.solo;
    answer.passed_suspect := h.passed_suspect;
    answer.is_capped := h.size = room.free;
    answer.capped := h.capped;
    IF NOT h.is_full THEN
        parked := inbox.next_unparking(CASE WHEN r.tenant IS NULL THEN r.inbox END);
        answer.is_limited := h.is_limited OR parked.o_is_limited;
        answer.wait_ms := inbox.ms_until(least(h.opens_at, parked.o_at));
    ELSIF answer.is_capped THEN
        answer.is_limited := true;
        answer.wait_ms := least(inbox.ms_until(CASE owed WHEN 0 THEN room.opens_at
                                                         ELSE inbox.soon() END), 1000);
    ELSE -- if nothing was leased, the worker has no free slot, and asks again when it has one
        answer.is_limited := h.size + h.parked = 0;
        answer.wait_ms := CASE WHEN answer.is_limited THEN inbox.ms_until(inbox.soon()) ELSE 0 END;
    END IF;
    IF has_limit THEN
        PERFORM inbox.note_refusal(r, h.is_full AND room.free = 0, owed > 0);
    END IF;
    RETURN answer;
END $$;

-- Lease what is due. The worker then reads the messages of the lease (p_worker, p_serial).
-- `p_at_once` is how many of them it would start at once, or NULL for all. A tenant's share is a
-- multiple of `p_turn`, the size of the worker's batches of one tenant. The lease takes up to
-- `p_key_run` messages of each key (see 59-runs.sql), but only one if the inbox has rules.
CREATE FUNCTION inbox.lease_due(p_worker uuid, p_serial bigint, p_inbox text, p_tenant text,
                                p_run uuid, p_idle boolean, p_count integer, p_bytes bigint,
                                p_at_once integer = NULL, p_turn integer = 1,
                                p_key_run integer = 1)
RETURNS inbox.lease_answer LANGUAGE plpgsql AS $$
DECLARE
    step constant integer := least(greatest(p_count, 2000), 20000); -- bounds one call's upkeep
    since xid8;
    seen record;
    i inbox.inbox;
    r inbox.request;
    has_upkeep boolean := false;
    scheduled timestamptz;
    answer inbox.lease_answer;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(inbox.state_lock(p_inbox));
    since := coalesce(inbox.least_stamp(p_inbox), '0');
    SELECT own,
           EXISTS (SELECT FROM inbox.worker WHERE inbox = p_inbox AND expires_at <= now()) AS died,
           (SELECT true FROM inbox.arrival WHERE inbox = p_inbox AND stamp >= since
            ORDER BY stamp LIMIT 1) AS arrived,
           (SELECT min(at) FROM inbox.expiry WHERE inbox = p_inbox) AS expiry,
           EXISTS (SELECT FROM inbox.tenant_limit WHERE inbox = p_inbox
                   UNION ALL SELECT FROM inbox.hold WHERE inbox = p_inbox
                   UNION ALL SELECT FROM inbox.parked_tenant WHERE inbox = p_inbox) AS ruled
    INTO seen FROM inbox.inbox own WHERE name = p_inbox;
    i := seen.own;
    r := ROW(p_worker, p_serial, p_inbox, p_tenant, p_run, p_idle, coalesce(p_at_once, p_count),
             p_turn, coalesce(i.drain_cutoff, 'infinity'), NULL,
             seen.ruled OR num_nonnulls(i.tenant_concurrency, i.tenant_rate_starts) > 0);
    r.has_rules := r.has_tenant_rules OR num_nonnulls(i.concurrency, i.rate_starts) > 0;
    IF r.has_rules THEN
        PERFORM pg_advisory_xact_lock(inbox.limit_lock(p_inbox));
    END IF;

    IF seen.arrived THEN
        has_upkeep := inbox.enqueue_arrivals(p_inbox, step);
    END IF;
    IF seen.died THEN
        PERFORM inbox.reap(p_inbox);
    END IF;
    IF seen.expiry <= now() THEN
        has_upkeep := inbox.expire(p_inbox, step) OR has_upkeep;
    END IF;
    IF i.state <> 'paused' THEN
        scheduled := inbox.mark_due(p_inbox, p_tenant, r.cutoff, step);
        IF seen.ruled THEN
            PERFORM inbox.unpark(p_inbox, step);
        END IF;
        IF r.has_rules THEN
            answer := inbox.lease_by_rules(r, i, p_count, p_bytes);
        ELSIF NOT inbox.lease_few(r, p_count, p_bytes) THEN
            answer := inbox.lease_freely(r, p_count, p_bytes);
        END IF;
        IF p_key_run > 1 AND NOT r.has_rules THEN
            PERFORM inbox.lease_followers(r, p_key_run, p_count, p_bytes);
        END IF;
    END IF;

    answer.state := i.state;
    answer.limits_revision := i.limits_revision;
    answer.has_retention := inbox.has_retention(i);
    answer.wait_ms := CASE WHEN has_upkeep THEN 0
                           ELSE least(answer.wait_ms, inbox.ms_until(scheduled)) END;
    IF answer.wait_ms IS NULL AND i.state = 'draining' THEN
        answer.state := inbox.finish_drain(p_inbox);
    END IF;
    IF seen.expiry IS NOT NULL THEN
        answer.wait_ms := least(answer.wait_ms, inbox.ms_until(greatest(seen.expiry, inbox.soon())));
    END IF;
    RETURN answer;
END $$;
