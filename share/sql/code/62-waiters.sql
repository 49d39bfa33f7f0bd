-- Waking inbox-wait when a message ends. 91-endings.sql has the triggers that do so.
--
-- A commit that sends a NOTIFY takes turns with all others that do, so one is sent only if somebody
-- may be waiting for it. A waiter says so with shared advisory locks, which need no privilege,
-- write nothing, and go with its session. Their second key is one of:
--
--   0 or more  a block of 256 seqs, of which it waits for some
--   -1         it waits for anything at all, which is all that a worker asks while nobody does
--   -2         held instead by each commit that ends messages, from before it asks about the others.
--              A new waiter looks only after those commits, so it sees or hears each.

CREATE FUNCTION inbox.waiter_lock() RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT 1229865563 $$;

CREATE FUNCTION inbox.blocks_of(p_seqs int8multirange) RETURNS TABLE (block integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT DISTINCT (number & 2147483647)::integer
    FROM unnest(p_seqs) r, generate_series(lower(r) >> 8, (upper(r) - 1) >> 8) number
$$;

-- Two callers at the same instant can take each other for a waiter, which only costs a NOTIFY.
CREATE FUNCTION inbox.has_waiter(p_key integer) RETURNS boolean LANGUAGE sql AS $$
    SELECT CASE WHEN pg_try_advisory_lock(inbox.waiter_lock(), p_key)
                THEN NOT pg_advisory_unlock(inbox.waiter_lock(), p_key) ELSE true END
$$;

-- Ask to be notified of the end of these messages, and of no others, until the session lets go of
-- its advisory locks. False if an end may still go unheard: a commit is slow, or there are more
-- blocks than a session's share of the server's table of locks allows.
CREATE FUNCTION inbox.watch_endings(p_seqs int8multirange) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    blocks integer[] := ARRAY(SELECT block FROM inbox.blocks_of(p_seqs) ORDER BY block);
BEGIN
    PERFORM pg_advisory_unlock_all();
    PERFORM pg_advisory_lock_shared(inbox.waiter_lock(), key) FROM unnest(blocks[:32] || -1) key;
    PERFORM pg_advisory_xact_lock(inbox.waiter_lock(), -2);
    RETURN cardinality(blocks) <= 32;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Those of these messages that neither wait nor run: they have ended, or are no longer stored.
CREATE FUNCTION inbox.ended_among(p_seqs int8multirange) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    f inbox.filter;
BEGIN
    f.states := '{ready,scheduled,retrying,blocked,leased}';
    RETURN QUERY SELECT inbox.members(p_seqs - (
        SELECT coalesce(range_agg(r), '{}')
        FROM (SELECT unnest(seqs) r FROM inbox.places(f, p_seqs)) unfinished));
END $$;

-- A seq below those of all that was accepted from this time on, or 0. A message that had finished
-- by then has one, since a seq is drawn after the time of acceptance is read.
CREATE FUNCTION inbox.seq_before(p_time timestamptz) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(max(last), 0)
            FROM inbox.inbox i, unnest('{false,true}'::boolean[]) is_stripped, LATERAL (
                SELECT upper(seqs) - 1 AS last FROM inbox.finished
                WHERE inbox = i.name AND stripped = is_stripped AND done_at < p_time
                ORDER BY done_at DESC LIMIT 10) latest);
END $$;
