-- Sets of seqs, sizes and errors: what the other functions are built from.

CREATE FUNCTION inbox.members(seqs int8multirange) RETURNS SETOF bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT generate_series(lower(r), upper(r) - 1) FROM unnest(seqs) r
$$;

CREATE FUNCTION inbox.size(seqs int8multirange) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(upper(r) - lower(r)), 0) FROM unnest(seqs) r);
END $$;

CREATE FUNCTION inbox.one(seq bigint) RETURNS int8range
LANGUAGE sql IMMUTABLE AS $$ SELECT int8range(seq, seq + 1) $$;

CREATE FUNCTION inbox.ms(amount bigint) RETURNS interval
LANGUAGE sql IMMUTABLE AS $$ SELECT amount * interval '1 millisecond' $$;

CREATE FUNCTION inbox.weight(payload bytea, headers text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(octet_length(payload), 0)::bigint + coalesce(octet_length(headers), 0)
$$;

-- Add to a message's history, which keeps the last 20. An erased message takes nothing.
CREATE FUNCTION inbox.note_failure(p_seq bigint, p_attempt integer, p_error text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO inbox.failure (seq, number, at, attempt, error)
    SELECT seq, (SELECT coalesce(max(number), 0) + 1 FROM inbox.failure WHERE seq = p_seq),
           clock_timestamp(), p_attempt, p_error
    FROM inbox.message WHERE seq = p_seq AND payload IS NOT NULL;
    DELETE FROM inbox.failure
    WHERE seq = p_seq AND number <= (SELECT number FROM inbox.failure WHERE seq = p_seq
                                     ORDER BY number DESC OFFSET 20 LIMIT 1);
END $$;
