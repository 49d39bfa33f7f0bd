-- A heartbeat. It returns the inbox's state, its limits' revision, whether it has retention or a
-- hold applies, and the worker's rank by age among the workers that lease the same messages. There
-- is one row for each held tenant of which the worker has a message, or a single row if there is no
-- such tenant.
SELECT i.state, i.limits_revision, inbox.has_retention(i),
       EXISTS (SELECT FROM inbox.hold
               WHERE inbox = i.name AND scope IN ('inbox', inbox.worker_scope($1)) AND ends_at > now()),
       ahead, others, held
FROM inbox.renew($1, $2) i
CROSS JOIN (
    SELECT count(*) FILTER (WHERE (other.started_at, other.id) < (own.started_at, own.id)) AS ahead,
           count(*) AS others
    FROM inbox.worker own JOIN inbox.worker other USING (inbox)
    WHERE own.id = $1 AND other.id <> own.id AND other.tenant IS NOT DISTINCT FROM own.tenant
      AND other.expires_at > now()) line
LEFT JOIN inbox.held_tenants_of($1, i.name) held ON true
