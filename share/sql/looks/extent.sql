-- The first and the last seq of all messages, and the database's time.
SELECT min(seq), max(seq), clock_timestamp() FROM inbox.message
