-- A seq below those of all that was accepted from the time $1 on.
SELECT inbox.seq_before($1)
