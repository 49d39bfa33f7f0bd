-- One row for each tenant of each inbox, or for each type if $2 is true, the largest first. $1
-- names an inbox, or is NULL for all.
WITH inboxes AS MATERIALIZED (
    SELECT name, CASE WHEN NOT $2 THEN inbox.restrained_tenants(i) END AS causes
    FROM inbox.inboxes() i WHERE (name = $1) IS NOT FALSE
)
SELECT name, u.*, statement_timestamp(), causes ->> coalesce(o_name, '')
FROM inboxes, inbox.unfinished_by(name, $2) u
ORDER BY name,
         coalesce(o_ready, 0) + coalesce(o_scheduled, 0) + coalesce(o_blocked, 0)
             + coalesce(o_leased, 0) + coalesce(o_retrying, 0) DESC,
         o_dead DESC NULLS LAST, o_name COLLATE "C"
