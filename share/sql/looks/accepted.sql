-- The first and the last seq of the messages accepted from $1 until before $2. Either may be NULL.
SELECT first, last FROM inbox.seqs_accepted($1, $2)
