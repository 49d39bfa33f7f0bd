-- The messages that a transaction accepts into one inbox, one after another, are a series. Only the
-- first message checks the sequence, looks for a drain and makes the commit wake the workers. The
-- later messages are counted in the first message's row of inbox.tally.
--
-- The setting inbox.series names the series, and inbox.series_row holds the ctid of that row.
-- Rolling back to a savepoint undoes both settings along with the messages. If the settings are
-- reset, a new series begins.

-- The name begins with + or -, so that a new series begins if the application changes inbox.notify.
CREATE FUNCTION inbox.series_name(p_inbox text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN inbox.may_notify() THEN '+' ELSE '-' END || p_inbox
$$;

-- Count a new message in a new row of inbox.tally, whose commit wakes the workers. This begins the
-- series `p_series`, unless that is NULL. Returns the row's ctid.
CREATE FUNCTION inbox.count_first(p_inbox text, p_series text) RETURNS tid LANGUAGE plpgsql AS $$
BEGIN
    SET CONSTRAINTS inbox.wake_workers DEFERRED; -- even if the application set ALL IMMEDIATE
    p_series := set_config('inbox.series', coalesce(p_series, ''), true);
    RETURN inbox.count(p_inbox, '{"accepted": 1}', inbox.may_notify());
END $$;

-- Count a later message in the row of its series. Returns the row's new ctid, or NULL if the row
-- has been folded (see 21-counters.sql). A lookup by number instead of by ctid would walk through
-- all of the row's earlier versions.
CREATE FUNCTION inbox.count_later(p_inbox text) RETURNS tid LANGUAGE plpgsql AS $$
DECLARE
    place tid := current_setting('inbox.series_row');
BEGIN
    UPDATE inbox.tally
    SET counts = jsonb_set(counts, '{accepted}', to_jsonb((counts -> 'accepted')::bigint + 1))
    WHERE ctid = place AND inbox = p_inbox RETURNING ctid INTO place;
    RETURN place;
END $$;
