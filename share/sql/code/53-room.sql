-- How much a lease may take under an inbox's limits and holds, which together are called its rules.
-- A scope is what a rule covers: the inbox, a tenant or a worker. A scout is the one message that
-- goes first after a hold; see 28-holds.sql.

-- A call of inbox.lease_due, and what it has found out about its inbox.
CREATE TYPE inbox.request AS (
    worker uuid,
    serial bigint,
    inbox text,
    tenant text, -- NULL for all
    run uuid,
    idle boolean,
    at_once integer, -- how many messages the worker would start at once
    turn integer, -- a tenant's share of the lease is a multiple of this
    cutoff timestamptz,
    has_rules boolean, -- if true, this call holds inbox.limit_lock
    has_tenant_rules boolean
);

-- The room in one scope.
CREATE TYPE inbox.room AS (
    free bigint, -- how many more may be leased
    ahead bigint, -- how many may be leased to wait in a worker: only up to half of each limit
    cause text, -- what bounds `free`: concurrency, rate, scout, hold or pause
    opens_at timestamptz, -- when to look again once `free` is used up
    hold inbox.hold -- set if the scope's hold has ended, so that the next message is its scout
);

-- When to poll again. A worker is not notified when another worker's message ends.
CREATE FUNCTION inbox.soon() RETURNS timestamptz
LANGUAGE sql AS $$ SELECT clock_timestamp() + interval '250 milliseconds' $$;

-- The room in a scope under its limits and its hold. `p_taken` is how many of the scope's messages
-- this call of inbox.lease_due has already taken. They are counted in `p_in_flight` and have their
-- permits, but may be in no lease yet.
CREATE FUNCTION inbox.room_in(p_inbox text, p_scope text, p_concurrency integer, p_in_flight bigint,
                              p_starts integer, p_rate_ms bigint, p_taken bigint)
RETURNS inbox.room LANGUAGE plpgsql AS $$
DECLARE
    most constant bigint := 1::bigint << 32;
    room inbox.room := ROW(coalesce(p_concurrency - p_in_flight, most),
                           coalesce(p_concurrency / 2 - p_in_flight, most), 'concurrency',
                           inbox.soon(), NULL);
    h inbox.hold;
    rate record;
BEGIN
    IF p_concurrency = 0 OR p_starts = 0 THEN
        RETURN ROW(0, 0, 'pause', 'infinity', NULL)::inbox.room;
    END IF;
    SELECT * INTO h FROM inbox.hold WHERE (inbox, scope) = (p_inbox, p_scope);
    IF h.ends_at > clock_timestamp() THEN
        RETURN ROW(0, 0, 'hold', h.ends_at, NULL)::inbox.room;
    ELSIF FOUND THEN
        IF p_taken > 0 OR EXISTS (SELECT FROM inbox.in_flight(p_inbox) WHERE seqs @> h.scout) THEN
            room.free := 0;
        END IF;
        room := ROW(least(room.free, 1), 0, 'scout', room.opens_at, h);
    END IF;
    IF p_starts IS NOT NULL THEN
        SELECT * INTO rate FROM inbox.rate_use(p_inbox, p_scope, p_rate_ms, (SELECT clock_timestamp()));
        room.ahead := least(room.ahead, p_starts / 2 - rate.used);
        IF p_starts - rate.used <= greatest(room.free, 0) THEN
            room := ROW(p_starts - rate.used, room.ahead, 'rate', rate.falls_at, room.hold);
        END IF;
    END IF;
    room.free := greatest(room.free, 0);
    RETURN room;
END $$;

-- The room under the inbox's own limits and hold, and under the worker's hold.
CREATE FUNCTION inbox.room_for_worker(r inbox.request, i inbox.inbox) RETURNS inbox.room
LANGUAGE plpgsql AS $$
DECLARE
    own inbox.room := inbox.room_in(r.inbox, inbox.worker_scope(r.worker), NULL, NULL, NULL, NULL, 0);
    room inbox.room := inbox.room_in(
        r.inbox, 'inbox', i.concurrency,
        (SELECT coalesce(sum(upper(seqs) - lower(seqs)), 0)::bigint FROM inbox.in_flight(r.inbox)
         WHERE i.concurrency IS NOT NULL), i.rate_starts, i.rate_ms, 0);
BEGIN
    IF own.free < room.free OR own.cause = 'hold' THEN
        RETURN own;
    END IF;
    room.hold := CASE WHEN (room.hold).scope IS NULL THEN own.hold ELSE room.hold END;
    RETURN room;
END $$;

-- Which messages should not be the scout of a tenant's hold.
CREATE FUNCTION inbox.poor_scouts_of(r inbox.request, p_tenant text, h inbox.hold)
RETURNS int8multirange LANGUAGE plpgsql STABLE AS $$
DECLARE
    poor int8multirange;
BEGIN
    FOREACH poor IN ARRAY inbox.poor_scouts(h) LOOP
        EXIT WHEN EXISTS (
            SELECT FROM (
                SELECT * FROM inbox.ticket
                WHERE p_tenant <> '' AND ready AND tenant = p_tenant AND tenant <> '' AND inbox = r.inbox
                UNION ALL
                SELECT * FROM inbox.ticket
                WHERE p_tenant = '' AND ready AND NOT parked AND size > 0 AND inbox = r.inbox
                  AND tenant = '') t
            WHERE NOT seqs && poor AND due_at <= r.cutoff AND (snoozed_by = r.run) IS NOT TRUE
              AND crashes < 2);
    END LOOP;
    RETURN poor;
END $$;

-- How many places under the inbox's limits this worker must leave free. Workers for different
-- tenants share those limits but take no turns with each other, so a worker that finishes a message
-- would always refill the place itself. Each therefore leaves one place for each other tenant whose
-- workers have waited longer.
CREATE FUNCTION inbox.places_owed(r inbox.request) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT count(DISTINCT coalesce(tenant, '')) FROM inbox.worker
            WHERE inbox = r.inbox AND tenant IS DISTINCT FROM r.tenant
              AND refused_at > now() - interval '1.5 seconds'
              AND refused_since < coalesce((SELECT refused_since FROM inbox.worker
                                            WHERE id = r.worker), 'infinity'));
END $$;

-- Record whether the inbox's limits have kept due messages from this worker. If it has just begun
-- to leave places free for other workers (`p_gave_way`), wake them.
CREATE FUNCTION inbox.note_refusal(r inbox.request, p_refused boolean, p_gave_way boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF p_gave_way THEN
        PERFORM pg_notify('inbox', r.inbox) FROM inbox.worker
        WHERE id = r.worker AND refused_since IS NULL;
    END IF;
    UPDATE inbox.worker
    SET refused_since = CASE WHEN p_refused THEN coalesce(refused_since, now()) END,
        refused_at = CASE WHEN p_refused THEN now() END
    WHERE id = ANY (ARRAY(
        SELECT id FROM inbox.worker
        WHERE inbox = r.inbox AND tenant IS NOT DISTINCT FROM r.tenant
          AND CASE WHEN p_refused THEN id = r.worker ELSE refused_since IS NOT NULL END
          AND EXISTS (SELECT FROM inbox.worker
                      WHERE inbox = r.inbox AND tenant IS DISTINCT FROM r.tenant)
        FOR NO KEY UPDATE SKIP LOCKED));
END $$;
