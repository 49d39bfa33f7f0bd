-- Inboxes and their settings.

-- An inbox is created on first use. The look comes first, as an insert would wait for whoever is
-- changing the row.
CREATE FUNCTION inbox.create_inbox(p_inbox text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM inbox.inbox WHERE name = p_inbox) THEN
        INSERT INTO inbox.inbox (name) VALUES (p_inbox) ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- All inboxes. inbox.accept creates no row, since others would wait for it until the application
-- commits. An inbox that only applications have used is known by its counters, and has the defaults.
CREATE FUNCTION inbox.inboxes() RETURNS SETOF inbox.inbox LANGUAGE sql STABLE ROWS 10 AS $$
    SELECT * FROM inbox.inbox
    UNION ALL
    SELECT i.*
    FROM (SELECT inbox FROM inbox.tally EXCEPT SELECT name FROM inbox.inbox) counted,
         jsonb_populate_record(NULL::inbox.inbox, jsonb_build_object(
             'name', counted.inbox, 'state', 'running', 'on_conflict', 'keep')) i
$$;

-- An inbox's settings, under the names that inbox-ctl(1) gives them.
CREATE FUNCTION inbox.settings_of(i inbox.inbox) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object('on-conflict', (i).on_conflict)
$$;

-- Change the settings that `p_changes` names. A null restores the default.
CREATE FUNCTION inbox.change_settings(p_inbox text, p_changes jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM inbox.create_inbox(p_inbox);
    UPDATE inbox.inbox SET on_conflict = coalesce(p_changes ->> 'on-conflict', 'keep')
    WHERE name = p_inbox AND p_changes ? 'on-conflict';
END $$;
