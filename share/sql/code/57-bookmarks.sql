-- Finding ready tickets under an old snapshot.
--
-- While any session holds one, each ticket that has been leased since stays in the index ticket_ready,
-- and every scan from its front reads them all. A lease that meets many, and leaves no ticket ready,
-- therefore keeps a bookmark. The next lease reads only the tickets that have been stamped since.
--
-- The bookmark is a setting of the session, so a rollback undoes it along with the lease. It is true
-- for any worker that comes to use that session, and a worker that finds none only reads more.

CREATE TYPE inbox.bookmark AS (
    inbox text,
    -- Each ticket that is ready has a stamp from `first_unseen` on, or is of a transaction that was
    -- running in `seen`.
    first_unseen xid8,
    seen pg_snapshot,
    lapses_at bigint -- in seconds since 1970. A scan from the front then finds out if it is needed
);

-- The least stamp that a ticket can have if it is ready in the snapshot `present`. A transaction that
-- is still running has none to show, so a long one is paid for once, when it has ended.
CREATE FUNCTION inbox.least_stamp(b inbox.bookmark, present pg_snapshot) RETURNS xid8
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN least(b.first_unseen, (SELECT running FROM pg_snapshot_xip(b.seen) running
                                  WHERE pg_visible_in_snapshot(running, present) ORDER BY 1 LIMIT 1));
END $$;

-- Up to `p_most` of an inbox's ready tickets, in no order. This uses up the session's bookmark. If
-- the caller leases all that are ready, it may keep `next`, which is NULL where none is needed.
CREATE FUNCTION inbox.find_ready(p_inbox text, p_most integer, OUT tickets tid[],
                                 OUT next inbox.bookmark) LANGUAGE plpgsql AS $$
DECLARE
    most_dead constant integer := 200;
    life_s constant integer := 10;
    b inbox.bookmark := nullif(current_setting('inbox.bookmark', true), '')::inbox.bookmark;
    present pg_snapshot := pg_current_snapshot();
    now_s bigint := date_part('epoch', now());
    entries_before bigint := pg_stat_get_xact_tuples_returned('inbox.ticket_ready'::regclass);
    since xid8;
BEGIN
    IF b.inbox = p_inbox THEN
        PERFORM inbox.keep_bookmark(NULL);
    END IF;
    IF b.inbox = p_inbox AND now_s < b.lapses_at THEN
        since := inbox.least_stamp(b, present);
        tickets := ARRAY(SELECT ctid FROM inbox.ticket
                         WHERE ready AND NOT parked AND inbox = p_inbox AND stamp >= since
                         LIMIT p_most);
    ELSE
        tickets := ARRAY(SELECT ctid FROM inbox.ticket
                         WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox
                         ORDER BY priority DESC, tenant LIMIT p_most);
        -- After a bookmark there are always many. If this scan could mark them dead, the next will
        -- meet none.
        IF b.inbox = p_inbox OR pg_stat_get_xact_tuples_returned('inbox.ticket_ready'::regclass)
                                <= entries_before + most_dead
        THEN
            RETURN;
        END IF;
        b.lapses_at := now_s + life_s;
    END IF;
    -- A snapshot does not list its own transaction, which may yet write tickets.
    next := ROW(p_inbox, least(pg_snapshot_xmax(present), pg_current_xact_id_if_assigned()), present,
                b.lapses_at);
END $$;

CREATE FUNCTION inbox.keep_bookmark(b inbox.bookmark) RETURNS text
LANGUAGE sql AS $$ SELECT set_config('inbox.bookmark', coalesce(b::text, ''), false) $$;
