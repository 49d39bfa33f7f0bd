-- A heartbeat: the inbox's state, and the worker's place among those that lease the same messages.
SELECT inbox.renew($1, $2), ahead, others
FROM (SELECT count(*) FILTER (WHERE (other.started_at, other.id) < (own.started_at, own.id)) AS ahead,
             count(*) AS others
      FROM inbox.worker own JOIN inbox.worker other USING (inbox)
      WHERE own.id = $1 AND other.id <> own.id AND other.tenant IS NOT DISTINCT FROM own.tenant
        AND other.expires_at > now()) line
