-- The first seq after $3 that may belong to a message in the inbox $1 (NULL for any inbox) and in
-- one of the states $2.
SELECT inbox.next_in_states($1, $2, $3)
