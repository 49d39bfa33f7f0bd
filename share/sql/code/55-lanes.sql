-- Taking tickets out of lanes. A lane is the ready tickets of one tenant at one priority, which lie
-- together in the index ticket_ready, the one due longest first.

-- How far a lease has come.
CREATE TYPE inbox.haul AS (
    size integer, -- messages taken so far
    count_left integer,
    bytes_left bigint,
    is_full boolean, -- it has stopped, and more may be ready
    turn text, -- the last tenant that had its turn
    unfinished_lanes integer, -- how many have had their share in this round, and may have more
    own_cohort bigint,
    solo boolean, -- it is one suspect of a crash
    passed_suspect boolean,

    -- Where there are rules.
    poor_scouts int8multirange, -- of the inbox's or the worker's hold
    scout bigint, -- the message, if it has taken only one
    in_flight jsonb, -- for each tenant with a limit, before this lease; NULL until it is needed
    taken jsonb, -- for each tenant, by this lease
    capped text[], -- tenants whose room this lease has used up
    is_limited boolean, -- something that is due waits for a limit or a scout
    opens_at timestamptz, -- when what it has passed over is worth another look
    closed_lanes integer, -- how many it has passed over
    busy text[], -- the tenants of those that will open when a message ends, and so are not parked
    parked integer -- tickets
);

CREATE FUNCTION inbox.new_haul(p_count integer, p_bytes bigint, p_poor_scouts int8multirange)
RETURNS inbox.haul LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(0, p_count, p_bytes, false, NULL, 0, NULL, false, false, p_poor_scouts, NULL, NULL,
               '{}', NULL, false, NULL, 0, '{}', 0)::inbox.haul
$$;

-- As much of a ticket as a lease reads to choose it.
CREATE TYPE inbox.stub AS (
    at tid,
    tenant text COLLATE "C",
    priority integer,
    size integer,
    weight bigint,
    crashes integer,
    cohort bigint,
    seqs int8multirange
);

-- Find the room of the tenant whose lane begins with `t`, and how much of it this lease may use. Near
-- a limit, that is what the worker starts at once, or else one, which is next in its own turns. If it
-- is none, note why.
CREATE FUNCTION inbox.enter_lane(r inbox.request, t inbox.stub, INOUT h inbox.haul,
                                 OUT room inbox.room, OUT allowed bigint) LANGUAGE plpgsql AS $$
DECLARE
    most_closed constant integer := 32;
    most_parked constant integer := 2000;
    taken bigint := coalesce((h.taken -> t.tenant)::bigint, 0);
    limits record;
BEGIN
    SELECT * INTO limits FROM inbox.limits_of(r.inbox, t.tenant);
    IF limits.concurrency > 0 AND h.in_flight IS NULL THEN
        h.in_flight := inbox.in_flight_by_tenant(r.inbox);
    END IF;
    room := inbox.room_in(r.inbox, inbox.tenant_scope(t.tenant), limits.concurrency,
                          coalesce((h.in_flight -> t.tenant)::bigint, 0) + taken,
                          limits.rate_starts, limits.rate_ms, taken);
    allowed := least(room.free, greatest(r.at_once - h.size, room.ahead, (taken = 0)::integer));
    IF room.free > 0 THEN
        h.opens_at := CASE allowed WHEN 0 THEN now() ELSE h.opens_at END;
        RETURN;
    END IF;
    h.is_limited := h.is_limited OR room.cause NOT IN ('hold', 'pause');
    h.opens_at := least(h.opens_at, room.opens_at);
    h.closed_lanes := h.closed_lanes + 1;
    IF room.cause IN ('concurrency', 'scout') THEN
        h.busy := array_append(h.busy, t.tenant);
    ELSIF h.closed_lanes > most_closed THEN
        -- The look itself costs as much as several tickets.
        h.parked := h.parked + 10 + inbox.park(r.inbox, t.priority, t.tenant, room.opens_at,
                                               room.cause = 'rate', most_parked - h.parked);
        h.is_full := h.parked >= most_parked;
    END IF;
END $$;

-- The stubs of these priorities' ready tickets, each locked as it is fetched, from the tenant after
-- `p_after` on. A worker of one tenant gets all of that tenant's. What `due` had open is closed.
CREATE FUNCTION inbox.open_lanes(r inbox.request, p_highest integer, p_lowest integer, p_after text,
                                 INOUT due refcursor) LANGUAGE plpgsql AS $$
DECLARE
    first text := coalesce(p_after || chr(1), '');
BEGIN
    IF due IS NOT NULL THEN
        CLOSE due;
    END IF;
    IF r.tenant IS NULL THEN
        OPEN due FOR
        SELECT ctid, tenant, priority, size, weight, crashes, cohort, seqs FROM inbox.ticket
        WHERE ready AND NOT parked AND size > 0 AND inbox = r.inbox
          AND priority <= p_highest AND priority >= p_lowest AND tenant >= first
          AND due_at <= r.cutoff AND (snoozed_by = r.run) IS NOT TRUE
        ORDER BY priority DESC, tenant, due_at, first_seq FOR UPDATE SKIP LOCKED;
    ELSE
        OPEN due FOR
        SELECT ctid, tenant, priority, size, weight, crashes, cohort, seqs FROM inbox.ticket
        WHERE ready AND tenant = r.tenant AND tenant <> '' AND inbox = r.inbox
          AND due_at <= r.cutoff AND (snoozed_by = r.run) IS NOT TRUE
        ORDER BY priority DESC, due_at, first_seq FOR UPDATE SKIP LOCKED;
    END IF;
END $$;

-- Whether the lease passes over this ticket of a crash's suspects; see 51-crashes.sql. One that runs
-- solo comes by itself, and only to a worker that is idle. If it lacks only an empty lease, this one
-- ends, so that the next begins with its tenant's turn.
CREATE FUNCTION inbox.meet_suspects(r inbox.request, t inbox.stub, INOUT h inbox.haul,
                                    OUT passes boolean) LANGUAGE plpgsql AS $$
BEGIN
    IF inbox.in_crash_cohort(t.crashes, t.cohort) THEN
        h.own_cohort := coalesce(h.own_cohort, inbox.crash_cohort_of(r.worker), t.cohort);
        passes := t.cohort <> h.own_cohort;
        h.opens_at := least(h.opens_at, CASE WHEN passes THEN inbox.soon() END);
    ELSE
        passes := NOT r.idle OR h.size > 0;
        h.passed_suspect := passes;
        h.is_full := r.idle AND passes AND h.turn <> t.tenant;
        h.count_left := CASE WHEN passes THEN h.count_left ELSE least(h.count_left, 1) END;
    END IF;
END $$;

-- Take up to `p_share` messages from each lane of these priorities: first those after the tenant
-- `p_last`, if there is one, and then the others. Under rules it goes on to the first message that it
-- could have had, since a ready ticket is then no proof that there is one.
CREATE FUNCTION inbox.take_lanes(r inbox.request, p_highest integer, p_lowest integer, p_last text,
                                 p_share integer, INOUT h inbox.haul) LANGUAGE plpgsql AS $$
DECLARE
    through text; -- p_last, once it has come round to the first lane
    due refcursor := inbox.open_lanes(r, p_highest, p_lowest, p_last, NULL);
    t inbox.stub;
    whole tid[];
    fronts inbox.ticket[];
    lane text;
    share_left bigint;
    most integer;
    run integer;
    room inbox.room;
    poor_scouts int8multirange := h.poor_scouts;
    met record;
BEGIN
    WHILE NOT h.is_full LOOP
        IF share_left = 0 THEN
            EXIT WHEN r.tenant IS NOT NULL;
            due := inbox.open_lanes(r, p_highest, p_lowest, lane, due);
            share_left := NULL;
        END IF;
        FETCH due INTO t;

        -- In the middle of a turn, a ticket that leaves room for more is only counted.
        IF h.turn = lane AND poor_scouts = '{}' THEN
            most := least(coalesce(share_left, 0), h.count_left);
            run := 0;
            WHILE t.tenant = lane AND run + t.size < most AND t.weight < h.bytes_left AND t.crashes < 2
            LOOP
                whole := array_append(whole, t.at);
                run := run + t.size;
                h.bytes_left := h.bytes_left - t.weight;
                FETCH due INTO t;
            END LOOP;
            h.size := h.size + run;
            h.count_left := h.count_left - run;
            share_left := share_left - run;
            room.free := room.free - run;
        END IF;
        IF t.at IS NULL AND p_last IS NOT NULL AND through IS NULL THEN
            through := p_last;
            due := inbox.open_lanes(r, p_highest, p_lowest, NULL, due);
            FETCH due INTO t;
        END IF;
        EXIT WHEN t.at IS NULL OR t.tenant > through;

        IF t.tenant IS DISTINCT FROM lane THEN
            lane := t.tenant;
            share_left := p_share;
            IF r.has_tenant_rules THEN
                met := inbox.enter_lane(r, t, h);
                h := met.h;
                room := met.room;
                share_left := least(p_share, met.allowed);
                CONTINUE WHEN share_left = 0;
                poor_scouts := CASE WHEN (room.hold).scope IS NULL THEN h.poor_scouts
                                    ELSE inbox.poor_scouts_of(r, lane, room.hold) END;
            END IF;
        END IF;
        IF t.crashes >= 2 THEN
            met := inbox.meet_suspects(r, t, h);
            h := met.h;
            CONTINUE WHEN met.passes;
        END IF;
        IF t.seqs && poor_scouts THEN
            h.opens_at := least(h.opens_at, inbox.soon());
            CONTINUE;
        ELSIF h.count_left <= 0 OR h.bytes_left <= 0 THEN
            h.is_full := true;
            EXIT;
        END IF;

        IF t.size > least(share_left, h.count_left) OR t.weight > h.bytes_left THEN
            fronts := array_append(fronts, inbox.cut_front(
                t.at, least(share_left, h.count_left)::integer, h.bytes_left,
                share_left < h.count_left AND t.weight * 32 > h.bytes_left));
            t.size := fronts[cardinality(fronts)].size;
            t.weight := fronts[cardinality(fronts)].weight;
            h.is_full := t.size = h.count_left AND t.size < share_left;
        ELSE
            whole := array_append(whole, t.at);
        END IF;
        h.turn := lane;
        h.solo := inbox.runs_solo(t.crashes, t.cohort);
        h.scout := lower(t.seqs);
        h.size := h.size + t.size;
        h.count_left := h.count_left - t.size;
        h.bytes_left := h.bytes_left - t.weight;
        share_left := share_left - t.size;
        h.is_full := h.is_full OR h.bytes_left <= 0 OR h.count_left = 0 AND NOT r.has_rules;
        h.unfinished_lanes := h.unfinished_lanes + (share_left = 0)::integer;
        CONTINUE WHEN NOT r.has_tenant_rules;
        room.free := room.free - t.size;
        IF room.free = 0 THEN
            h.capped := array_append(h.capped, lane);
            UPDATE inbox.hold SET scout = h.scout
            WHERE (inbox, scope) = (r.inbox, (room.hold).scope);
        END IF;
    END LOOP;
    CLOSE due;

    IF whole IS NOT NULL OR fronts IS NOT NULL THEN
        IF r.has_rules THEN
            h.taken := inbox.spend(r, whole, fronts, h.taken);
        END IF;
        PERFORM inbox.grant_lease(r, whole, fronts);
    END IF;
END $$;
