-- Counting starts for the rates.
--
-- A message starts some time after it is leased, so counting it at the time of the lease would let
-- two starts come closer together than the rate allows. The worker is therefore given a permit,
-- which counts against every period until the worker reports that the messages have started. The
-- starts then count from the time of the report.

-- The rates that apply if each of `p_tenants` starts the number of messages in `p_sizes`, with the
-- number of starts that each rate would count. The tenants must be distinct.
CREATE FUNCTION inbox.rates_for(p_inbox text, p_tenants text[], p_sizes bigint[])
RETURNS TABLE (scope text, starts integer, rate_ms bigint, size bigint) LANGUAGE sql STABLE AS $$
    SELECT 'inbox', rate_starts, rate_ms, (SELECT sum(size)::bigint FROM unnest(p_sizes) size)
    FROM inbox.inbox WHERE name = p_inbox AND rate_starts IS NOT NULL
    UNION ALL
    SELECT inbox.tenant_scope(tenant), rate_starts, rate_ms, size
    FROM unnest(p_tenants, p_sizes) given (tenant, size),
         LATERAL (SELECT * FROM inbox.limits_of(p_inbox, tenant) OFFSET 0) limits
    WHERE rate_starts IS NOT NULL
$$;

-- Ask for a permit to start leased messages again. `p_tenants` has each message's tenant. Until the
-- permit is granted, new leases leave room for it. Returns 0 if the messages may start, or NULL if
-- they are more than a rate will ever let start together. Otherwise returns how many milliseconds
-- to wait before asking again under the same serial.
CREATE FUNCTION inbox.permit_rerun(p_worker uuid, p_serial bigint, p_tenants text[]) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_inbox text := (inbox.fence(p_worker)).inbox;
    present timestamptz;
    tenants text[];
    sizes bigint[];
    need record;
BEGIN
    PERFORM pg_advisory_xact_lock(inbox.limit_lock(v_inbox));
    IF EXISTS (SELECT FROM inbox.permit WHERE (worker, serial) = (p_worker, p_serial) AND NOT waiting)
    THEN
        RETURN 0;
    END IF;
    present := clock_timestamp();
    SELECT array_agg(tenant), array_agg(size) INTO tenants, sizes
    FROM (SELECT tenant, count(*) AS size FROM unnest(p_tenants) tenant GROUP BY tenant) counts;
    SELECT bool_or(size > starts) AS never,
           max(falls_at) FILTER (WHERE used - waiting + size > starts) AS opens_at
    INTO need
    FROM inbox.rates_for(v_inbox, tenants, sizes), inbox.rate_use(v_inbox, scope, rate_ms, present);
    IF need.never THEN
        RETURN NULL;
    END IF;
    INSERT INTO inbox.permit (worker, serial, rate_ms, size, waiting, inbox, scope)
    SELECT p_worker, p_serial, rate_ms, size, need.opens_at IS NOT NULL, v_inbox, scope
    FROM inbox.rates_for(v_inbox, tenants, sizes)
    ON CONFLICT (worker, serial, scope) DO UPDATE SET waiting = excluded.waiting;
    RETURN CASE WHEN need.opens_at IS NULL THEN 0 ELSE greatest(inbox.ms_until(need.opens_at), 1) END;
END $$;

-- Turn the worker's permits into recorded starts: those with serials up to `p_through`, except for
-- the ones in `p_open`. By default that is all of them. For each message that did not start after
-- all, `p_unused_serials` has its permit's serial and `p_unused_tenants` has its tenant.
--
-- The time of the starts is rounded up to a multiple of 1/200 of the rate's period, which limits
-- the number of rows that a scope has in inbox.start.
CREATE FUNCTION inbox.report_starts(p_worker uuid, p_through bigint = NULL, p_open bigint[] = NULL,
                                    p_unused_serials bigint[] = NULL, p_unused_tenants text[] = NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    present timestamptz := clock_timestamp();
BEGIN
    WITH closed AS (
        DELETE FROM inbox.permit
        WHERE worker = p_worker AND (serial <= p_through AND serial <> ALL (p_open)) IS NOT FALSE
        RETURNING *
    ), unused AS (
        SELECT jsonb_object_agg(name, size) AS sizes FROM (
            SELECT serial || scope AS name, count(*) AS size
            FROM unnest(p_unused_serials, p_unused_tenants) given (serial, tenant),
                 unnest(ARRAY['inbox', inbox.tenant_scope(tenant)]) scope
            GROUP BY 1) counts
    )
    INSERT INTO inbox.start AS known (at, kept_until, size, inbox, scope)
    SELECT at, at + inbox.ms(max(rate_ms)), sum(started), inbox, scope
    FROM closed, unused, inbox.ms(greatest(rate_ms / 200, 1)) grain,
         LATERAL (SELECT date_bin(grain, present, 'epoch') + grain AS at,
                         size - coalesce((sizes -> (serial || scope))::integer, 0) AS started) s
    WHERE NOT waiting AND started > 0
    GROUP BY inbox, scope, at ORDER BY inbox, scope, at
    ON CONFLICT (inbox, scope, at) DO UPDATE SET size = known.size + excluded.size;
    IF FOUND THEN
        DELETE FROM inbox.start WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.start WHERE kept_until < present
            ORDER BY kept_until LIMIT 20000 FOR UPDATE SKIP LOCKED));
    END IF;
END $$;
