-- The holds in the inbox $1 that keep the messages $2 waiting.
SELECT inbox.holds_on($1, $2)
