-- Counters. Writers add rows to inbox.tally, and now and then fold them, which replaces many rows
-- with one that holds their sums.

-- Add to an inbox's counters, and return the ctid of the new row, which may have been folded
-- already. With `p_wakes`, the commit wakes the inbox's workers. If the row's number is already
-- taken, the table was copied without its sequence, as by logical replication, so the sequence is
-- moved forward.
CREATE FUNCTION inbox.count(p_inbox text, p_counts jsonb, p_wakes boolean = false,
                            p_may_fold boolean = true) RETURNS tid LANGUAGE plpgsql AS $$
DECLARE
    latest bigint;
    place tid;
BEGIN
    LOOP
        INSERT INTO inbox.tally (inbox, counts, wakes)
        VALUES (p_inbox, jsonb_strip_nulls(p_counts), p_wakes)
        ON CONFLICT DO NOTHING RETURNING number, ctid INTO latest, place;
        EXIT WHEN FOUND;
        PERFORM setval(pg_get_serial_sequence('inbox.tally', 'number'), max(number))
        FROM inbox.tally;
    END LOOP;
    IF p_may_fold AND latest % 32 = 0 THEN
        PERFORM inbox.fold_tally(latest);
    END IF;
    RETURN place;
END $$;

-- Fold the latest rows into one for each inbox, and less often fold all rows. This keeps counting
-- fast for readers, and while an old snapshot is held.
CREATE FUNCTION inbox.fold_tally(latest bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    total record;
BEGIN
    -- Under an application's stricter isolation, a fold could fail its transaction.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RETURN;
    END IF;
    FOR total IN
        WITH folded AS (
            DELETE FROM inbox.tally WHERE number = ANY (ARRAY(
                SELECT number FROM inbox.tally
                WHERE number > CASE WHEN latest % 1024 = 0 THEN 0 ELSE latest - 64 END
                FOR UPDATE SKIP LOCKED))
            RETURNING inbox, counts
        )
        SELECT inbox, jsonb_object_agg(key, amount) AS counts
        FROM (SELECT inbox, key, sum(value::numeric) AS amount
              FROM folded, jsonb_each(counts) GROUP BY inbox, key) sums
        GROUP BY inbox
    LOOP
        PERFORM inbox.count(total.inbox, total.counts, p_may_fold => false);
    END LOOP;
END $$;
