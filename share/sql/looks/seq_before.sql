-- A seq that is below those of all messages accepted from the time $1 on.
SELECT inbox.seq_before($1)
