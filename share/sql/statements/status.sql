-- A row an inbox, from one snapshot, and with no look at finished messages. $1 names one, or is NULL.
WITH waiting AS MATERIALIZED (
    SELECT inbox, tenant, inbox.ticket_state(due_at, charges, suspicion) AS state,
           sum(size) AS size, min(due_at) AS due_at, min(least(due_since, due_at)) AS due_since,
           sum(size) FILTER (WHERE due_since IS NOT NULL) AS set_back
    FROM inbox.ticket WHERE (inbox = $1) IS NOT FALSE GROUP BY 1, 2, 3
    UNION ALL
    SELECT *, o_due_at, NULL FROM inbox.arrival_depths($1) WHERE EXISTS (SELECT FROM inbox.arrival)
), workers AS MATERIALIZED (
    SELECT inbox, host, pid, tenant, started_at, seen_at, expires_at > statement_timestamp() AS live,
           (SELECT coalesce(sum(upper(r) - lower(r)), 0)
            FROM (SELECT unnest(seqs) r FROM inbox.lease WHERE worker = w.id) held)::bigint
               AS in_flight
    FROM inbox.worker w
)
SELECT i.name, i.state,
       (SELECT json_object_agg(key, total) FROM (
            SELECT key, sum(value::bigint) AS total FROM inbox.tally, jsonb_each(counts)
            WHERE inbox = i.name GROUP BY key) sums),
       inbox.settings_of(i),
       t.ready::bigint, t.scheduled::bigint, b.size + coalesce(t.blocked, 0)::bigint,
       c.leased::bigint, t.retrying::bigint, d.size,
       statement_timestamp(), t.oldest, t.next_retry, t.unserved::bigint, t.unserved_tenant,
       c.stranded::bigint, c.workers,
       least(t.due_since, b.due_since,
             (SELECT min(least(due_since, due_at)) FROM inbox.lease WHERE inbox = i.name)),
       (SELECT seen_at FROM inbox.source_check_in WHERE inbox = i.name),
       (SELECT count((SELECT true FROM inbox.dead WHERE seq = k.head))
        FROM inbox.key k WHERE inbox = i.name AND d.size > 0),
       t.snoozed::bigint
FROM inbox.inboxes() i,
     LATERAL (SELECT count(*) AS size, min(due_at) AS due_since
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
                     sum(size) FILTER (WHERE unserved) AS unserved,
                     min(tenant) FILTER (WHERE unserved) AS unserved_tenant
              FROM (SELECT *, state = 'ready' AND NOT EXISTS (
                        SELECT FROM workers WHERE live AND inbox = w.inbox
                                           AND (tenant = w.tenant) IS NOT FALSE) AS unserved
                    FROM waiting w WHERE inbox = i.name OFFSET 0) own) t,
     LATERAL (SELECT sum(in_flight) AS leased, sum(in_flight) FILTER (WHERE NOT live) AS stranded,
                     json_agg(json_build_array(
                         host, pid, tenant, in_flight,
                         (date_part('epoch', statement_timestamp() - seen_at) * 1000)::bigint)
                         ORDER BY started_at) FILTER (WHERE live) AS workers
              FROM workers WHERE inbox = i.name) c
WHERE (i.name = $1) IS NOT FALSE
ORDER BY i.name
