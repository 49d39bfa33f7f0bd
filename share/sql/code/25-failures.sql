-- A message's history of errors.

-- Add to a message's history, which keeps the last 20. An erased message takes nothing.
CREATE FUNCTION inbox.note_failure(p_seq bigint, p_attempt integer, p_error text, p_hold text = NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO inbox.failure (seq, number, at, attempt, error, hold)
    SELECT seq, (SELECT coalesce(max(number), 0) + 1 FROM inbox.failure WHERE seq = p_seq),
           clock_timestamp(), p_attempt, p_error, p_hold
    FROM inbox.message WHERE seq = p_seq AND payload IS NOT NULL;
    DELETE FROM inbox.failure
    WHERE seq = p_seq AND number <= (SELECT number FROM inbox.failure WHERE seq = p_seq
                                     ORDER BY number DESC OFFSET 20 LIMIT 1);
END $$;

-- These messages have a fresh budget, so a hold that they once asked for counts against them no more.
CREATE FUNCTION inbox.forgive_holds(p_seqs bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE inbox.failure SET hold = NULL WHERE seq = ANY (p_seqs) AND hold IS NOT NULL;
END $$;

-- A message's latest errors as a JSON array, oldest first. NULL if it has none.
CREATE FUNCTION inbox.errors(p_seq bigint, p_most integer) RETURNS TABLE (errors text)
LANGUAGE sql STABLE AS $$
    SELECT '[' || string_agg(to_json(entry)::text, ',' ORDER BY number) || ']'
    FROM (SELECT * FROM inbox.failure WHERE seq = p_seq ORDER BY number DESC LIMIT p_most) latest,
         LATERAL (SELECT attempt,
                         to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS at,
                         error) entry
$$;
