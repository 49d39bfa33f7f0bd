-- The limits in force, and how much of each is used.

CREATE FUNCTION inbox.tenant_scope(tenant text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT 'tenant:' || tenant $$;

CREATE FUNCTION inbox.worker_scope(worker uuid) RETURNS text
LANGUAGE sql STABLE AS $$ SELECT 'worker:' || worker::text $$;

-- The milliseconds until a time: 0 if the time has come, and NULL if it never will.
CREATE FUNCTION inbox.ms_until(at timestamptz) RETURNS bigint LANGUAGE sql AS $$
    SELECT CASE WHEN isfinite(at) THEN
        greatest(ceil(date_part('epoch', at - clock_timestamp()) * 1000), 0)::bigint END
$$;

-- A tenant's limits: its own, or else the inbox's limits for each tenant. Returns one row.
CREATE FUNCTION inbox.limits_of(p_inbox text, p_tenant text)
RETURNS TABLE (concurrency integer, rate_starts integer, rate_ms bigint) LANGUAGE sql STABLE AS $$
    SELECT coalesce(own.concurrency, i.tenant_concurrency),
           coalesce(own.rate_starts, i.tenant_rate_starts), coalesce(own.rate_ms, i.tenant_rate_ms)
    FROM (SELECT) one
    LEFT JOIN inbox.inbox i ON i.name = p_inbox
    LEFT JOIN inbox.tenant_limit own ON (own.inbox, own.tenant) = (p_inbox, p_tenant)
$$;

-- The messages that count against `concurrency`: all that are leased, and those that were erased
-- while leased and may still be running.
CREATE FUNCTION inbox.in_flight(p_inbox text) RETURNS TABLE (seqs int8range)
LANGUAGE sql STABLE AS $$
    SELECT held.* FROM inbox.worker w, LATERAL (
        SELECT unnest(seqs) FROM inbox.lease WHERE worker = w.id
        UNION ALL
        SELECT inbox.one(seq) FROM inbox.recalled_lease WHERE worker = w.id
        OFFSET 0) held
    WHERE w.inbox = p_inbox
$$;

-- The messages of inbox.in_flight, counted by tenant, as a JSON object.
CREATE FUNCTION inbox.in_flight_by_tenant(p_inbox text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_object_agg(tenant, size), '{}') FROM (
        SELECT tenant, count(*) AS size
        FROM inbox.in_flight(p_inbox),
             LATERAL (SELECT tenant FROM inbox.message
                      WHERE seq >= lower(seqs) AND seq < upper(seqs) OFFSET 0) m
        GROUP BY tenant) counts);
END $$;

-- How many starts count against a rate at `present`, and the earliest time at which that number
-- will fall. `waiting` is the part of `used` that has been asked for but not yet granted (see
-- 27-permits.sql). Returns one row.
CREATE FUNCTION inbox.rate_use(p_inbox text, p_scope text, p_rate_ms bigint, present timestamptz)
RETURNS TABLE (used bigint, waiting bigint, falls_at timestamptz) LANGUAGE sql STABLE AS $$
    SELECT (coalesce(s.size, 0) + coalesce(p.size, 0))::bigint, coalesce(p.waiting, 0),
           least(s.first_at, present) + inbox.ms(p_rate_ms)
    FROM (SELECT sum(size) AS size, min(at) AS first_at FROM inbox.start
          WHERE inbox = p_inbox AND scope = p_scope AND at > present - inbox.ms(p_rate_ms)) s,
         (SELECT sum(size) AS size, sum(size) FILTER (WHERE waiting) AS waiting FROM inbox.permit
          WHERE inbox = p_inbox AND scope = p_scope) p
$$;
