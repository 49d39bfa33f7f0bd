-- The holds in the inbox $1 that are on the tenants of the messages $2, and any hold on the inbox
-- or on a worker that one of those messages asked for.
SELECT inbox.holds_on($1, $2)
