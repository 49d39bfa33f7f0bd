-- A row for each tenant whose room the lease has used up, or else one row.
SELECT state, limits_revision, has_retention, now(), coalesce(wait_ms, -1), solo, passed_suspect,
       is_held, is_limited, rate_ms, is_capped, unnest(coalesce(capped, '{NULL}'))
FROM inbox.lease_due($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
