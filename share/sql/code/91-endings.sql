-- The triggers that wake those who wait for a message to end; see 62-waiters.sql. They run in every
-- commit that ends one, so they come after 90-end.sql, which would give them settings of their own.

-- The payload is the first and the last seq that ended.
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

UPDATE inbox.schema_version
SET code_objects = 'FUNCTION IF EXISTS inbox.wake_waiters() CASCADE'::text || code_objects
WHERE code_objects IS NOT NULL;
