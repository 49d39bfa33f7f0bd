-- Retrying, purging and repairing dead letters. Each function is given messages of one inbox. All
-- but inbox.readmit skip messages that are no longer in the right state, and return how many they
-- changed.

-- Retry dead letters. Each is due at `p_start` plus its own delay, but never before its visible_at.
-- Its expiry is cleared. So is its `supersede` flag, so that copies of the message supersede
-- nothing.
CREATE FUNCTION inbox.retry(p_inbox text, p_seqs bigint[], p_start timestamptz,
                            p_delays_ms bigint[], p_priority integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list := inbox.lock_keys_of(p_inbox, p_seqs);
    entries inbox.entry[];
BEGIN
    WITH revived AS (
        DELETE FROM inbox.dead WHERE seq = ANY (p_seqs) AND reason <> 'invalid'
        RETURNING seq, attempt
    )
    SELECT ARRAY(
        SELECT inbox.new_entry(seq, greatest(
                   p_start + inbox.ms(p_delays_ms[array_position(p_seqs, seq)]),
                   (SELECT visible_at FROM inbox.message WHERE seq = revived.seq)), attempt)
        FROM revived ORDER BY seq) INTO entries;
    UPDATE inbox.message SET priority = coalesce(p_priority, priority), expires_at = NULL,
                             supersede = NULL
    WHERE seq = ANY (ARRAY(SELECT seq FROM unnest(entries)))
      AND (priority <> p_priority OR expires_at IS NOT NULL OR supersede);
    PERFORM inbox.forgive_holds(ARRAY(SELECT seq FROM unnest(entries)));
    PERFORM inbox.enqueue(p_inbox, entries, locked.tenants, locked.keys);
    RETURN cardinality(entries);
END $$;

CREATE FUNCTION inbox.purge(p_inbox text, p_seqs bigint[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list := inbox.lock_keys_of(p_inbox, p_seqs);
    gone inbox.entry[];
    taken bigint[];
BEGIN
    WITH purged AS (DELETE FROM inbox.dead WHERE seq = ANY (p_seqs) RETURNING seq, attempt)
    SELECT array_agg(inbox.new_entry(seq, NULL, attempt)), coalesce(array_agg(seq), '{}')
    INTO gone, taken FROM purged;
    PERFORM inbox.record_removed(p_inbox, gone, 'purged', true);
    PERFORM inbox.advance_keys(p_inbox, taken);
    PERFORM inbox.delete_idle_keys(p_inbox, locked);
    PERFORM inbox.strip(taken);
    RETURN cardinality(taken);
END $$;

-- Replace everything but the identity of these dead letters with the contents of a batch, and retry
-- them. An expiry in the batch is a new expiry, so it is set after the retry has cleared the old
-- one.
CREATE FUNCTION inbox.revise(p_inbox text, b inbox.batch, p_seqs bigint[], p_start timestamptz,
                             p_delays_ms bigint[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list := inbox.lock_keys_of(p_inbox, p_seqs, ROW(b.tenants, b.keys));
    new inbox.message;
    old inbox.message;
    revised int8multirange := '{}';
    retried bigint;
BEGIN
    FOR new IN SELECT * FROM inbox.rows(p_inbox, b, p_seqs, p_start) LOOP
        PERFORM FROM inbox.dead WHERE seq = new.seq FOR UPDATE;
        SELECT * INTO old FROM inbox.message WHERE seq = new.seq AND FOUND;
        CONTINUE WHEN old.payload IS NULL;
        IF old.key IS DISTINCT FROM new.key THEN
            PERFORM inbox.advance_keys(p_inbox, ARRAY[old.seq]);
        END IF;
        IF (old.payload_kind, old.payload) <> (new.payload_kind, new.payload) THEN
            INSERT INTO inbox.original (seq, payload_kind, payload)
            VALUES (old.seq, old.payload_kind, old.payload) ON CONFLICT DO NOTHING;
        END IF;
        UPDATE inbox.message
        SET visible_at = new.visible_at, priority = new.priority, type = new.type,
            version = new.version, key = new.key, content_type = new.content_type,
            correlation_id = new.correlation_id, causation_id = new.causation_id,
            traceparent = new.traceparent, tracestate = new.tracestate, headers = new.headers,
            payload_kind = new.payload_kind, payload = new.payload,
            digests = ARRAY(SELECT DISTINCT unnest(inbox.digests(old)))
        WHERE seq = new.seq;
        revised := revised + multirange(inbox.one(new.seq));
    END LOOP;
    retried := inbox.retry(p_inbox, p_seqs, p_start, p_delays_ms, NULL);
    FOR new IN SELECT * FROM inbox.rows(p_inbox, b, p_seqs, p_start)
               WHERE expires_at IS NOT NULL AND revised @> seq
    LOOP
        UPDATE inbox.message SET expires_at = new.expires_at WHERE seq = new.seq;
        PERFORM inbox.look_at(p_inbox, multirange(inbox.one(new.seq)), new.expires_at);
    END LOOP;
    PERFORM inbox.delete_idle_keys(p_inbox, locked);
    RETURN retried;
END $$;

-- Store a batch in place of dead letters whose reason is 'invalid'. Each new message inherits its
-- dead letter's history. The dead letter keeps only its id, so that the same bad input is still a
-- duplicate. Returns what inbox.store returns, or raises IB002 if one of the dead letters is gone.
CREATE FUNCTION inbox.readmit(p_inbox text, b inbox.batch, p_seqs bigint[],
                              OUT accepted_at timestamptz, OUT seqs bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list;
BEGIN
    PERFORM inbox.await_ids(p_inbox, b);
    locked := inbox.lock_keys_of(p_inbox, p_seqs, ROW(b.tenants, b.keys));
    IF cardinality(p_seqs) <> (SELECT count(*) FROM (
        SELECT FROM inbox.dead WHERE seq = ANY (p_seqs) FOR UPDATE) letters)
    THEN
        RAISE 'someone else changed these dead letters meanwhile: list them again'
            USING ERRCODE = 'IB002';
    END IF;
    SELECT * INTO accepted_at, seqs FROM inbox.store(p_inbox, b, false);
    INSERT INTO inbox.failure (seq, number, at, attempt, error)
    SELECT successor, number, at, attempt, error
    FROM unnest(p_seqs, seqs) pair (letter, successor),
         LATERAL (SELECT * FROM inbox.failure WHERE seq = letter OFFSET 0) f
    WHERE successor > 0;
    INSERT INTO inbox.original (seq, payload_kind, payload)
    SELECT successor, payload_kind, payload
    FROM unnest(p_seqs, seqs) pair (letter, successor),
         LATERAL (SELECT payload_kind, payload FROM inbox.message WHERE seq = letter OFFSET 0) m
    WHERE successor > 0;
    PERFORM inbox.purge(p_inbox, p_seqs);
    PERFORM inbox.delete_idle_keys(p_inbox, locked);
    PERFORM inbox.wipe(p_seqs, false);
END $$;
