-- The first and the last seq of what was accepted from $1 on, and before $2. Either may be NULL.
SELECT first, last FROM inbox.seqs_accepted($1, $2)
