-- The holds in the inbox $1 on the tenants $2, or all of its holds if the tenants are NULL.
SELECT inbox.holds_of($1, $2)
