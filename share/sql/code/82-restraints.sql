-- What limits, holds and paused tenants keep from starting, as inbox-stat reports it.

-- A rate counts as reached at nine tenths of its limit. Even in full use it has a little room now
-- and then, as its period moves on.
CREATE FUNCTION inbox.rate_is_reached(used bigint, starts integer) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT used * 10 >= starts::bigint * 9 $$;

-- The holds that have not ended, and those whose scout (see 28-holds.sql) is still running. The
-- hold of a worker that is gone is left out, since it keeps nothing waiting. `p_leased` is all the
-- messages in flight.
CREATE FUNCTION inbox.holds_in_force(p_inbox text, p_leased int8multirange)
RETURNS SETOF inbox.hold LANGUAGE sql STABLE AS $$
    SELECT * FROM inbox.hold
    WHERE inbox = p_inbox AND (ends_at > statement_timestamp() OR p_leased @> scout) IS TRUE
      AND (NOT starts_with(scope, 'worker:') OR scope = ANY (ARRAY(
               SELECT inbox.worker_scope(id) FROM inbox.worker
               WHERE inbox = p_inbox AND expires_at > statement_timestamp())))
$$;

CREATE FUNCTION inbox.all_in_flight(p_inbox text) RETURNS int8multirange
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT range_agg(seqs) FROM inbox.in_flight(p_inbox));
END $$;

-- NULL if the scope is not a tenant's.
CREATE FUNCTION inbox.tenant_of_scope(scope text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN starts_with(scope, 'tenant:') THEN substr(scope, 8) END
$$;

-- The tenants that have used up their rates. Very many tenants may be under the inbox's
-- tenant-rate, so their starts are summed in one pass. In that pass, a NULL size marks a tenant
-- that has a rate of its own, which the second query handles.
CREATE FUNCTION inbox.tenants_at_rate(i inbox.inbox) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
DECLARE
    present timestamptz := statement_timestamp();
    since timestamptz := present - inbox.ms(i.tenant_rate_ms);
BEGIN
    RETURN QUERY
    SELECT inbox.tenant_of_scope(scope)::text
    FROM (SELECT scope, size FROM inbox.start WHERE inbox = i.name AND scope > 'inbox' AND at > since
          UNION ALL
          SELECT scope, size FROM inbox.permit WHERE inbox = i.name AND scope > 'inbox'
          UNION ALL
          SELECT inbox.tenant_scope(tenant), NULL FROM inbox.tenant_limit
          WHERE inbox = i.name AND rate_starts IS NOT NULL) starts
    WHERE since IS NOT NULL GROUP BY scope
    HAVING count(size) = count(*)
       AND inbox.rate_is_reached(sum(size)::bigint, i.tenant_rate_starts);

    RETURN QUERY
    SELECT tenant::text FROM inbox.tenant_limit own
    WHERE inbox = i.name AND rate_starts IS NOT NULL AND inbox.rate_is_reached(
        (SELECT used FROM inbox.rate_use(i.name, inbox.tenant_scope(tenant), own.rate_ms, present)),
        rate_starts);
END $$;

CREATE FUNCTION inbox.tenants_at_concurrency(i inbox.inbox) RETURNS SETOF text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF i.tenant_concurrency IS NOT NULL
       OR EXISTS (SELECT FROM inbox.tenant_limit WHERE inbox = i.name AND concurrency > 0) THEN
        RETURN QUERY
        SELECT key FROM jsonb_each(inbox.in_flight_by_tenant(i.name))
        WHERE value::bigint >= (SELECT concurrency FROM inbox.limits_of(i.name, key));
    END IF;
END $$;

-- An object that maps each tenant that can start nothing to the cause. If a tenant has several
-- causes, the one that comes last below wins.
CREATE FUNCTION inbox.restrained_tenants(i inbox.inbox) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    leased int8multirange := inbox.all_in_flight(i.name);
BEGIN
    RETURN (SELECT coalesce(jsonb_object_agg(t, 'tenant_rate'::text), '{}')
            FROM inbox.tenants_at_rate(i) t)
        || (SELECT coalesce(jsonb_object_agg(t, 'tenant_concurrency'::text), '{}')
            FROM inbox.tenants_at_concurrency(i) t)
        || (SELECT coalesce(jsonb_object_agg(t, 'tenant_held'::text), '{}')
            FROM (SELECT inbox.tenant_of_scope(scope) AS t
                  FROM inbox.holds_in_force(i.name, leased)) held WHERE t IS NOT NULL)
        || (SELECT coalesce(jsonb_object_agg(tenant, 'tenant_paused'::text), '{}')
            FROM inbox.tenant_limit WHERE inbox = i.name AND concurrency = 0);
END $$;

-- The value of the limit that a tenant has reached. NULL for another cause.
CREATE FUNCTION inbox.reached_limit(p_inbox text, p_tenant text, p_cause text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT CASE p_cause WHEN 'tenant_concurrency' THEN concurrency::text
                                WHEN 'tenant_rate' THEN inbox.rate_text(rate_starts, rate_ms) END
            FROM inbox.limits_of(p_inbox, p_tenant));
END $$;

-- The inbox's limits, and how much of its overall concurrency and rate is in use.
CREATE FUNCTION inbox.describe_limits(i inbox.inbox) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    started bigint := (
        SELECT used FROM inbox.rate_use(i.name, 'inbox', i.rate_ms, (SELECT statement_timestamp())));
BEGIN
    RETURN json_build_object(
        'inbox', json_build_array(i.concurrency, i.rate_starts, i.rate_ms),
        'tenant', json_build_array(i.tenant_concurrency, i.tenant_rate_starts, i.tenant_rate_ms),
        'in_flight', inbox.size(inbox.all_in_flight(i.name)),
        'started', started,
        'rate', inbox.rate_text(i.rate_starts, i.rate_ms),
        'rate_is_reached', inbox.rate_is_reached(started, i.rate_starts),
        'has_own', EXISTS (SELECT FROM inbox.tenant_limit
                           WHERE inbox = i.name AND (concurrency > 0 OR rate_starts > 0)));
END $$;

CREATE FUNCTION inbox.describe_hold(h inbox.hold) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    w inbox.worker;
BEGIN
    SELECT * INTO w FROM inbox.worker WHERE inbox = h.inbox AND inbox.worker_scope(id) = h.scope;
    RETURN json_build_object(
        'tenant', inbox.tenant_of_scope(h.scope), 'host', w.host, 'pid', w.pid,
        'ends_us', (extract(epoch FROM h.ends_at) * 1000000)::bigint,
        'left_ms', (extract(epoch FROM h.ends_at - statement_timestamp()) * 1000)::bigint,
        'error', (SELECT error FROM inbox.failure WHERE seq = h.holder ORDER BY number DESC LIMIT 1),
        'scout', (SELECT id FROM inbox.message
                  WHERE seq = h.scout AND h.ends_at <= statement_timestamp()));
END $$;

-- For each kind of scope that has holds in force: how many, and the first `p_most` by name.
CREATE FUNCTION inbox.describe_holds(p_inbox text, p_most integer) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    leased int8multirange := inbox.all_in_flight(p_inbox);
BEGIN
    RETURN (SELECT json_object_agg(kind, json_build_object('count', size, 'first', ARRAY(
                SELECT inbox.describe_hold(h) FROM inbox.hold h
                WHERE inbox = p_inbox AND scope = ANY (scopes))))
            FROM (SELECT split_part(scope, ':', 1) AS kind, count(*) AS size,
                         (array_agg(scope))[:p_most] AS scopes
                  FROM inbox.holds_in_force(p_inbox, leased) GROUP BY 1) kinds);
END $$;

-- Describe one inbox's limits, holds and restrained tenants. `p_causes` is the result of
-- inbox.restrained_tenants. Each of `p_tenants` is in `p_causes`, and `p_sizes` has the matching
-- numbers of ready messages. Up to `p_most` tenants are named for each cause.
CREATE FUNCTION inbox.describe_restraints(i inbox.inbox, p_causes jsonb, p_tenants text[],
                                          p_sizes bigint[], p_most integer) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    waiting json;
BEGIN
    SELECT json_object_agg(cause, json_build_object('count', size, 'ready', ready, 'first', ARRAY(
               SELECT json_build_object('name', tenant,
                                        'limit', inbox.reached_limit(i.name, tenant, cause))
               FROM unnest(tenants) tenant)))
    INTO waiting
    FROM (SELECT p_causes ->> tenant AS cause, count(*) AS size, sum(ready) AS ready,
                 (array_agg(tenant ORDER BY ready DESC, tenant COLLATE "C"))[:p_most] AS tenants
          FROM (SELECT tenant, sum(size) AS ready FROM unnest(p_tenants, p_sizes) given (tenant, size)
                GROUP BY tenant) by_tenant
          GROUP BY 1) by_cause;
    RETURN json_build_object(
        'limits', inbox.describe_limits(i), 'holds', inbox.describe_holds(i.name, p_most),
        'waiting', waiting,
        'tenants', (SELECT json_object_agg(value, size) FROM (
            SELECT value, count(*) AS size FROM jsonb_each_text(p_causes) GROUP BY value) counts));
END $$;
