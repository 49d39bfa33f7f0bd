-- Dropping an inbox, once its messages have been erased and pruned.

-- Lock all of an inbox's rows in inbox.tally. Otherwise a concurrent inbox.fold_tally could write
-- their sums back after the drop.
CREATE FUNCTION inbox.lock_tallies(p_inbox text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    locked bigint[];
BEGIN
    LOOP
        locked := ARRAY(SELECT number FROM inbox.tally WHERE inbox = p_inbox FOR UPDATE);
        EXIT WHEN NOT EXISTS (SELECT FROM inbox.tally WHERE inbox = p_inbox AND number <> ALL (locked));
    END LOOP;
END $$;

-- One step of deleting what an inbox has besides messages. The results are in the order of
-- enum drop_step:
--    0  it still has a message, and nothing was deleted
--    1  more is left
--    2  it is gone
--
-- The check and the deletions are one statement, so that a message that commits meanwhile keeps all
-- of its own rows. A worker whose row is deleted joins again.
CREATE FUNCTION inbox.drop_empty(p_inbox text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    step integer;
BEGIN
    PERFORM pg_advisory_xact_lock(inbox.state_lock(p_inbox));
    PERFORM inbox.lock_tallies(p_inbox);
    WITH unused AS MATERIALIZED (
        SELECT WHERE NOT EXISTS (
            SELECT FROM inbox.ticket WHERE inbox = p_inbox
            UNION ALL SELECT FROM inbox.blocked WHERE inbox = p_inbox
            UNION ALL SELECT FROM inbox.arrival WHERE inbox = p_inbox AND inbox <> ''
            UNION ALL SELECT FROM inbox.lease WHERE inbox = p_inbox
            UNION ALL SELECT FROM inbox.dead WHERE inbox = p_inbox
            UNION ALL SELECT FROM inbox.finished WHERE inbox = p_inbox
            UNION ALL SELECT FROM inbox.worker w, inbox.recalled_lease r
                      WHERE w.inbox = p_inbox AND r.worker = w.id)
    ), expiries AS (
        DELETE FROM inbox.expiry WHERE ctid = ANY (ARRAY(
            SELECT e.ctid FROM inbox.expiry e, unused WHERE inbox = p_inbox LIMIT 10000))
        RETURNING 1
    ), gone AS MATERIALIZED (
        SELECT FROM unused WHERE (SELECT count(*) FROM expiries) < 10000
    ), workers AS (DELETE FROM inbox.worker USING gone WHERE inbox = p_inbox
    ), erasures AS (DELETE FROM inbox.erasing USING gone WHERE inbox = p_inbox
    ), permits AS (DELETE FROM inbox.permit USING gone WHERE inbox = p_inbox
    ), starts AS (DELETE FROM inbox.start USING gone WHERE inbox = p_inbox
    ), limits AS (DELETE FROM inbox.tenant_limit USING gone WHERE inbox = p_inbox
    ), holds AS (DELETE FROM inbox.hold USING gone WHERE inbox = p_inbox
    ), turns AS (DELETE FROM inbox.turn USING gone WHERE inbox = p_inbox
    ), parked AS (DELETE FROM inbox.parked_tenant USING gone WHERE inbox = p_inbox
    ), check_ins AS (DELETE FROM inbox.source_check_in USING gone WHERE inbox = p_inbox
    ), tallies AS (DELETE FROM inbox.tally USING gone WHERE inbox = p_inbox
    ), own AS (DELETE FROM inbox.inbox USING gone WHERE name = p_inbox)
    SELECT (SELECT count(*) FROM unused) + (SELECT count(*) FROM gone) INTO step;
    RETURN step;
END $$;
