-- Arrivals: messages with a key that an application accepted. Its transaction may stay open for any
-- time, so it locks no key. Whoever next locks the key puts them at its back, in the order of their
-- seqs, and a worker does so for all keys before it leases.

-- Delete the arrivals of locked keys, and return what inbox.enqueue_new needs of them. The keys
-- are distinct. Each gives those up to its seq in `p_through`, until there are `p_most`; either may
-- be NULL.
CREATE FUNCTION inbox.take_arrivals(p_inbox text, p_tenants text[], p_keys text[],
                                    p_through bigint[], p_most integer,
                                    OUT entries inbox.entry[], OUT superseding bigint[],
                                    OUT tenants text[], OUT keys text[])
LANGUAGE plpgsql AS $$
BEGIN
    WITH taken AS (
        DELETE FROM inbox.arrival WHERE ctid = ANY (ARRAY(
            SELECT a.ctid
            FROM unnest(p_keys, p_tenants, p_through) AS given (key, tenant, through),
                 LATERAL (SELECT ctid FROM inbox.arrival a
                          WHERE (a.key, a.tenant, a.inbox) = (given.key, given.tenant, p_inbox)
                            AND seq <= coalesce(through, 9223372036854775807)
                          ORDER BY seq OFFSET 0) a
            LIMIT p_most))
        RETURNING seq, due_at, supersede, tenant, key
    )
    SELECT (SELECT array_agg(inbox.new_entry(seq, due_at, 0) ORDER BY seq) FROM taken),
           (SELECT array_agg(seq) FROM taken WHERE supersede), array_agg(tenant), array_agg(key)
    INTO entries, superseding, tenants, keys FROM (SELECT DISTINCT tenant, key FROM taken) lines;
END $$;

-- Enqueue all arrivals of these locked keys, so that what the caller adds comes after them.
CREATE FUNCTION inbox.enqueue_arrivals_of(p_inbox text, p_tenants text[], p_keys text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    taken record;
BEGIN
    IF NOT EXISTS (SELECT FROM inbox.arrival WHERE inbox = p_inbox AND inbox <> '') THEN
        RETURN;
    END IF;
    SELECT array_agg(tenant), array_agg(key) INTO p_tenants, p_keys
    FROM (SELECT DISTINCT key, coalesce(tenant, '') AS tenant
          FROM unnest(p_keys, p_tenants) AS given (key, tenant)) lines;
    taken := inbox.take_arrivals(p_inbox, p_tenants, p_keys, NULL, NULL);
    PERFORM inbox.enqueue_new(p_inbox, taken.entries, taken.superseding, taken.tenants, taken.keys);
END $$;

-- Enqueue the `p_count` most urgent arrivals, and as many again that are ahead of them in their keys.
-- Returns whether some may be left. It gives way to whoever keeps one of the keys locked, since the
-- worker may have other messages to lease.
CREATE FUNCTION inbox.enqueue_arrivals(p_inbox text, p_count integer) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    chosen record;
    taken record;
BEGIN
    SELECT array_agg(tenant ORDER BY best) AS tenants, array_agg(key ORDER BY best) AS keys,
           array_agg(through ORDER BY best) AS through, coalesce(sum(size), 0) AS size
    INTO chosen
    FROM (SELECT tenant, key, min(nth) AS best, max(seq) AS through, count(*) AS size
          FROM (SELECT *, row_number() OVER () AS nth
                FROM (SELECT tenant, key, seq FROM inbox.arrival
                      WHERE inbox = p_inbox AND inbox <> ''
                      ORDER BY priority DESC, due_at LIMIT p_count) urgent) numbered
          GROUP BY tenant, key) lines;
    PERFORM inbox.lock_key_rows(p_inbox, chosen.tenants, chosen.keys);
    taken := inbox.take_arrivals(p_inbox, chosen.tenants, chosen.keys, chosen.through, 2 * p_count);
    PERFORM inbox.enqueue_new(p_inbox, taken.entries, taken.superseding, chosen.tenants,
                              chosen.keys);
    RETURN chosen.size = p_count;
EXCEPTION WHEN lock_not_available THEN
    RETURN true;
END $$;
