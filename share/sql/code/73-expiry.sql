-- Expiry. A message that has an expires_at is also listed in a row of inbox.expiry, which nothing
-- touches until that time. A worker then checks the row's messages, and ends those that are still
-- waiting. A leased message is left to its own worker, but is checked again later in case it comes
-- back.

-- Schedule a check of each message of a batch for when it expires. Messages that expire in the same
-- second share a row, which is due when the last of them expires. Seqs of 0 or less stand for known
-- ids, and are skipped.
CREATE FUNCTION inbox.watch_expiries(p_inbox text, b inbox.batch, p_seqs bigint[],
                                     present timestamptz) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM inbox.look_at(p_inbox, range_agg(inbox.one(seq)), max(at))
    FROM unnest(p_seqs, b.expires_at_us, b.ttl_ms) AS given (seq, at_us, ttl_ms),
         inbox.time_of(at_us, ttl_ms, present) at
    WHERE seq > 0 AND at IS NOT NULL
    GROUP BY floor(date_part('epoch', at));
END $$;

CREATE FUNCTION inbox.look_at(p_inbox text, p_seqs int8multirange, p_at timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO inbox.expiry AS e (first_seq, at, inbox, seqs)
    SELECT lower(p_seqs), p_at, p_inbox, p_seqs WHERE p_seqs <> '{}'
    ON CONFLICT (inbox, at, first_seq) DO UPDATE SET seqs = e.seqs + excluded.seqs;
END $$;

-- Delete the first due rows of inbox.expiry that no other worker has locked, and return their
-- messages. It takes at most `p_rows` rows and about `p_most` messages. `since` is when the first
-- row fell due.
CREATE FUNCTION inbox.take_expiries(p_inbox text, p_rows integer, p_most integer,
                                    OUT seqs int8multirange, OUT since timestamptz,
                                    OUT is_full boolean) LANGUAGE plpgsql AS $$
DECLARE
    due CURSOR FOR SELECT ctid, inbox.size(e.seqs) AS size FROM inbox.expiry e
                   WHERE inbox = p_inbox AND at <= now() ORDER BY at FOR UPDATE SKIP LOCKED;
    chosen tid[] := '{}';
BEGIN
    is_full := false;
    FOR e IN due LOOP
        chosen := array_append(chosen, e.ctid);
        p_most := p_most - e.size;
        is_full := cardinality(chosen) >= p_rows OR p_most <= 0;
        EXIT WHEN is_full;
    END LOOP;
    WITH taken AS (DELETE FROM inbox.expiry e WHERE ctid = ANY (chosen) RETURNING e.seqs, at)
    SELECT coalesce(range_agg(r), '{}'), min(at) INTO seqs, since FROM taken, unnest(taken.seqs) r;
END $$;

-- The messages among `p_seqs` that are not finished. This does not read inbox.message.
CREATE FUNCTION inbox.unfinished(p_seqs int8multirange) RETURNS int8multirange
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN p_seqs - (SELECT coalesce(range_agg(r), '{}') FROM (
        SELECT unnest(seqs) r FROM inbox.finished WHERE seqs && p_seqs) ranges);
END $$;

-- The messages among `p_seqs` that are past their expires_at and are not dead letters.
CREATE FUNCTION inbox.overdue(p_seqs bigint[]) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT seq FROM inbox.message m
                 WHERE seq = ANY (p_seqs) AND expires_at <= now()
                   AND (SELECT true FROM inbox.dead WHERE seq = m.seq) IS NULL);
END $$;

-- Of these overdue messages, end those that are waiting, and return the others. If another
-- transaction keeps one of their keys or tickets locked, give up and return them all.
CREATE FUNCTION inbox.end_overdue(p_inbox text, p_seqs bigint[]) RETURNS int8multirange
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    locked inbox.key_list;
    ended inbox.entry[];
    taken bigint[];
BEGIN
    locked := inbox.lock_keys_of(p_inbox, p_seqs);
    SELECT array_agg(inbox.new_entry(o_seq, NULL, o_attempt)), array_agg(o_seq) INTO ended, taken
    FROM inbox.withdraw_waiting(inbox.set_of(p_seqs));
    IF cardinality(inbox.overdue(taken)) < cardinality(taken) THEN
        -- one became a dead letter and was retried since the caller looked
        RAISE lock_not_available;
    END IF;
    PERFORM inbox.remove(p_inbox, ended, 'expired');
    PERFORM inbox.delete_idle_keys(p_inbox, locked);
    RETURN inbox.set_of(p_seqs) - inbox.set_of(taken);
EXCEPTION WHEN lock_not_available THEN
    RETURN inbox.set_of(p_seqs);
END $$;

-- End up to `p_count` waiting messages that have expired. Returns whether more may be left. Most
-- messages finish in time and are cheap to rule out, so up to ten times `p_count` are checked.
CREATE FUNCTION inbox.expire(p_inbox text, p_count integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    due record := inbox.take_expiries(p_inbox, p_count, 10 * p_count);
    open int8multirange := inbox.unfinished(due.seqs);
    front bigint[] := ARRAY(SELECT inbox.members(open) LIMIT p_count);
    rest int8multirange := open - inbox.set_of(front);
    overdue bigint[] := inbox.overdue(front);
BEGIN
    PERFORM inbox.look_at(p_inbox, rest, due.since);
    IF overdue <> '{}' THEN
        PERFORM inbox.look_at(p_inbox, inbox.end_overdue(p_inbox, overdue),
                              clock_timestamp() + interval '1 second');
    END IF;
    RETURN due.is_full OR rest <> '{}';
END $$;
