-- The messages that a transaction accepts into one inbox, one after another, are a series. Only the
-- first checks the sequence, looks for a drain and has the commit wake the workers. The others add
-- to its row of the tally.
--
-- The setting inbox.series names the series, and inbox.series_row says where that row is. A
-- savepoint rolls both back with the messages. If they are reset, a new series begins.

-- The sign ends a series when the application changes inbox.notify.
CREATE FUNCTION inbox.series_name(p_inbox text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN inbox.may_notify() THEN '+' ELSE '-' END || p_inbox
$$;

-- Count a new message in a row of its own, whose commit wakes the workers. It begins the series
-- `p_series`, unless that is NULL. Returns the row.
CREATE FUNCTION inbox.count_first(p_inbox text, p_series text) RETURNS tid LANGUAGE plpgsql AS $$
BEGIN
    SET CONSTRAINTS inbox.wake_workers DEFERRED; -- whatever the application has set for all
    p_series := set_config('inbox.series', coalesce(p_series, ''), true);
    RETURN inbox.count(p_inbox, '{"accepted": 1}', inbox.may_notify());
END $$;

-- Count a later message in the row of its series. Returns the row, or NULL if it has been folded.
-- A lookup by its number would walk all its earlier versions.
CREATE FUNCTION inbox.count_later(p_inbox text) RETURNS tid LANGUAGE plpgsql AS $$
DECLARE
    place tid := current_setting('inbox.series_row');
BEGIN
    UPDATE inbox.tally
    SET counts = jsonb_set(counts, '{accepted}', to_jsonb((counts -> 'accepted')::bigint + 1))
    WHERE ctid = place AND inbox = p_inbox RETURNING ctid INTO place;
    RETURN place;
END $$;
