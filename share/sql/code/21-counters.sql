-- Counters. Writers add rows to inbox.tally, and now and then fold them.

-- Add a row, and return its number. With `p_wakes`, the commit wakes the inbox's workers. A number
-- that is taken means that the rows were copied without their sequence, as by logical replication.
CREATE FUNCTION inbox.add_tally(p_inbox text, p_counts jsonb, p_wakes boolean) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    added bigint;
BEGIN
    LOOP
        INSERT INTO inbox.tally (inbox, counts, wakes) VALUES (p_inbox, p_counts, p_wakes)
        ON CONFLICT DO NOTHING RETURNING number INTO added;
        EXIT WHEN FOUND;
        PERFORM setval(pg_get_serial_sequence('inbox.tally', 'number'), max(number))
        FROM inbox.tally;
    END LOOP;
    RETURN added;
END $$;

-- Whether to call inbox.fold_tally after adding the row of this number.
CREATE FUNCTION inbox.is_fold_due(latest bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT latest % 32 = 0 $$;

-- Fold the latest rows into one, and more seldom all of them, so that neither a reader nor a held
-- snapshot makes counting slow.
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
        PERFORM inbox.add_tally(total.inbox, total.counts, false);
    END LOOP;
END $$;

-- Add to an inbox's counters.
CREATE FUNCTION inbox.count(p_inbox text, p_counts jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    latest bigint := inbox.add_tally(p_inbox, jsonb_strip_nulls(p_counts), false);
BEGIN
    IF inbox.is_fold_due(latest) THEN
        PERFORM inbox.fold_tally(latest);
    END IF;
END $$;
