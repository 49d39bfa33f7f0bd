-- The columns are those of lease.sql.
SELECT coalesce(state, 'running'), limits_revision, has_retention, now(), wait_ms, solo, passed_suspect, is_held,
       is_limited, rate_ms, is_capped, NULL::text
FROM inbox.hand_over($1, $2, $3, $4, $5, $6, $7, $8, $9)
