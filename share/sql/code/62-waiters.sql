-- Waking inbox-wait when a message ends.
--
-- A commit that sends a NOTIFY takes turns with all others that do, so one is sent only if somebody
-- may be waiting for it. A waiter says so with shared advisory locks, which need no privilege,
-- write nothing, and go with its session. Their second key is one of:
--
--   0 or more  a block of 256 seqs, of which it waits for some
--   -1         it waits for anything at all, which is all that a worker asks while nobody does
--   -2         held instead by each commit that ends messages, from before it asks about the others.
--              A new waiter looks only after those commits, so it sees or hears each.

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

-- This runs in every commit that ends a message. The payload is the first and the last seq that ended.
CREATE FUNCTION inbox.wake_waiters() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- If this fails, a waiter is just beginning, and would not wait for this commit.
    is_awaited boolean := pg_try_advisory_xact_lock_shared(inbox.waiter_lock(), -2);
    ended int8multirange;
BEGIN
    IF is_awaited AND NOT inbox.has_waiter(-1) THEN
        RETURN NULL;
    ELSIF TG_TABLE_NAME = 'finished' THEN
        ended := NEW.seqs;
    ELSE
        ended := multirange(inbox.one(NEW.seq));
    END IF;
    IF NOT is_awaited OR EXISTS (SELECT FROM inbox.blocks_of(ended) WHERE inbox.has_waiter(block))
    THEN
        PERFORM pg_notify('inbox_ended', lower(ended) || ' ' || upper(ended) - 1);
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER wake_waiters AFTER INSERT ON inbox.finished
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION inbox.wake_waiters();

-- Nobody waits for a letter that is dead from the start, as an application's may be.
CREATE CONSTRAINT TRIGGER wake_waiters AFTER INSERT ON inbox.dead
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.reason NOT IN ('conflict', 'invalid'))
EXECUTE FUNCTION inbox.wake_waiters();
