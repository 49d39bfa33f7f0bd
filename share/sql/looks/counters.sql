-- The first three columns of status.sql, for when its tables cannot be read.
SELECT name, state, json_object_agg(key, total) FILTER (WHERE key IS NOT NULL)
FROM (SELECT name, state, key, total
      FROM inbox.inboxes() i
      FULL JOIN (SELECT inbox, key, sum(value::bigint) AS total
                 FROM inbox.tally, jsonb_each(counts) GROUP BY inbox, key) sums ON inbox = name
      OFFSET 0) counted
WHERE name IS NOT NULL AND (name = $1) IS NOT FALSE
GROUP BY name, state ORDER BY name
