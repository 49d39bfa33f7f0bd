-- Inboxes and their settings.

-- An inbox is created on first use. Check for the row before inserting, because an insert would
-- wait for any transaction that is changing the row.
CREATE FUNCTION inbox.create_inbox(p_inbox text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM inbox.inbox WHERE name = p_inbox) THEN
        INSERT INTO inbox.inbox (name) VALUES (p_inbox) ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- All inboxes. inbox.accept creates no row in inbox.inbox, since others would have to wait for that
-- row until the application commits. So an inbox that only applications have used is found by its
-- counters, and has the default settings.
CREATE FUNCTION inbox.inboxes() RETURNS SETOF inbox.inbox LANGUAGE sql STABLE ROWS 10 AS $$
    SELECT * FROM inbox.inbox
    UNION ALL
    SELECT i.*
    FROM (SELECT inbox FROM inbox.tally EXCEPT SELECT name FROM inbox.inbox) counted,
         jsonb_populate_record(NULL::inbox.inbox, jsonb_build_object(
             'name', counted.inbox, 'state', 'running', 'on_conflict', 'keep',
             'limits_revision', 0)) i
$$;

-- Format a duration in the syntax of inbox-ctl(1), with the largest unit that keeps it exact.
CREATE FUNCTION inbox.duration_text(ms bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN ms = 0 THEN '0'
                WHEN ms % 86400000 = 0 THEN (ms / 86400000)::text || 'd'
                WHEN ms % 3600000 = 0 THEN (ms / 3600000)::text || 'h'
                WHEN ms % 60000 = 0 THEN (ms / 60000)::text || 'm'
                WHEN ms % 1000 = 0 THEN (ms / 1000)::text || 's'
                ELSE ms::text || 'ms' END
$$;

CREATE FUNCTION inbox.rate_text(starts integer, ms bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT starts::text || '/' || inbox.duration_text(ms)
$$;

CREATE FUNCTION inbox.or_none(value anyelement) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT coalesce(to_json(value), '"none"')
$$;

-- The settings of an inbox and of its tenants, with the names and formats that inbox-ctl(1) uses.
CREATE FUNCTION inbox.settings_of(i inbox.inbox) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'on-conflict', (i).on_conflict,
        'concurrency', inbox.or_none((i).concurrency),
        'rate', inbox.or_none(inbox.rate_text((i).rate_starts, (i).rate_ms)),
        'tenant-concurrency', inbox.or_none((i).tenant_concurrency),
        'tenant-rate', inbox.or_none(inbox.rate_text((i).tenant_rate_starts, (i).tenant_rate_ms)),
        'keep-payloads', inbox.or_none(inbox.duration_text((i).keep_payloads_ms)),
        'keep-ids', inbox.or_none(inbox.duration_text((i).keep_ids_ms)),
        'tenants', (
            SELECT coalesce(json_object_agg(tenant, json_build_object(
                'concurrency', inbox.or_none(concurrency),
                'rate', inbox.or_none(inbox.rate_text(rate_starts, rate_ms))) ORDER BY tenant), '{}')
            FROM inbox.tenant_limit WHERE inbox = (i).name))
$$;

-- Change the inbox's settings that `p_columns` names. Returns whether any limit has changed.
CREATE FUNCTION inbox.change_inbox(p_inbox text, p_columns jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    was inbox.inbox := (SELECT i FROM inbox.inbox i WHERE name = p_inbox);
    asked inbox.inbox := jsonb_populate_record(was, p_columns);
BEGIN
    IF asked.keep_ids_ms < asked.keep_payloads_ms THEN
        RAISE '%: keep-ids=% would be shorter than keep-payloads=%, but no payload outlives its id',
            p_inbox, inbox.duration_text(asked.keep_ids_ms), inbox.duration_text(asked.keep_payloads_ms)
            USING ERRCODE = 'IB005';
    END IF;
    UPDATE inbox.inbox
    SET on_conflict = coalesce(asked.on_conflict, 'keep'), concurrency = asked.concurrency,
        rate_starts = asked.rate_starts, rate_ms = asked.rate_ms,
        tenant_concurrency = asked.tenant_concurrency,
        tenant_rate_starts = asked.tenant_rate_starts, tenant_rate_ms = asked.tenant_rate_ms,
        keep_payloads_ms = asked.keep_payloads_ms, keep_ids_ms = asked.keep_ids_ms
    WHERE name = p_inbox;
    IF (was.tenant_concurrency, was.tenant_rate_starts, was.tenant_rate_ms) IS DISTINCT FROM
       (asked.tenant_concurrency, asked.tenant_rate_starts, asked.tenant_rate_ms) THEN
        UPDATE inbox.parked_tenant SET until = now() WHERE inbox = p_inbox AND until > now();
        RETURN true;
    END IF;
    RETURN (was.concurrency, was.rate_starts, was.rate_ms) IS DISTINCT FROM
           (asked.concurrency, asked.rate_starts, asked.rate_ms);
END $$;

-- Change the tenant's limits that `p_columns` names, and return whether any has changed. A tenant
-- that has no limits of its own has no row.
CREATE FUNCTION inbox.change_tenant(p_inbox text, p_tenant text, p_columns jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    was inbox.tenant_limit;
    asked inbox.tenant_limit;
BEGIN
    SELECT * INTO was FROM inbox.tenant_limit WHERE inbox = p_inbox AND tenant = p_tenant;
    asked := jsonb_populate_record(was, p_columns);
    IF (was.concurrency, was.rate_starts, was.rate_ms) IS NOT DISTINCT FROM
       (asked.concurrency, asked.rate_starts, asked.rate_ms) THEN
        RETURN false;
    END IF;
    DELETE FROM inbox.tenant_limit WHERE inbox = p_inbox AND tenant = p_tenant;
    INSERT INTO inbox.tenant_limit (inbox, tenant, concurrency, rate_starts, rate_ms)
    SELECT p_inbox, p_tenant, asked.concurrency, asked.rate_starts, asked.rate_ms
    WHERE asked.concurrency IS NOT NULL OR asked.rate_starts IS NOT NULL;
    UPDATE inbox.parked_tenant SET until = now()
    WHERE inbox = p_inbox AND tenant = p_tenant AND until > now();
    RETURN true;
END $$;

-- Change the columns that `p_columns` names, for one tenant or, if `p_tenant` is NULL, for the
-- inbox. A JSON null restores the default. The lock keeps a lease that read the old limits from
-- committing after the change.
CREATE FUNCTION inbox.change_settings(p_inbox text, p_tenant text, p_columns jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    limits_changed boolean;
BEGIN
    PERFORM pg_advisory_xact_lock(inbox.state_lock(p_inbox));
    PERFORM inbox.create_inbox(p_inbox);
    limits_changed := CASE WHEN p_tenant IS NULL THEN inbox.change_inbox(p_inbox, p_columns)
                           ELSE inbox.change_tenant(p_inbox, p_tenant, p_columns) END;
    UPDATE inbox.inbox SET limits_revision = limits_revision + 1
    WHERE name = p_inbox AND limits_changed;
END $$;
