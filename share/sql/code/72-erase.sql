-- Removing data: a customer's at once, and everyone's with age.

-- Returns how many of the messages exist. inbox.finish_erasing must follow until it returns 0.
CREATE FUNCTION inbox.erase(p_inbox text, p_seqs bigint[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    locked inbox.key_list := inbox.lock_keys_of(p_inbox, p_seqs);
    wanted int8multirange := inbox.set_of(p_seqs);
    keyless int8multirange := inbox.set_of(ARRAY(
        SELECT seq FROM inbox.message WHERE seq = ANY (p_seqs) AND key IS NULL));
    gone inbox.entry[];
    taken bigint[];
    missed bigint[];
BEGIN
    WITH unburied AS (DELETE FROM inbox.dead WHERE seq = ANY (p_seqs) RETURNING seq, attempt)
    SELECT array_agg(inbox.new_entry(o_seq, NULL, o_attempt)), coalesce(array_agg(o_seq), '{}')
    INTO gone, taken
    FROM (SELECT o_seq, o_attempt FROM inbox.withdraw_waiting(wanted)
          UNION ALL SELECT * FROM inbox.withdraw_leased(keyless)
          UNION ALL SELECT * FROM inbox.withdraw_finished(p_inbox, wanted)
          UNION ALL SELECT * FROM unburied) everywhere;
    INSERT INTO inbox.finished (first_seq, done_at, attempt, outcome, stripped, inbox, seqs)
    SELECT min(seq), statement_timestamp(), attempt, 'erased', true, p_inbox,
           range_agg(inbox.one(seq))
    FROM unnest(gone) GROUP BY attempt;
    PERFORM inbox.advance_keys(p_inbox, taken);
    PERFORM inbox.delete_idle_keys(p_inbox, locked);
    PERFORM inbox.wipe(taken, false);

    missed := ARRAY(SELECT seq FROM inbox.message
                    WHERE seq = ANY (ARRAY(SELECT inbox.members(wanted - inbox.set_of(taken)))));
    PERFORM inbox.wipe(missed, true);
    DELETE FROM inbox.erasing WHERE seq = ANY (p_seqs) AND seq <> ALL (missed);
    INSERT INTO inbox.erasing (seq, inbox) SELECT unnest(missed), p_inbox ON CONFLICT DO NOTHING;
    RETURN cardinality(taken) + cardinality(missed);
END $$;

-- Go on with what inbox.erase could not finish. Returns how many messages are still left.
CREATE FUNCTION inbox.finish_erasing(p_inbox text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    freed bigint[] := ARRAY(
        SELECT seq FROM inbox.erasing e
        WHERE inbox = p_inbox AND NOT EXISTS (
            SELECT FROM inbox.lease, inbox.message m
            WHERE seqs @> e.seq AND m.seq = e.seq AND m.key IS NOT NULL)
        LIMIT 1000);
BEGIN
    IF freed <> '{}' THEN
        PERFORM inbox.erase(p_inbox, freed);
    END IF;
    RETURN (SELECT count(*) FROM inbox.erasing WHERE inbox = p_inbox);
END $$;

-- One step of pruning: of what finished before `p_before`, strip or else delete `p_count` messages
-- at most, or about 64 MiB. Returns how many, which is 0 only at the end.
CREATE FUNCTION inbox.prune(p_inbox text, p_before timestamptz, p_delete boolean, p_count integer)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    f inbox.finished;
    front bigint[];
    part int8multirange;
    taken bigint[] := '{}';
    done bigint := 0;
    bytes_left bigint := 64 << 20;
BEGIN
    FOR f IN SELECT * FROM inbox.finished
             WHERE inbox = p_inbox AND stripped = ANY (ARRAY[false, p_delete])
               AND done_at < p_before
             FOR UPDATE SKIP LOCKED
    LOOP
        SELECT array_agg(seq), bytes_left - max(through) INTO front, bytes_left
        FROM (SELECT seq, weight, sum(weight) OVER (ROWS UNBOUNDED PRECEDING) AS through
              FROM (SELECT inbox.members(f.seqs) AS seq LIMIT p_count - cardinality(taken)) s,
                   LATERAL (SELECT inbox.weight(payload, headers) FROM inbox.message
                            WHERE seq = s.seq OFFSET 0) m) sums
        WHERE through - weight < bytes_left;
        part := inbox.set_of(front);
        PERFORM inbox.cut_finished(f, part);
        IF NOT p_delete THEN
            INSERT INTO inbox.finished (first_seq, done_at, attempt, outcome, stripped, inbox, seqs)
            VALUES (f.first_seq, f.done_at, f.attempt, f.outcome, true, p_inbox, part);
        ELSIF f.outcome = 'done' THEN
            done := done + cardinality(front);
        END IF;
        taken := taken || front;
        EXIT WHEN cardinality(taken) = p_count OR bytes_left <= 0;
    END LOOP;
    IF p_delete THEN
        DELETE FROM inbox.message WHERE seq = ANY (taken);
        DELETE FROM inbox.conflict_claim WHERE seq = ANY (taken);
        PERFORM inbox.drop_history(taken);
        PERFORM inbox.count(p_inbox, jsonb_build_object('done_removed', done)) WHERE done > 0;
    ELSE
        PERFORM inbox.strip(taken);
    END IF;
    RETURN cardinality(taken);
END $$;

-- How many messages inbox.prune would take, of those that finished from `p_from` on.
CREATE FUNCTION inbox.prunable(p_inbox text, p_from timestamptz, p_before timestamptz,
                               p_delete boolean) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(inbox.size(seqs)), 0) FROM inbox.finished
            WHERE inbox = p_inbox AND stripped = ANY (ARRAY[false, p_delete])
              AND done_at >= coalesce(p_from, '-infinity') AND done_at < p_before);
END $$;
