-- Tenants take turns. At each priority a lease goes round the lanes (see 55-lanes.sql) in the order
-- of their tenants' names, starting where the last lease stopped. It reads only the lanes that it
-- takes from or finds closed.

-- How many lanes a priority has, up to `p_most`.
CREATE FUNCTION inbox.count_lanes(p_inbox text, p_priority integer, p_first text, p_most integer)
RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH RECURSIVE lane (name) AS (
            SELECT p_first COLLATE "C"
            UNION ALL
            SELECT tenant FROM lane, LATERAL (
                SELECT tenant FROM inbox.ticket
                WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox AND priority = p_priority
                  AND tenant > name
                ORDER BY tenant LIMIT 1) next)
        SELECT count(*) FROM (SELECT FROM lane LIMIT p_most) lanes);
END $$;

-- Record that `p_tenant` had the last turn at a priority, in place of `p_before`. The record is
-- deleted once the priority has no ready tickets. If another lease is writing the record, this
-- lease leaves it alone.
CREATE FUNCTION inbox.keep_turn(p_inbox text, p_priority integer, p_before text, p_tenant text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM inbox.ticket
                   WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox
                     AND priority = p_priority)
    THEN
        IF p_before IS NOT NULL THEN
            DELETE FROM inbox.turn WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM inbox.turn WHERE inbox = p_inbox AND priority = p_priority
                FOR UPDATE SKIP LOCKED));
        END IF;
    ELSIF p_before IS NULL THEN
        INSERT INTO inbox.turn (at, priority, inbox, tenant)
        VALUES (clock_timestamp(), p_priority, p_inbox, p_tenant) ON CONFLICT DO NOTHING;
    ELSIF p_tenant <> p_before THEN
        UPDATE inbox.turn SET at = greatest(clock_timestamp(), at), tenant = p_tenant
        WHERE ctid = (SELECT ctid FROM inbox.turn WHERE inbox = p_inbox AND priority = p_priority
                      ORDER BY at DESC LIMIT 1 FOR UPDATE SKIP LOCKED);
    END IF;
END $$;

-- Go round a priority's lanes until the lease is full or the lanes have no more. The tenant
-- `p_before` had the last turn. Up to 16 lanes share a lease evenly. Where there are more, a turn
-- is a sixteenth of the lease and at most 64 messages, so the number of lanes that a lease opens
-- does not grow with the number that wait.
CREATE FUNCTION inbox.take_turns(r inbox.request, p_priority integer, p_before text, p_lanes integer,
                                 INOUT h inbox.haul) LANGUAGE plpgsql AS $$
DECLARE
    last text := CASE WHEN p_lanes > 1 THEN p_before END;
    share integer;
BEGIN
    h.turn := NULL;
    WHILE p_lanes > 0 AND NOT h.is_full LOOP
        share := greatest(CASE WHEN p_lanes <= 16 THEN h.count_left / p_lanes
                               ELSE least(h.count_left / 16, 64) END / r.turn, 1) * r.turn;
        h.unfinished_lanes := 0;
        h := inbox.take_lanes(r, p_priority, p_priority, last, share, h);
        last := CASE WHEN h.unfinished_lanes > 1 THEN h.turn END;
        p_lanes := h.unfinished_lanes;
    END LOOP;
    IF h.turn IS NOT NULL AND (h.is_full OR r.has_rules OR p_before IS NOT NULL) THEN
        PERFORM inbox.keep_turn(r.inbox, p_priority, p_before, h.turn);
    END IF;
END $$;

-- From `p_highest` down, take every priority whose ready tickets all fit in the lease. Such
-- priorities need no turns, which saves much work where each message has a priority of its own.
-- `lowest` is the lowest priority that was covered.
CREATE FUNCTION inbox.take_whole(r inbox.request, p_highest integer, INOUT h inbox.haul,
                                 OUT lowest bigint) LANGUAGE plpgsql AS $$
BEGIN
    SELECT priority + 1::bigint INTO lowest FROM (
        SELECT priority, sum(size) OVER (ORDER BY priority DESC ROWS UNBOUNDED PRECEDING) AS through
        FROM inbox.ticket
        WHERE ready AND NOT parked AND size > 0 AND inbox = r.inbox AND priority <= p_highest) sums
    WHERE through > h.count_left LIMIT 1;
    lowest := coalesce(lowest, -2147483648);
    IF lowest <= p_highest THEN
        h := inbox.take_lanes(r, p_highest, lowest::integer, NULL, h.count_left + 1, h);
        DELETE FROM inbox.turn WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.turn
            WHERE inbox = r.inbox AND priority <= p_highest AND priority >= lowest
            FOR UPDATE SKIP LOCKED));
    END IF;
END $$;

-- Lease ready tickets, the highest priority first.
CREATE FUNCTION inbox.pick(r inbox.request, INOUT h inbox.haul) LANGUAGE plpgsql AS $$
DECLARE
    below bigint := 1::bigint << 31;
    -- Priorities that gave nothing. After many, it is cheaper to filter out the tickets of the
    -- tenants in h.busy than to visit each of their priorities.
    fruitless integer := 0;
    skipped text[] := '{}';
    level record;
    got record;
    size_before integer;
BEGIN
    WHILE r.tenant IS NOT NULL AND NOT h.is_full LOOP
        h.unfinished_lanes := 0;
        h := inbox.take_lanes(r, NULL, NULL, NULL, greatest(h.count_left, 1), h);
        EXIT WHEN h.unfinished_lanes = 0;
    END LOOP;
    WHILE r.tenant IS NULL AND NOT h.is_full LOOP
        SELECT priority, tenant,
               (SELECT tenant FROM inbox.turn WHERE inbox = r.inbox AND priority = first.priority
                ORDER BY at DESC LIMIT 1) AS before,
               (SELECT true FROM inbox.ticket
                WHERE ready AND NOT parked AND size > 0 AND inbox = r.inbox
                  AND priority = first.priority AND tenant > first.tenant
                ORDER BY tenant LIMIT 1) AS is_shared
        INTO level
        FROM (SELECT priority, tenant FROM inbox.ticket
              WHERE ready AND NOT parked AND size > 0 AND inbox = r.inbox AND priority < below
                AND due_at <= r.cutoff AND (snoozed_by = r.run) IS NOT TRUE
                AND tenant <> ALL (skipped)
              ORDER BY priority DESC, tenant LIMIT 1) first;
        EXIT WHEN NOT FOUND;
        IF h.size > 0 AND NOT r.has_tenant_rules THEN
            got := inbox.take_whole(r, level.priority, h);
            h := got.h;
            below := got.lowest;
            CONTINUE WHEN got.lowest <= level.priority;
        END IF;
        below := level.priority;
        size_before := h.size;
        h := inbox.take_turns(r, level.priority, level.before, CASE
            WHEN level.is_shared IS NULL THEN 1
            WHEN h.count_left <= 2 THEN 2
            ELSE inbox.count_lanes(r.inbox, level.priority, level.tenant, 17) END, h);
        IF h.size = size_before THEN
            fruitless := fruitless + 1;
            IF fruitless % 32 = 0 THEN
                skipped := ARRAY(SELECT DISTINCT unnest(h.busy));
            END IF;
        END IF;
    END LOOP;
END $$;
