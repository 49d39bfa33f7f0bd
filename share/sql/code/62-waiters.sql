-- Waking inbox-wait when a message ends.
--
-- Commits that send a NOTIFY run one at a time, so a NOTIFY is sent only if somebody may be waiting
-- for it. A waiter announces itself with shared advisory locks, which need no privilege, write
-- nothing, and end with its session. A lock's first key is inbox.waiter_lock(), and its second is
-- one of:
--
--   0 or more  The number of a block of 256 seqs. The waiter waits for a message in that block.
--   -1         Held by every waiter. While nobody waits, this is the only lock that a worker tests.
--   -2         Held instead by each commit that ends messages, from before it tests the other
--              locks. A new waiter waits for those commits before it reads the messages' states,
--              so it either sees each ending or is notified of it.

CREATE FUNCTION inbox.blocks_of(p_seqs int8multirange) RETURNS TABLE (block integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT DISTINCT (number & 2147483647)::integer
    FROM unnest(p_seqs) r, generate_series(lower(r) >> 8, (upper(r) - 1) >> 8) number
$$;

-- Whether a waiter holds the lock `p_key`. Two callers at the same instant can mistake each other
-- for a waiter, which only costs a needless NOTIFY.
CREATE FUNCTION inbox.has_waiter(p_key integer) RETURNS boolean LANGUAGE sql AS $$
    SELECT CASE WHEN pg_try_advisory_lock(inbox.waiter_lock(), p_key)
                THEN NOT pg_advisory_unlock(inbox.waiter_lock(), p_key) ELSE true END
$$;

-- Ask to be notified when any of these messages ends, until the session releases its advisory
-- locks. This replaces any earlier request. Returns false if a notification may still be missed,
-- because a commit is slow, or because the messages span more blocks than a session's share of the
-- server's lock table allows.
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

-- The messages among `p_seqs` that have ended, or are no longer stored.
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

-- A seq that is below those of all messages accepted from `p_time` on, or 0. The seq of any message
-- that had finished by then will do, since a seq is drawn after the time of acceptance is read.
CREATE FUNCTION inbox.seq_before(p_time timestamptz) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(max(last), 0)
            FROM inbox.inbox i, unnest('{false,true}'::boolean[]) is_stripped, LATERAL (
                SELECT upper(seqs) - 1 AS last FROM inbox.finished
                WHERE inbox = i.name AND stripped = is_stripped AND done_at < p_time
                ORDER BY done_at DESC LIMIT 10) latest);
END $$;

-- This runs in every commit that ends a message. The notification's payload is the first and the
-- last seq that ended.
CREATE FUNCTION inbox.wake_waiters() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- If the lock is refused, a waiter is just starting and will not wait for this commit, so the
    -- NOTIFY is sent regardless.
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

-- Nobody waits for a message that is stored as a dead letter from the start, as can happen in an
-- application's transaction.
CREATE CONSTRAINT TRIGGER wake_waiters AFTER INSERT ON inbox.dead
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.reason NOT IN ('conflict', 'invalid'))
EXECUTE FUNCTION inbox.wake_waiters();
