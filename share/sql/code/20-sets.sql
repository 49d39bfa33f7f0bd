-- Small helpers that the other functions are built from: sets of seqs, milliseconds and bytes.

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

CREATE FUNCTION inbox.set_of(p_seqs bigint[]) RETURNS int8multirange LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(range_agg(inbox.one(seq)), '{}') FROM unnest(p_seqs) seq
$$;

CREATE FUNCTION inbox.ms(amount bigint) RETURNS interval
LANGUAGE sql IMMUTABLE AS $$ SELECT amount * interval '1 millisecond' $$;

CREATE FUNCTION inbox.weight(payload bytea, headers text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(octet_length(payload), 0)::bigint + coalesce(octet_length(headers), 0)
$$;
