-- Finding new work under an old snapshot.
--
-- While any session holds one, each ticket that has been leased since stays in the index ticket_ready,
-- and every scan from its front reads them all. So it is with arrivals. A lease that meets many, and
-- leaves no ticket ready, therefore keeps a bookmark. The next reads only what was stamped since.
--
-- The bookmark is a setting of the session, so a rollback undoes it along with the lease. It is true
-- for any worker that comes to use that session, and a worker that finds none only reads more.

CREATE TYPE inbox.bookmark AS (
    inbox text,
    -- Each ready ticket and each arrival has a stamp from `first_unseen` on, or is of a transaction
    -- that was running in `seen`.
    first_unseen xid8,
    seen pg_snapshot,
    lapses_at bigint -- in seconds since 1970. A scan from the front then finds out if it is needed
);

CREATE FUNCTION inbox.bookmark() RETURNS inbox.bookmark LANGUAGE sql STABLE AS $$
    SELECT nullif(current_setting('inbox.bookmark', true), '')::inbox.bookmark
$$;

CREATE FUNCTION inbox.keep_bookmark(b inbox.bookmark) RETURNS text
LANGUAGE sql AS $$ SELECT set_config('inbox.bookmark', coalesce(b::text, ''), false) $$;

-- The least stamp that a ready ticket or an arrival can have in the snapshot `present`, or NULL if no
-- bookmark tells. A transaction that still runs has none to show, so a long one is paid for once.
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

-- All of an inbox's arrivals, or NULL if there is no bookmark, or they are `p_count` or more.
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

-- Up to `p_most` of an inbox's ready tickets, in no order. This uses up the session's bookmark. If
-- the caller leases all that are ready, it may keep `next`, which is NULL where none is needed.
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
        -- After a bookmark there are always many. If this scan could mark them dead, the next will
        -- meet none.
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
