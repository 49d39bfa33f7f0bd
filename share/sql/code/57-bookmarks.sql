-- Finding new work under an old snapshot.
--
-- While any session holds an old snapshot, each ticket that has been leased since leaves a dead
-- entry in the index ticket_ready, and every scan from the front of the index reads them all. The
-- same goes for arrivals (see 33-arrivals.sql). So a lease that meets many dead entries, and leaves
-- no ticket ready, keeps a bookmark. The next lease then reads only the rows stamped since. A stamp
-- is the id of the transaction that made the ticket ready or accepted the arrival.
--
-- The bookmark is a setting of the session, so a rollback undoes it along with the lease. It is
-- valid for any worker that later uses that session. A worker that finds no bookmark only has more
-- to read.

CREATE TYPE inbox.bookmark AS (
    inbox text,
    -- The stamp of each ready ticket and each arrival is either at least `first_unseen`, or that of
    -- a transaction that was running in the snapshot `seen`.
    first_unseen xid8,
    seen pg_snapshot,
    -- In seconds since 1970. After this time, a scan from the front of the index finds out whether
    -- a bookmark is still needed.
    lapses_at bigint
);

CREATE FUNCTION inbox.bookmark() RETURNS inbox.bookmark LANGUAGE sql STABLE AS $$
    SELECT nullif(current_setting('inbox.bookmark', true), '')::inbox.bookmark
$$;

CREATE FUNCTION inbox.keep_bookmark(b inbox.bookmark) RETURNS text
LANGUAGE sql AS $$ SELECT set_config('inbox.bookmark', coalesce(b::text, ''), false) $$;

-- The least stamp that a ready ticket or an arrival can have in the snapshot `present`, or NULL if
-- there is no valid bookmark. A transaction that is still running has no visible rows and is
-- ignored, so a long transaction lengthens only the first scan after it ends.
CREATE FUNCTION inbox.least_stamp(p_inbox text, present pg_snapshot = pg_current_snapshot())
RETURNS xid8 LANGUAGE plpgsql STABLE AS $$
DECLARE
    b inbox.bookmark := inbox.bookmark();
BEGIN
    IF b.inbox = p_inbox AND date_part('epoch', now()) < b.lapses_at THEN
        RETURN least(b.first_unseen, (
            SELECT running FROM pg_snapshot_xip(b.seen) running
            WHERE pg_visible_in_snapshot(running, present) ORDER BY 1 LIMIT 1));
    END IF;
    RETURN NULL;
END $$;

-- All of an inbox's arrivals, or NULL if there is no bookmark or there are at least `p_count`.
CREATE FUNCTION inbox.recent_arrivals(p_inbox text, p_count integer) RETURNS inbox.arrival[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    since xid8 := inbox.least_stamp(p_inbox);
BEGIN
    IF since IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT coalesce(array_agg(a), '{}')
            FROM (SELECT a FROM inbox.arrival a WHERE inbox = p_inbox AND stamp >= since
                  ORDER BY stamp LIMIT p_count) recent
            HAVING count(*) < p_count);
END $$;

-- Find up to `p_most` of an inbox's ready tickets, in no order, and clear the session's bookmark.
-- If the caller then leases all the ready tickets, it may keep `next` as the new bookmark. `next`
-- is NULL if no bookmark is needed.
CREATE FUNCTION inbox.find_ready(p_inbox text, p_most integer, OUT tickets tid[],
                                 OUT next inbox.bookmark) LANGUAGE plpgsql AS $$
DECLARE
    most_dead constant integer := 200;
    life_s constant integer := 10;
    b inbox.bookmark := inbox.bookmark();
    present pg_snapshot := pg_current_snapshot();
    since xid8 := inbox.least_stamp(p_inbox, present);
    entries_before bigint := pg_stat_get_xact_tuples_returned('inbox.ticket_ready'::regclass);
BEGIN
    IF b.inbox = p_inbox THEN
        PERFORM inbox.keep_bookmark(NULL);
    END IF;
    IF since IS NOT NULL THEN
        tickets := ARRAY(SELECT ctid FROM inbox.ticket
                         WHERE ready AND NOT parked AND inbox = p_inbox AND stamp >= since
                         LIMIT p_most);
    ELSE
        tickets := ARRAY(SELECT ctid FROM inbox.ticket
                         WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox
                         ORDER BY priority DESC, tenant LIMIT p_most);
        -- The first scan after a bookmark lapses always meets many dead entries, so it makes no new
        -- bookmark. If this scan was able to mark them as dead, the next will meet none.
        IF b.inbox = p_inbox OR cardinality(tickets) = p_most
           OR pg_stat_get_xact_tuples_returned('inbox.ticket_ready'::regclass)
              <= entries_before + most_dead
        THEN
            RETURN;
        END IF;
        since := '0';
        b.lapses_at := date_part('epoch', now()) + life_s;
    END IF;
    -- A snapshot does not list its own transaction, which may yet write tickets.
    next := ROW(p_inbox, least(pg_snapshot_xmax(present), pg_current_xact_id_if_assigned(),
                               (SELECT stamp FROM inbox.arrival WHERE inbox = p_inbox AND stamp >= since
                                ORDER BY stamp LIMIT 1)),
                present, b.lapses_at);
END $$;
