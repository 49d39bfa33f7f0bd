-- Each of the messages $1 beside each other that has or claims its id.
SELECT o_seq, o_other FROM inbox.conflict_pairs($1)
