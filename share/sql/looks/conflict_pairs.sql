-- Pair each of the messages $1 with each conflict that claims its id, and with the message whose id
-- it claims.
SELECT o_seq, o_other FROM inbox.conflict_pairs($1)
