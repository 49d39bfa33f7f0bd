-- Replaying: finished messages wait again, under their own ids and seqs.

-- The parameters are those of inbox.retry. Only finished messages that still have their payloads
-- are replayed, and their number is returned. Each message's visible_at is set to the time at which
-- it is due. Its age is counted from that time, which also tells this run of the message from the
-- previous run, for example in the Idempotency-Key of a request.
CREATE FUNCTION inbox.replay(p_inbox text, p_seqs bigint[], p_start timestamptz,
                             p_delays_ms bigint[], p_priority integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list := inbox.lock_keys_of(p_inbox, p_seqs);
    whole int8multirange := inbox.set_of(ARRAY(
        SELECT seq FROM inbox.message WHERE seq = ANY (p_seqs) AND payload IS NOT NULL));
    taken bigint[];
    attempts integer[];
    entries inbox.entry[];
BEGIN
    SELECT array_agg(o_seq), array_agg(o_attempt) INTO taken, attempts
    FROM inbox.withdraw_finished(p_inbox, whole, p_whole => true);
    WITH revived AS (
        UPDATE inbox.message
        SET visible_at = greatest(p_start + inbox.ms(p_delays_ms[array_position(p_seqs, seq)]),
                                  visible_at + interval '1 microsecond'),
            priority = coalesce(p_priority, priority), expires_at = NULL, supersede = NULL
        WHERE seq = ANY (taken)
        RETURNING seq, visible_at
    )
    SELECT ARRAY(SELECT inbox.new_entry(seq, visible_at, attempts[array_position(taken, seq)])
                 FROM revived ORDER BY seq) INTO entries;
    DELETE FROM inbox.result WHERE seq = ANY (taken);
    PERFORM inbox.forgive_holds(taken);
    PERFORM inbox.enqueue(p_inbox, entries, locked.tenants, locked.keys);
    PERFORM inbox.count(p_inbox, jsonb_build_object('replayed', cardinality(taken)))
    WHERE taken IS NOT NULL;
    RETURN cardinality(entries);
END $$;
