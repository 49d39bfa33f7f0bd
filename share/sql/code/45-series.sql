-- The messages that a transaction accepts into one inbox, one after another, are a series. Only the
-- first checks the sequence, looks for a drain, writes its own count and has the commit wake the
-- workers. The setting inbox.series names the series, and inbox.uncounted is how many have followed
-- the first. A savepoint rolls both back with the messages.

-- The sign ends a series when the application changes inbox.notify.
CREATE FUNCTION inbox.series_name(p_inbox text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN inbox.may_notify() THEN '+' ELSE '-' END || p_inbox
$$;

CREATE FUNCTION inbox.uncounted() RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT nullif(current_setting('inbox.uncounted', true), '')::bigint
$$;

-- Count a new message that is in no series, and have the commit wake the workers. It begins the
-- series `p_series`, unless that is NULL or another is still to be counted. Returns true.
CREATE FUNCTION inbox.count_first(p_inbox text, p_series text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    latest bigint;
BEGIN
    SET CONSTRAINTS inbox.wake_workers DEFERRED; -- whatever the application has set for all
    latest := inbox.add_tally(p_inbox, '{"accepted": 1}', inbox.may_notify());
    IF inbox.is_fold_due(latest) THEN
        PERFORM inbox.fold_tally(latest);
    END IF;
    -- A replica's session fires no trigger, so nothing would count its series.
    IF inbox.uncounted() IS NULL AND current_setting('session_replication_role') <> 'replica' THEN
        p_series := set_config('inbox.series', coalesce(p_series, ''), true);
    END IF;
    RETURN true;
END $$;

-- Count a later message of the series. The second leaves a row of nothing in the tally, whose trigger
-- writes their number at the commit. Returns true.
CREATE FUNCTION inbox.count_later(p_inbox text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF set_config('inbox.uncounted', (coalesce(inbox.uncounted(), 0) + 1)::text, true) = '1' THEN
        SET CONSTRAINTS inbox.count_series DEFERRED;
        PERFORM inbox.add_tally(p_inbox, '{"accepted": 0}', false);
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION inbox.count_series() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    uncounted bigint := inbox.uncounted();
BEGIN
    IF uncounted > 0 THEN
        PERFORM set_config('inbox.uncounted', '', true),
                inbox.count(substr(current_setting('inbox.series'), 2),
                            jsonb_build_object('accepted', uncounted));
    END IF;
    RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION inbox.count_series() FROM PUBLIC;

CREATE CONSTRAINT TRIGGER count_series AFTER INSERT ON inbox.tally DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW WHEN (NEW.counts = '{"accepted": 0}') EXECUTE FUNCTION inbox.count_series();
