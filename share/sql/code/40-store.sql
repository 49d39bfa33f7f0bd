-- Storing messages. inbox-ingest, sends and inbox.accept all end here.

-- Logical replication copies the messages but not their sequence. Move it past them, with room for
-- what other sessions draw meanwhile.
CREATE FUNCTION inbox.mend_sequence() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    highest bigint := (SELECT max(seq) FROM inbox.message);
BEGIN
    IF highest > coalesce(pg_sequence_last_value('inbox.seq'), 0) THEN
        PERFORM pg_advisory_xact_lock(1229865560, 1);
        IF highest > coalesce(pg_sequence_last_value('inbox.seq'), 0) THEN
            PERFORM setval('inbox.seq', highest + 100000);
            RAISE WARNING USING ERRCODE = 'IB003', MESSAGE =
                'the sequence inbox.seq was behind the stored messages, as it is after logical '
                'replication, and has been moved past them';
        END IF;
    END IF;
END $$;

-- So many new seqs, in rising order. In a serializable transaction a look at the highest would
-- conflict with every other writer's insert, so such callers rely on a worker, which looks as it joins.
CREATE FUNCTION inbox.draw_seqs(total integer) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'serializable' THEN
        PERFORM inbox.mend_sequence();
    END IF;
    IF total = 1 THEN
        RETURN ARRAY[nextval('inbox.seq')];
    END IF;
    RETURN ARRAY(SELECT nextval('inbox.seq') FROM generate_series(1, total));
END $$;

-- Insert all, or none if an id is known. Without ON CONFLICT each row costs a third less. The ids
-- are not sorted, so it gives up rather than wait for another batch, and cannot deadlock.
CREATE FUNCTION inbox.insert_all(p_inbox text, b inbox.batch, seqs bigint[], present timestamptz)
RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '20ms' AS $$
BEGIN
    INSERT INTO inbox.message SELECT * FROM inbox.rows(p_inbox, b, seqs, present);
    RETURN true;
EXCEPTION WHEN unique_violation OR lock_not_available THEN
    RETURN false;
END $$;

-- Insert those whose ids are new. Returns `seqs` with what inbox.judge_repeat says in the place of
-- each other.
CREATE FUNCTION inbox.insert_new(p_inbox text, b inbox.batch, seqs bigint[], present timestamptz)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    inserted bigint;
    outcomes bigint[];
    r inbox.message;
    nth integer;
    may_keep boolean;
BEGIN
    INSERT INTO inbox.message
    SELECT * FROM inbox.rows(p_inbox, b, seqs, present) ORDER BY id, tenant, seq
    ON CONFLICT (id, tenant, inbox) DO NOTHING;
    GET DIAGNOSTICS inserted = ROW_COUNT;
    IF inserted = cardinality(seqs) THEN
        RETURN seqs;
    END IF;

    -- Most repeats are the same to the byte. The others are left NULL, for a closer look.
    outcomes := ARRAY(
        SELECT (SELECT CASE WHEN m.seq = given.seq THEN m.seq
                            WHEN m.payload = given.payload AND m.type IS NOT DISTINCT FROM given.type
                             AND (m.headers IS NOT DISTINCT FROM given.headers
                                  OR concat(m.headers, given.headers) NOT ILIKE '%tenant%')
                            THEN 0 END
                FROM inbox.message m
                WHERE (m.id, m.tenant, m.inbox) = (given.id, given.tenant, p_inbox))
        FROM inbox.rows(p_inbox, b, seqs, present) given ORDER BY given.seq);
    IF array_position(outcomes, NULL) IS NULL THEN
        RETURN outcomes;
    END IF;
    may_keep := (SELECT on_conflict = 'keep' FROM inbox.inbox WHERE name = p_inbox);
    nth := 0;
    FOR r IN SELECT * FROM inbox.rows(p_inbox, b, seqs, present) LOOP
        nth := nth + 1;
        CONTINUE WHEN outcomes[nth] IS NOT NULL;
        -- An invalid letter's id is made from its input, so that one is the same input.
        outcomes[nth] := CASE WHEN b.faults[nth] IS NOT NULL THEN 0 ELSE inbox.judge_repeat(
            r, may_keep IS NOT FALSE AND b.on_conflicts[nth] IS DISTINCT FROM 'drop') END;
    END LOOP;
    RETURN outcomes;
END $$;

-- Whether one ticket, due now, holds every new message of the batch.
CREATE FUNCTION inbox.is_plain(b inbox.batch) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT num_nonnulls((b).keys, (b).visible_at_us, (b).delay_ms, (b).faults, (b).priorities) = 0
       AND ((b).tenants IS NULL OR ((b).tenants[1] = ALL ((b).tenants)) IS TRUE)
$$;

-- Put each new message in its first state.
CREATE FUNCTION inbox.admit(p_inbox text, b inbox.batch, seqs bigint[], present timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF b.faults IS NOT NULL THEN
        WITH invalid AS (
            SELECT * FROM unnest(seqs, b.faults) AS given (seq, fault)
            WHERE seq > 0 AND fault IS NOT NULL
        ), buried AS (
            INSERT INTO inbox.dead (seq, dead_at, attempt, inbox, reason)
            SELECT seq, present, 0, p_inbox, 'invalid' FROM invalid
        )
        INSERT INTO inbox.failure (seq, number, at, attempt, error)
        SELECT seq, 1, present, 0, fault FROM invalid;
    END IF;
    PERFORM inbox.enqueue(p_inbox, ARRAY(
        SELECT inbox.fresh(seq, greatest(visible_at, present), 0)
        FROM (SELECT unnest(seqs) AS seq, unnest(b.faults) AS fault) given,
             LATERAL (SELECT visible_at FROM inbox.message WHERE seq = given.seq OFFSET 0) m
        WHERE fault IS NULL), b.tenants, b.keys);
END $$;

-- Store a batch that the caller has checked. `seqs` is as inbox.insert_new gives it. `hopeful`
-- says that the ids are likely to be new. The caller wakes the workers.
CREATE FUNCTION inbox.store(p_inbox text, b inbox.batch, hopeful boolean,
                            OUT accepted_at timestamptz, OUT seqs bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    total integer := cardinality(b.ids);
    fresh bigint[];
    invalid integer := 0;
    repeats jsonb := '{}';
BEGIN
    PERFORM inbox.create_inbox(p_inbox);
    -- The seqs are drawn under the keys' locks, so that a key's order is the order of its seqs.
    IF b.keys IS NOT NULL THEN
        PERFORM inbox.lock_keys(p_inbox, b.tenants, b.keys);
    END IF;
    accepted_at := clock_timestamp();
    seqs := inbox.draw_seqs(total);
    IF NOT hopeful THEN
        seqs := inbox.insert_new(p_inbox, b, seqs, accepted_at);
    ELSIF NOT inbox.insert_all(p_inbox, b, seqs, accepted_at) THEN
        seqs := inbox.insert_new(p_inbox, b, seqs, accepted_at);
    END IF;
    fresh := seqs;
    IF 0 >= ANY (seqs) THEN
        fresh := ARRAY(SELECT seq FROM unnest(seqs) seq WHERE seq > 0);
        repeats := (SELECT jsonb_build_object(
                        'duplicate', count(*),
                        'conflict', nullif(count(*) FILTER (WHERE outcome IN (-1, -2)), 0),
                        'conflict_dropped', nullif(count(*) FILTER (WHERE outcome = -2), 0),
                        'erased_id', nullif(count(*) FILTER (WHERE outcome = -3), 0))
                    FROM unnest(seqs) outcome WHERE outcome <= 0);
    END IF;

    IF NOT inbox.is_plain(b) THEN
        PERFORM inbox.admit(p_inbox, b, seqs, accepted_at);
        invalid := (SELECT count(fault) FROM unnest(seqs, b.faults) u (seq, fault) WHERE seq > 0);
    ELSIF fresh <> '{}' THEN
        INSERT INTO inbox.ticket (first_seq, due_at, ready, weight, size, priority, inbox, tenant,
                                  seqs)
        SELECT fresh[1], accepted_at, accepted_at <= inbox.ready_until(p_inbox, accepted_at),
               pg_column_size(b.payloads) + coalesce(pg_column_size(b.headers), 0),
               cardinality(fresh), 0, p_inbox, coalesce(b.tenants[1], ''),
               CASE WHEN fresh[cardinality(fresh)] - fresh[1] < cardinality(fresh)
                    THEN int8multirange(int8range(fresh[1], fresh[1] + cardinality(fresh)))
                    ELSE (SELECT range_agg(inbox.one(seq)) FROM unnest(fresh) seq) END;
    END IF;
    PERFORM inbox.count(p_inbox, repeats || jsonb_build_object(
        'accepted', nullif(cardinality(fresh) - invalid, 0),
        'quarantined', nullif(invalid, 0)));
END $$;
