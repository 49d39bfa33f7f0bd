-- Arrivals: messages with a key that an application stored with inbox.accept. The application's
-- transaction may stay open for any length of time, so it locks no key. Whoever next locks the key
-- puts its arrivals at the back of its line, in the order of their seqs. A worker does this for all
-- keys before it leases.

-- Delete the arrivals of locked keys, and return the arguments that inbox.enqueue_new needs for
-- them. The keys must be distinct. Each key's arrivals are taken up to its seq in `p_through`, and
-- at most `p_most` are taken in all. Either bound may be NULL.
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

-- The first `p_count` arrivals, by priority and then by tenant. If there are more, add up to
-- `p_count` others, shared equally among the later tenants at the last arrival's priority, so that
-- no tenant waits for another's backlog.
CREATE FUNCTION inbox.next_arrivals(p_inbox text, p_count integer) RETURNS inbox.arrival[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    firsts inbox.arrival[] := ARRAY(SELECT a FROM inbox.arrival a WHERE inbox = p_inbox AND inbox <> ''
                                    ORDER BY priority DESC, tenant, due_at LIMIT p_count);
    last inbox.arrival := firsts[p_count];
    tenants text[];
BEGIN
    IF last.seq IS NULL THEN
        RETURN firsts;
    END IF;
    tenants := ARRAY(
        WITH RECURSIVE lane (name) AS (
            SELECT last.tenant
            UNION ALL
            SELECT tenant FROM lane, LATERAL (
                SELECT tenant FROM inbox.arrival
                WHERE inbox = p_inbox AND inbox <> '' AND priority = last.priority AND tenant > name
                ORDER BY tenant LIMIT 1) next)
        SELECT name FROM lane OFFSET 1 LIMIT p_count);
    RETURN firsts || ARRAY(
        SELECT a FROM unnest(tenants) name, LATERAL (
            SELECT a FROM inbox.arrival a
            WHERE inbox = p_inbox AND inbox <> '' AND priority = last.priority AND tenant = name
            ORDER BY due_at LIMIT p_count / cardinality(tenants)) own);
END $$;

-- Enqueue the arrivals that inbox.recent_arrivals or inbox.next_arrivals chooses, and up to the
-- same number of others that are ahead of them in their keys. Returns whether any may be left. It
-- gives up if another transaction keeps one of the keys locked, since the worker may have other
-- messages to lease.
CREATE FUNCTION inbox.enqueue_arrivals(p_inbox text, p_count integer) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    chosen record;
    taken record;
BEGIN
    SELECT array_agg(tenant ORDER BY best) AS tenants, array_agg(key ORDER BY best) AS keys,
           array_agg(through ORDER BY best) AS through, coalesce(sum(size), 0) AS size
    INTO chosen
    FROM (SELECT tenant, key, min(ordinality) AS best, max(seq) AS through, count(*) AS size
          FROM unnest(coalesce(inbox.recent_arrivals(p_inbox, p_count),
                               inbox.next_arrivals(p_inbox, p_count))) WITH ORDINALITY
          GROUP BY tenant, key) lines;
    PERFORM inbox.lock_key_rows(p_inbox, chosen.tenants, chosen.keys);
    taken := inbox.take_arrivals(p_inbox, chosen.tenants, chosen.keys, chosen.through,
                                 2 * chosen.size::integer);
    PERFORM inbox.enqueue_new(p_inbox, taken.entries, taken.superseding, chosen.tenants,
                              chosen.keys);
    RETURN chosen.size >= p_count;
EXCEPTION WHEN lock_not_available THEN
    RETURN true;
END $$;
