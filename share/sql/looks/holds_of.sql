-- The holds in the inbox $1 on the tenants $2, or with NULL all of its holds.
SELECT inbox.holds_of($1, $2)
