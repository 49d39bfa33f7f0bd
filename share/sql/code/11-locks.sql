-- The keys of the advisory locks, kept together so that no two are the same. Two more are written
-- elsewhere: the install, which runs before this code exists, takes the pair (1229865560, 0), and
-- inbox.mend_sequence takes (1229865560, 1).

-- A lease takes this lock in shared mode, and a change of the inbox's state takes it exclusively,
-- so that a lease that began before a pause cannot commit after the pause.
CREATE FUNCTION inbox.state_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865560) $$;

-- A drain takes this lock before it sets its cutoff. inbox.issue explains why.
CREATE FUNCTION inbox.cutoff_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865561) $$;

-- This lock is held while the use of an inbox's limits is counted and then added to.
CREATE FUNCTION inbox.limit_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865562) $$;

-- The first key of the pairs that 62-waiters.sql describes.
CREATE FUNCTION inbox.waiter_lock() RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT 1229865563 $$;

-- A worker holds this lock while it prunes an inbox, so that only one worker does so at a time.
CREATE FUNCTION inbox.retention_lock(p_inbox text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(p_inbox, 1229865564) $$;
