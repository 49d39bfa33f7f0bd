-- A message's history of errors.

-- Add an error to the history of each of these messages, which must be distinct. A history keeps
-- its last 20 errors. Nothing is recorded for an erased message.
CREATE FUNCTION inbox.note_failures(p_seqs bigint[], p_attempts integer[], p_errors text[],
                                    p_holds text[] = NULL) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    kept constant integer := 20;
    present timestamptz := clock_timestamp();
    overlong bigint[];
BEGIN
    WITH added AS (
        INSERT INTO inbox.failure (seq, number, at, attempt, error, hold)
        SELECT seq, coalesce((SELECT number FROM inbox.failure WHERE seq = given.seq
                              ORDER BY number DESC LIMIT 1), 0) + 1,
               present, attempt, error, hold
        FROM unnest(p_seqs, p_attempts, p_errors, p_holds) given (seq, attempt, error, hold)
        WHERE (SELECT payload IS NOT NULL FROM inbox.message WHERE seq = given.seq)
        RETURNING seq, number
    )
    SELECT array_agg(seq) INTO overlong FROM added WHERE number > kept;
    IF overlong IS NOT NULL THEN
        DELETE FROM inbox.failure WHERE ctid = ANY (ARRAY(
            SELECT f.ctid FROM unnest(overlong) member, LATERAL (
                SELECT ctid FROM inbox.failure WHERE seq = member
                ORDER BY number DESC OFFSET kept) f));
    END IF;
END $$;

CREATE FUNCTION inbox.note_failure(p_seq bigint, p_attempt integer, p_error text) RETURNS void
LANGUAGE sql AS $$ SELECT inbox.note_failures(ARRAY[p_seq], ARRAY[p_attempt], ARRAY[p_error]) $$;

-- These messages are starting again with no counted failures, so the holds that they once asked for
-- no longer count against them (see inbox.holds_in_vain).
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
