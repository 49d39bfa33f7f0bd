-- The first seq after $2 that may be of a message in the states $1, or NULL.
SELECT inbox.next_in_states($1, $2)
