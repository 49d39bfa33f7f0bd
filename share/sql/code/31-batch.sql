-- A batch: messages on their way into the store.

-- Messages as one array for each column. If a column is NULL for every message, its array may be
-- NULL.
CREATE TYPE inbox.batch AS (
    ids text[],
    types text[],
    tenants text[],
    keys text[],
    content_types text[],
    correlation_ids text[],
    causation_ids text[],
    traceparents text[],
    tracestates text[],
    versions text[],
    headers text[],
    payload_kinds text[],
    payloads bytea[],
    priorities bigint[],
    visible_at_us bigint[],
    delay_ms bigint[],
    expires_at_us bigint[],
    ttl_ms bigint[],
    supersedes bigint[], -- 1 or NULL
    on_conflicts text[],
    faults text[] -- set for an input that is quarantined
);

-- The tools pass the columns by name.
CREATE FUNCTION inbox.batch_of(
    ids text[] = NULL, types text[] = NULL, tenants text[] = NULL, keys text[] = NULL,
    content_types text[] = NULL, correlation_ids text[] = NULL, causation_ids text[] = NULL,
    traceparents text[] = NULL, tracestates text[] = NULL, versions text[] = NULL,
    headers text[] = NULL, payload_kinds text[] = NULL, payloads bytea[] = NULL,
    priorities bigint[] = NULL, visible_at_us bigint[] = NULL, delay_ms bigint[] = NULL,
    expires_at_us bigint[] = NULL, ttl_ms bigint[] = NULL, supersedes bigint[] = NULL,
    on_conflicts text[] = NULL, faults text[] = NULL)
RETURNS inbox.batch LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(ids, types, tenants, keys, content_types, correlation_ids, causation_ids,
               traceparents, tracestates, versions, headers, payload_kinds, payloads, priorities,
               visible_at_us, delay_ms, expires_at_us, ttl_ms, supersedes, on_conflicts,
               faults)::inbox.batch
$$;

CREATE FUNCTION inbox.has_expiry(b inbox.batch) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT (b).expires_at_us IS NOT NULL OR (b).ttl_ms IS NOT NULL
$$;

-- A time that is given either in microseconds since 1970 or in milliseconds after `present`. An
-- interval is multiplied in floating point, which for a distant time is exact only in whole
-- seconds, so the seconds and the microseconds are added separately.
CREATE FUNCTION inbox.time_of(at_us bigint, after_ms bigint, present timestamptz)
RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT coalesce(timestamptz 'epoch' + at_us / 1000000 * interval '1 second'
                                        + at_us % 1000000 * interval '1 microsecond',
                    present + inbox.ms(after_ms))
$$;

-- A batch as rows of inbox.message. unnest is in the select list, where it yields one row at a
-- time. In FROM it would store all the rows first.
CREATE FUNCTION inbox.rows(p_inbox text, b inbox.batch, seqs bigint[], present timestamptz)
RETURNS SETOF inbox.message LANGUAGE sql STABLE AS $$
    SELECT seq, present, inbox.time_of(visible_at_us, delay_ms, present),
           coalesce(priority, 0)::integer, p_inbox, coalesce(tenant, ''), id, type, version, key,
           content_type, correlation_id, causation_id, traceparent, tracestate, headers,
           coalesce(payload_kind::"char", 'j'), payload, NULL::uuid[],
           inbox.time_of(expires_at_us, ttl_ms, present), supersede = 1
    FROM (SELECT unnest(seqs) AS seq, unnest((b).ids) AS id, unnest((b).types) AS type,
                 unnest((b).tenants) AS tenant, unnest((b).keys) AS key,
                 unnest((b).content_types) AS content_type,
                 unnest((b).correlation_ids) AS correlation_id,
                 unnest((b).causation_ids) AS causation_id,
                 unnest((b).traceparents) AS traceparent, unnest((b).tracestates) AS tracestate,
                 unnest((b).versions) AS version, unnest((b).headers) AS headers,
                 unnest((b).payload_kinds) AS payload_kind, unnest((b).payloads) AS payload,
                 unnest((b).priorities) AS priority, unnest((b).visible_at_us) AS visible_at_us,
                 unnest((b).delay_ms) AS delay_ms, unnest((b).expires_at_us) AS expires_at_us,
                 unnest((b).ttl_ms) AS ttl_ms, unnest((b).supersedes) AS supersede) given
$$;
