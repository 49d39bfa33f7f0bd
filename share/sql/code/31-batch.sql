-- A batch: messages on their way into the store.

-- Messages by column. A column that is NULL for all of them may be NULL itself.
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
    on_conflicts text[] = NULL, faults text[] = NULL)
RETURNS inbox.batch LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(ids, types, tenants, keys, content_types, correlation_ids, causation_ids,
               traceparents, tracestates, versions, headers, payload_kinds, payloads, priorities,
               visible_at_us, delay_ms, on_conflicts, faults)::inbox.batch
$$;

-- An interval is multiplied in floating point, which is exact for a far time only in whole seconds.
CREATE FUNCTION inbox.visible_at(at_us bigint, delay_ms bigint, present timestamptz)
RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT coalesce(timestamptz 'epoch' + at_us / 1000000 * interval '1 second'
                                        + at_us % 1000000 * interval '1 microsecond',
                    present + inbox.ms(delay_ms))
$$;

-- In a select list, unnest hands over one row at a time, where in FROM it would store them all.
CREATE FUNCTION inbox.rows(p_inbox text, b inbox.batch, seqs bigint[], present timestamptz)
RETURNS SETOF inbox.message LANGUAGE sql STABLE AS $$
    SELECT seq, present, inbox.visible_at(visible_at_us, delay_ms, present),
           coalesce(priority, 0)::integer, p_inbox, coalesce(tenant, ''), id, type, version, key,
           content_type, correlation_id, causation_id, traceparent, tracestate, headers,
           coalesce(payload_kind::"char", 'j'), payload, NULL::uuid[], NULL::timestamptz,
           NULL::boolean
    FROM (SELECT unnest(seqs) AS seq, unnest((b).ids) AS id, unnest((b).types) AS type,
                 unnest((b).tenants) AS tenant, unnest((b).keys) AS key,
                 unnest((b).content_types) AS content_type,
                 unnest((b).correlation_ids) AS correlation_id,
                 unnest((b).causation_ids) AS causation_id,
                 unnest((b).traceparents) AS traceparent, unnest((b).tracestates) AS tracestate,
                 unnest((b).versions) AS version, unnest((b).headers) AS headers,
                 unnest((b).payload_kinds) AS payload_kind, unnest((b).payloads) AS payload,
                 unnest((b).priorities) AS priority, unnest((b).visible_at_us) AS visible_at_us,
                 unnest((b).delay_ms) AS delay_ms) given
$$;
