-- Taking tickets out of lanes. A lane is the ready tickets of one tenant at one priority. They lie
-- together in the index ticket_ready, in the order in which they fell due. A lane is closed if its
-- tenant can start nothing. For rules, room and scouts, see 53-room.sql.

-- The state of a lease while it is being filled.
CREATE TYPE inbox.haul AS (
    size integer, -- messages taken so far
    count_left integer,
    bytes_left bigint,
    is_full boolean, -- the lease has stopped taking messages, and more may be ready
    turn text, -- the last tenant that had its turn
    unfinished_lanes integer, -- lanes that have had their share in this round, and may have more
    own_cohort bigint,
    solo boolean, -- the lease is a single suspect of a crash; see 51-crashes.sql
    passed_suspect boolean,

    -- The rest is mainly for an inbox that has rules.
    poor_scouts int8multirange, -- must not be the scout of the inbox's or the worker's hold
    scout bigint, -- the message taken, if the lease has taken only one
    in_flight jsonb, -- each tenant's count before this lease; NULL until a limit needs it
    taken jsonb, -- how many messages of each tenant this lease has taken
    capped text[], -- tenants whose room this lease has used up
    is_limited boolean, -- something that is due waits for a limit or a scout
    opens_at timestamptz, -- when to look again at what the lease has passed over
    closed_lanes integer, -- how many closed lanes the lease has passed over
    busy text[], -- tenants whose closed lanes open when a message ends, and so are not parked
    parked integer -- tickets parked, plus 10 for each lane; see 52-parking.sql
);

CREATE FUNCTION inbox.new_haul(p_count integer, p_bytes bigint, p_poor_scouts int8multirange)
RETURNS inbox.haul LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(0, p_count, p_bytes, false, NULL, 0, NULL, false, false, p_poor_scouts, NULL, NULL,
               '{}', NULL, false, NULL, 0, '{}', 0)::inbox.haul
$$;

-- The columns of a ticket that a lease reads to decide whether to take it.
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

-- Find the room of the tenant whose lane begins with `t`, and how many messages this lease is
-- `allowed` to take. Near a limit, that is only as many as the worker would start at once, or else
-- a single message, which will be next when the worker gives that tenant a turn. If the tenant has
-- no room, record why in `h`, and perhaps park the lane.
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
        -- Visiting a lane costs as much as parking several tickets.
        h.parked := h.parked + 10 + inbox.park(r.inbox, t.priority, t.tenant, room.opens_at,
                                               room.cause = 'rate', most_parked - h.parked);
        h.is_full := h.parked >= most_parked;
    END IF;
END $$;

-- Open the cursor `due` on the stubs of the ready tickets at these priorities, starting at the
-- tenant after `p_after`. Each ticket is locked as it is fetched. For a worker that serves one
-- tenant, the cursor has all of that tenant's ready tickets. If `due` is open, it is closed first.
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

-- Decide whether the lease passes over `t`, a ticket of a crash's suspects; see 51-crashes.sql. A
-- solo suspect is leased by itself, and only to an idle worker. If the worker is idle but this
-- lease has just taken another tenant's messages, the lease ends here, so that the next lease
-- begins with the suspect's tenant.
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

-- Take up to `p_share` messages from each lane of these priorities: first from the lanes after the
-- tenant `p_last`, if given, and then from the others. Under rules, a ready ticket does not prove
-- that more can be leased. So a lease that has enough reads on until it finds a message that it
-- could have taken, and only then sets `is_full`.
CREATE FUNCTION inbox.take_lanes(r inbox.request, p_highest integer, p_lowest integer, p_last text,
                                 p_share integer, INOUT h inbox.haul) LANGUAGE plpgsql AS $$
DECLARE
    through text; -- set to p_last once the scan has wrapped round to the first lane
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

        -- A fast path: in the middle of a turn, take tickets that fit with room to spare, and skip
        -- the checks below.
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
