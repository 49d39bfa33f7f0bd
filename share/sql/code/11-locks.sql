-- The keys of the advisory locks, together so that no two are the same. The install, which runs
-- before this code exists, takes the pair (1229865560, 0), and inbox.mend_sequence (1229865560, 1).

-- Leasing shares this one, and a change of the inbox's state takes it for itself, so that no lease
-- begun before a pause can commit after it.
CREATE FUNCTION inbox.state_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865560) $$;

-- A drain takes this one before it sets its cutoff.
CREATE FUNCTION inbox.cutoff_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865561) $$;

-- Under this one an inbox's limits are counted and then spent.
CREATE FUNCTION inbox.limit_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865562) $$;

-- The first key of the pairs that 62-waiters.sql describes.
CREATE FUNCTION inbox.waiter_lock() RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT 1229865563 $$;

-- The one worker that is pruning an inbox holds this one.
CREATE FUNCTION inbox.retention_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865564) $$;
