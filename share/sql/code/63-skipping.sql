-- Stretches of seqs that a search can pass over without reading them.

-- The first and the last seq of what was accepted in a period, or NULLs. A seq is drawn some time
-- after the clock is read, and a clock may be set back, so others may lie between the two.
CREATE FUNCTION inbox.seqs_accepted(p_since timestamptz, p_until timestamptz,
                                    OUT first bigint, OUT last bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- A BRIN index has no other kind of scan. The function's own setting is restored as it returns.
    PERFORM set_config('enable_bitmapscan', 'on', true);
    SELECT min(seq), max(seq) INTO first, last
    FROM (SELECT seq FROM inbox.message
          WHERE accepted_at >= coalesce(p_since, '-infinity')
            AND accepted_at < coalesce(p_until, 'infinity') OFFSET 0) accepted;
END $$;

-- A seq above `p_after`, such that no message between the two is in one of these states. NULL if no
-- later message is. Unless finished messages are wanted, it passes over all of them.
CREATE FUNCTION inbox.next_in_states(p_states text[], p_after bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    earlier int8range := int8range(NULL, p_after + 1);
    later int8range := int8range(p_after + 1, NULL);
BEGIN
    IF p_states && '{done,removed}' THEN
        RETURN (SELECT min(seq) FROM inbox.message WHERE seq > p_after);
    END IF;
    RETURN least(
        CASE WHEN p_states && '{ready,scheduled,retrying}' THEN least(
            (SELECT min(first_seq) FROM inbox.ticket WHERE first_seq > p_after),
            (SELECT min(lower(seqs * multirange(later))) FROM inbox.ticket
             WHERE size > 1 AND seqs && earlier AND seqs && later)) END,
        (SELECT min(lower(seqs * multirange(later))) FROM inbox.lease WHERE 'leased' = ANY (p_states)),
        (SELECT min(seq) FROM inbox.blocked WHERE 'blocked' = ANY (p_states) AND seq > p_after),
        (SELECT min(seq) FROM inbox.arrival
         WHERE p_states && '{ready,scheduled,blocked}' AND seq > p_after AND key <> ''),
        (SELECT min(seq) FROM inbox.dead WHERE 'dead' = ANY (p_states) AND seq > p_after));
END $$;
