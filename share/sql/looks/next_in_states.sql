-- The first seq after $3 that may be of a message in the inbox $1, or in any, and in the states $2.
SELECT inbox.next_in_states($1, $2, $3)
