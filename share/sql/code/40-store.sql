-- Storing messages. inbox-ingest and sends end here, and inbox.accept shares the insert.

-- Logical replication copies the messages but not their sequence. Move it past them, with room for
-- what other sessions draw meanwhile.
CREATE FUNCTION inbox.mend_sequence() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    highest bigint := (SELECT max(seq) FROM inbox.message);
BEGIN
    IF highest > coalesce(pg_sequence_last_value('inbox.seq'), 0) THEN
        BEGIN
            PERFORM pg_advisory_xact_lock(1229865560, 1);
            IF highest > coalesce(pg_sequence_last_value('inbox.seq'), 0) THEN
                PERFORM setval('inbox.seq', highest + 100000);
                RAISE WARNING USING ERRCODE = 'IB003', MESSAGE =
                    'the sequence inbox.seq was behind the stored messages, as it is after logical '
                    'replication, and has been moved past them';
            END IF;
            RAISE SQLSTATE 'IB000'; -- this releases the lock, and does not undo setval
        EXCEPTION WHEN SQLSTATE 'IB000' THEN
            NULL;
        END;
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

-- The counts for the known ids among what inbox.insert_new returned.
CREATE FUNCTION inbox.count_repeats(seqs bigint[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT jsonb_build_object(
                'duplicate', count(*),
                'conflict', nullif(count(*) FILTER (WHERE outcome IN (-1, -2)), 0),
                'conflict_dropped', nullif(count(*) FILTER (WHERE outcome = -2), 0),
                'erased_id', nullif(count(*) FILTER (WHERE outcome = -3), 0))
            FROM unnest(seqs) outcome WHERE outcome <= 0);
END $$;

-- Insert as inbox.insert_new does, but raise lock_not_available if an id stays in another's hands.
CREATE FUNCTION inbox.insert_promptly(p_inbox text, b inbox.batch, seqs bigint[],
                                      present timestamptz, hopeful boolean)
RETURNS bigint[] LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
BEGIN
    IF hopeful THEN
        IF inbox.insert_all(p_inbox, b, seqs, present) THEN
            RETURN seqs;
        END IF;
    END IF;
    RETURN inbox.insert_new(p_inbox, b, seqs, present);
END $$;

-- Wait for the transactions that are writing ids of this batch. Each row is inserted and taken back,
-- so nothing is held meanwhile.
CREATE FUNCTION inbox.await_ids(p_inbox text, b inbox.batch) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    seqs bigint[] := array_fill((inbox.draw_seqs(1))[1], ARRAY[cardinality(b.ids)]);
    r inbox.message;
BEGIN
    FOR r IN SELECT * FROM inbox.rows(p_inbox, b, seqs, now()) LOOP
        BEGIN
            INSERT INTO inbox.message SELECT (r).* ON CONFLICT (id, tenant, inbox) DO NOTHING;
            RAISE SQLSTATE 'IB000';
        EXCEPTION WHEN SQLSTATE 'IB000' THEN
            NULL;
        END;
    END LOOP;
END $$;

-- Lock a batch's keys and insert it. The seqs are drawn under those locks, so that among the tools a
-- key's order is the order of its seqs. If an open transaction has one of the ids, the batch lets go
-- of its keys and its other ids while it waits, or their users would be waiting too.
CREATE FUNCTION inbox.insert_batch(p_inbox text, b inbox.batch, hopeful boolean,
                                   OUT accepted_at timestamptz, OUT seqs bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    pause float8 := 0;
BEGIN
    LOOP
        BEGIN
            IF b.keys IS NOT NULL THEN
                PERFORM inbox.lock_keys(p_inbox, b.tenants, b.keys);
            END IF;
            accepted_at := clock_timestamp();
            seqs := inbox.insert_promptly(p_inbox, b, inbox.draw_seqs(cardinality(b.ids)),
                                          accepted_at, hopeful);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            hopeful := false;
        END;
        -- The wait may be for something else, such as the dead letter of the same conflict.
        PERFORM pg_sleep(pause);
        pause := least(pause * 2 + 0.05, 2);
        PERFORM inbox.await_ids(p_inbox, b);
    END LOOP;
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
    inserted record := inbox.insert_batch(p_inbox, b, hopeful);
    fresh bigint[];
    invalid integer := 0;
    repeats jsonb := '{}';
BEGIN
    accepted_at := inserted.accepted_at;
    seqs := inserted.seqs;
    PERFORM inbox.create_inbox(p_inbox); -- only now, so that the row is not held during a wait
    fresh := seqs;
    IF 0 >= ANY (seqs) THEN
        fresh := ARRAY(SELECT seq FROM unnest(seqs) seq WHERE seq > 0);
        repeats := inbox.count_repeats(seqs);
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
