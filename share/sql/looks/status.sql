-- One row per inbox, read from one snapshot and without reading finished messages. $1 names an
-- inbox, or is NULL for all. $2 is how many tenants or holds of each kind to name.
--
-- A table with no index by inbox is read once, and summed for all inboxes. The sums are combined
-- with full joins, which the planner cannot turn into nested loops.
WITH inboxes AS MATERIALIZED (
    SELECT name, state, i AS own,
           CASE WHEN num_nonnulls(concurrency, rate_starts, tenant_concurrency, tenant_rate_starts) > 0
                     OR (SELECT true FROM inbox.tenant_limit WHERE inbox = name LIMIT 1)
                     OR (SELECT true FROM inbox.hold WHERE inbox = name LIMIT 1)
                THEN inbox.restrained_tenants(i) END AS causes -- NULL without limits or holds
    FROM inbox.inboxes() i WHERE (name = $1) IS NOT FALSE
), waiting AS MATERIALIZED (
    SELECT inbox, tenant, inbox.ticket_state(due_at, charges, suspicion) AS state,
           sum(size) AS size, min(due_at) AS due_at, min(least(due_since, due_at)) AS due_since,
           sum(size) FILTER (WHERE due_since IS NOT NULL) AS set_back
    FROM inbox.ticket WHERE (inbox = $1) IS NOT FALSE GROUP BY 1, 2, 3
    UNION ALL
    SELECT *, o_due_at, NULL FROM inbox.arrival_depths($1) WHERE EXISTS (SELECT FROM inbox.arrival)
), queues AS (
    SELECT inbox AS name, array_agg((tenant, state, size, due_at, due_since, set_back)) AS queues
    FROM waiting GROUP BY inbox
), counters AS (
    SELECT inbox AS name, json_object_agg(key, total) AS counters
    FROM (SELECT inbox, key, sum(value::bigint) AS total FROM inbox.tally, jsonb_each(counts)
          WHERE (inbox = $1) IS NOT FALSE GROUP BY inbox, key) sums
    GROUP BY inbox
), crews AS (
    SELECT inbox AS name, sum(in_flight) AS leased, sum(in_flight) FILTER (WHERE NOT live) AS stranded,
           min(due_since) AS leased_since, bool_or(live AND tenant IS NULL) AS serves_all,
           jsonb_object_agg(tenant, true) FILTER (WHERE live AND tenant IS NOT NULL) AS served,
           json_agg(json_build_array(
               host, pid, tenant, in_flight,
               (date_part('epoch', statement_timestamp() - seen_at) * 1000)::bigint)
               ORDER BY started_at) FILTER (WHERE live) AS workers
    FROM inbox.worker w, LATERAL (
        SELECT expires_at > statement_timestamp() AS live, min(due_since) AS due_since,
               coalesce(sum(upper(r) - lower(r)), 0)::bigint AS in_flight
        FROM (SELECT unnest(seqs) r, least(due_since, due_at) AS due_since
              FROM inbox.lease WHERE worker = w.id) held) leases
    WHERE (inbox = $1) IS NOT FALSE GROUP BY inbox
), summed AS MATERIALIZED (
    SELECT * FROM inboxes FULL JOIN queues USING (name) FULL JOIN counters USING (name)
                  FULL JOIN crews USING (name)
), store AS MATERIALIZED (
    SELECT * FROM inbox.store_size()
)
SELECT i.name, i.state, i.counters,
       t.ready::bigint, t.scheduled::bigint, b.size + coalesce(t.blocked, 0)::bigint,
       i.leased::bigint, t.retrying::bigint, d.size,
       statement_timestamp(), t.oldest, t.next_retry, t.unserved::bigint, t.unserved_tenant,
       i.stranded::bigint, i.workers,
       least(t.due_since, b.due_since, i.leased_since),
       (SELECT seen_at FROM inbox.source_check_in WHERE inbox = i.name),
       (SELECT refused_at FROM inbox.source_check_in WHERE inbox = i.name),
       (SELECT count((SELECT true FROM inbox.dead WHERE seq = k.head))
        FROM inbox.key k WHERE inbox = i.name AND d.size > 0),
       t.snoozed::bigint, t.oldest_free, least(t.unpaused_since, b.unpaused_since, i.leased_since),
       CASE WHEN i.causes IS NOT NULL THEN
           inbox.describe_restraints(i.own, i.causes, t.restrained, t.restrained_sizes, $2::integer) END,
       inbox.has_retention(i.own), store.bytes, store.most_messages
FROM summed i, store,
     LATERAL (SELECT count(*) AS size, min(due_at) AS due_since,
                     min(due_at) FILTER (WHERE i.causes ->> tenant IS DISTINCT FROM 'tenant_paused')
                         AS unpaused_since
              FROM inbox.blocked WHERE inbox = i.name) b,
     LATERAL (SELECT count(*) AS size FROM inbox.dead WHERE inbox = i.name) d,
     LATERAL (SELECT sum(size) FILTER (WHERE state = 'ready') AS ready,
                     sum(size) FILTER (WHERE state = 'scheduled') AS scheduled,
                     sum(size) FILTER (WHERE state = 'blocked') AS blocked,
                     sum(size) FILTER (WHERE state = 'retrying') AS retrying,
                     sum(set_back) FILTER (WHERE state = 'scheduled') AS snoozed,
                     min(due_at) FILTER (WHERE state = 'ready') AS oldest,
                     min(due_at) FILTER (WHERE state = 'retrying') AS next_retry,
                     min(due_since) AS due_since,
                     min(due_at) FILTER (WHERE state = 'ready' AND cause IS NULL) AS oldest_free,
                     min(due_since) FILTER (WHERE cause IS DISTINCT FROM 'tenant_paused')
                         AS unpaused_since,
                     sum(size) FILTER (WHERE unserved) AS unserved,
                     min(tenant) FILTER (WHERE unserved) AS unserved_tenant,
                     array_agg(tenant) FILTER (WHERE state = 'ready' AND cause IS NOT NULL)
                         AS restrained,
                     array_agg(size::bigint) FILTER (WHERE state = 'ready' AND cause IS NOT NULL)
                         AS restrained_sizes
              -- A worker would not help a tenant that is paused or held.
              FROM (SELECT *, state = 'ready'
                              AND (cause IN ('tenant_paused', 'tenant_held')) IS NOT TRUE
                              AND (i.serves_all OR i.served ? tenant) IS NOT TRUE AS unserved
                    FROM (SELECT *, i.causes ->> tenant AS cause
                          FROM unnest(i.queues) AS (tenant text COLLATE "C", state text, size bigint,
                                                    due_at timestamptz, due_since timestamptz,
                                                    set_back bigint)
                          OFFSET 0) w OFFSET 0) own) t
WHERE i.state IS NOT NULL
ORDER BY i.name
