-- Stretches of seqs that a search can pass over without reading them.

-- The first and the last seq of the messages accepted in a period, or NULLs. A seq is drawn some
-- time after the clock is read, and a clock may be set back, so messages from outside the period
-- may lie between the two.
CREATE FUNCTION inbox.seqs_accepted(p_since timestamptz, p_until timestamptz,
                                    OUT first bigint, OUT last bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- A BRIN index allows only bitmap scans. The setting is restored when the function returns.
    PERFORM set_config('enable_bitmapscan', 'on', true);
    SELECT min(seq), max(seq) INTO first, last
    FROM (SELECT seq FROM inbox.message
          WHERE accepted_at >= coalesce(p_since, '-infinity')
            AND accepted_at < coalesce(p_until, 'infinity') OFFSET 0) accepted;
END $$;

-- The first seq after `p_after` in a set, or NULL.
CREATE FUNCTION inbox.next_in_set(seqs int8multirange, p_after bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT lower(seqs * int8multirange(int8range(p_after + 1, NULL))) $$;

-- Whether a set has members both up to `p_after` and beyond it, in a form that its index can test.
CREATE FUNCTION inbox.straddles(seqs int8multirange, p_after bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT seqs && int8range(NULL, p_after + 1) AND seqs && int8range(p_after + 1, NULL)
$$;

-- The next seq after `p_after` at which a search should resume. No message in between is both in
-- the inbox (any inbox, if `p_inbox` is NULL) and in one of these states. Returns NULL if no later
-- message can match.
CREATE FUNCTION inbox.next_in_states(p_inbox text, p_states text[], p_after bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_inbox IS NULL AND 'done' = ANY (p_states) THEN
        RETURN (SELECT min(seq) FROM inbox.message WHERE seq > p_after);
    END IF;
    RETURN least(
        CASE WHEN p_states && '{done,removed}' THEN inbox.next_finished(
            p_inbox, NOT 'done' = ANY (p_states), p_after) END,
        CASE WHEN p_states && '{ready,scheduled,retrying}' THEN least(
            (SELECT min(first_seq) FROM inbox.ticket WHERE first_seq > p_after),
            (SELECT min(inbox.next_in_set(seqs, p_after)) FROM inbox.ticket
             WHERE size > 1 AND inbox.straddles(seqs, p_after))) END,
        (SELECT min(inbox.next_in_set(seqs, p_after)) FROM inbox.lease
         WHERE 'leased' = ANY (p_states)),
        (SELECT min(seq) FROM inbox.blocked WHERE 'blocked' = ANY (p_states) AND seq > p_after),
        (SELECT min(seq) FROM inbox.arrival
         WHERE p_states && '{ready,scheduled,blocked}' AND seq > p_after AND key <> ''),
        CASE WHEN NOT 'dead' = ANY (p_states) THEN NULL
             WHEN p_inbox IS NULL THEN (SELECT min(seq) FROM inbox.dead WHERE seq > p_after)
             ELSE (SELECT seq FROM inbox.dead WHERE (inbox, seq) > (p_inbox, p_after)
                     AND inbox <= p_inbox ORDER BY inbox, seq LIMIT 1) END);
END $$;

-- The part of inbox.next_in_states that covers finished messages. `p_inbox` may be NULL only with
-- `p_removed_only`. In both functions, pairs are compared as rows so that the primary key cannot
-- serve the search.
CREATE FUNCTION inbox.next_finished(p_inbox text, p_removed_only boolean, p_after bigint)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN least(
        (SELECT min(inbox.next_in_set(seqs, p_after)) FROM inbox.finished
         WHERE inbox.straddles(seqs, p_after) AND (inbox = p_inbox) IS NOT FALSE
           AND (p_removed_only AND outcome = 'done') IS FALSE),
        CASE WHEN p_removed_only
             THEN (SELECT first_seq FROM inbox.finished
                   WHERE attempt >= 0 AND outcome <> 'done' AND first_seq + 0 > p_after
                   ORDER BY first_seq + 0 LIMIT 1)
             ELSE (SELECT first_seq FROM inbox.finished
                   WHERE attempt >= 0 AND (inbox, first_seq) > (p_inbox, p_after) AND inbox <= p_inbox
                   ORDER BY inbox, first_seq LIMIT 1) END);
END $$;
