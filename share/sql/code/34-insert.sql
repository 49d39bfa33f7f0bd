-- Inserting a batch into inbox.message, once for each id. inbox.accept inserts its single row
-- itself (see 42-accept.sql), but shares the check of the sequence and inbox.count_repeats.

CREATE FUNCTION inbox.is_past_sequence(seq bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT seq > coalesce(pg_sequence_last_value('inbox.seq'), 0)
$$;

-- Logical replication copies the messages but not their sequence. If the sequence is behind the
-- stored messages, move it past them, with a margin for seqs that other sessions draw meanwhile.
CREATE FUNCTION inbox.mend_sequence() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    highest bigint := (SELECT max(seq) FROM inbox.message);
BEGIN
    IF inbox.is_past_sequence(highest) THEN
        BEGIN
            PERFORM pg_advisory_xact_lock(1229865560, 1);
            IF inbox.is_past_sequence(highest) THEN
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

-- Draw `total` new seqs, in rising order. In a serializable transaction, reading the highest stored
-- seq would conflict with every other writer's insert. Such callers therefore skip the check of the
-- sequence, and rely on the check that each worker makes when it joins.
CREATE FUNCTION inbox.next_seqs(total integer) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'serializable' THEN
        PERFORM inbox.mend_sequence();
    END IF;
    IF total = 1 THEN
        RETURN ARRAY[nextval('inbox.seq')];
    END IF;
    RETURN ARRAY(SELECT nextval('inbox.seq') FROM generate_series(1, total));
END $$;

-- Insert the whole batch, or nothing if any id is already stored, and return whether it was
-- inserted. Without ON CONFLICT each row costs a third less. The ids are not sorted, so to avoid a
-- deadlock it gives up rather than wait for another batch.
CREATE FUNCTION inbox.insert_all(p_inbox text, b inbox.batch, seqs bigint[], present timestamptz)
RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '20ms' AS $$
BEGIN
    INSERT INTO inbox.message SELECT * FROM inbox.rows(p_inbox, b, seqs, present);
    RETURN true;
EXCEPTION WHEN unique_violation OR lock_not_available THEN
    RETURN false;
END $$;

-- Insert the messages whose ids are new. Returns `seqs`, in which the seq of every other message is
-- replaced with an inbox.repeat_of().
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

    -- Most repeats match the stored message byte for byte. The others get a NULL outcome here, and
    -- are compared in full below.
    outcomes := ARRAY(
        SELECT (SELECT CASE WHEN m.seq = given.seq THEN m.seq
                            WHEN m.payload = given.payload AND m.type IS NOT DISTINCT FROM given.type
                             AND (m.headers IS NOT DISTINCT FROM given.headers
                                  OR concat(m.headers, given.headers) NOT ILIKE '%tenant%')
                            THEN inbox.repeat_of(m.seq, 0) END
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
        -- An invalid dead letter's id is derived from its input, so a repeat is always a duplicate.
        outcomes[nth] := CASE
            WHEN b.faults[nth] IS NOT NULL THEN inbox.repeat_of(inbox.seq_with_id_of(r), 0)
            ELSE inbox.classify_repeat(
                r, may_keep IS NOT FALSE AND b.on_conflicts[nth] IS DISTINCT FROM 'drop') END;
    END LOOP;
    RETURN outcomes;
END $$;

-- The amounts to add to the counters for the repeats in a result of inbox.insert_new.
CREATE FUNCTION inbox.count_repeats(seqs bigint[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT jsonb_build_object(
                'duplicate', count(*),
                'conflict', nullif(count(*) FILTER (WHERE kind IN (1, 2)), 0),
                'conflict_dropped', nullif(count(*) FILTER (WHERE kind = 2), 0),
                'erased_id', nullif(count(*) FILTER (WHERE kind = 3), 0))
            FROM (SELECT inbox.repeat_kind(outcome) AS kind FROM unnest(seqs) outcome
                  WHERE outcome <= 0) repeats);
END $$;

-- Insert as inbox.insert_new does, but raise lock_not_available rather than wait long for another
-- transaction that is writing one of the ids.
CREATE FUNCTION inbox.insert_promptly(p_inbox text, b inbox.batch, seqs bigint[],
                                      present timestamptz, expect_new boolean)
RETURNS bigint[] LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
BEGIN
    IF expect_new THEN
        IF inbox.insert_all(p_inbox, b, seqs, present) THEN
            RETURN seqs;
        END IF;
    END IF;
    RETURN inbox.insert_new(p_inbox, b, seqs, present);
END $$;

-- Wait for the transactions that are writing ids of this batch. Each row is inserted and at once
-- rolled back, so no id is held during the wait for another.
CREATE FUNCTION inbox.await_ids(p_inbox text, b inbox.batch) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    seqs bigint[] := array_fill((inbox.next_seqs(1))[1], ARRAY[cardinality(b.ids)]);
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

-- Lock a batch's keys and insert it. The seqs are drawn under those locks, so that the messages
-- that the tools store in a key are in the order of their seqs. If an open transaction is writing
-- one of the ids, the batch releases its keys and its other ids while it waits. Otherwise everyone
-- who needs those would have to wait too.
CREATE FUNCTION inbox.insert_batch(p_inbox text, b inbox.batch, expect_new boolean,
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
            seqs := inbox.insert_promptly(p_inbox, b, inbox.next_seqs(cardinality(b.ids)),
                                          accepted_at, expect_new);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            expect_new := false;
        END;
        -- Back off, since the lock may be one that inbox.await_ids does not wait for, such as the
        -- id of the dead letter for the same conflict.
        PERFORM pg_sleep(pause);
        pause := least(pause * 2 + 0.05, 2);
        PERFORM inbox.await_ids(p_inbox, b);
    END LOOP;
END $$;
