-- Pruning messages that finished long ago, at an operator's request or under the inbox's retention.

-- One step of pruning the messages that finished before `p_before`. They lose their payloads, or
-- with `p_delete` are deleted. A step takes at most `p_count` messages and about `p_bytes`. Returns
-- how many it took, which is 0 only when the pruning is complete.
CREATE FUNCTION inbox.prune(p_inbox text, p_before timestamptz, p_delete boolean, p_count integer,
                            p_bytes bigint = 64 << 20) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    f inbox.finished;
    oldest inbox.finished[] := '{}';
    found_size bigint := 0;
    taken bigint[];
    last_row integer;
    part int8multirange; -- what is taken from last_row; the rows before it are taken whole
    whole bigint[];
    done bigint;
BEGIN
    FOR f IN SELECT * FROM inbox.finished
             WHERE inbox = p_inbox AND stripped = ANY (ARRAY[false, p_delete])
               AND done_at < p_before
             FOR UPDATE SKIP LOCKED
    LOOP
        oldest := array_append(oldest, f);
        found_size := found_size + inbox.size(f.seqs);
        EXIT WHEN found_size >= p_count;
    END LOOP;
    SELECT array_agg(seq), max(nth), count(*) FILTER (WHERE outcome = 'done')
    INTO taken, last_row, done
    FROM (SELECT *, sum(weight) OVER (ROWS UNBOUNDED PRECEDING) AS through
          FROM (SELECT ordinality AS nth, outcome, inbox.members(seqs) AS seq
                FROM unnest(oldest) WITH ORDINALITY LIMIT p_count) s,
               LATERAL (SELECT inbox.weight(payload, headers) FROM inbox.message
                        WHERE seq = s.seq OFFSET 0) m) sums
    WHERE through - weight < p_bytes;
    IF taken IS NULL THEN
        RETURN 0;
    END IF;

    f := oldest[last_row];
    part := f.seqs * inbox.set_of(taken);
    whole := ARRAY(SELECT first_seq FROM unnest(oldest[:last_row - 1]));
    PERFORM inbox.cut_finished(f, part);
    IF p_delete THEN
        DELETE FROM inbox.finished WHERE first_seq = ANY (whole);
        DELETE FROM inbox.message WHERE seq = ANY (taken);
        DELETE FROM inbox.conflict_claim WHERE seq = ANY (taken);
        PERFORM inbox.drop_history(taken);
        PERFORM inbox.count(p_inbox, jsonb_build_object('done_removed', done)) WHERE done > 0;
    ELSE
        UPDATE inbox.finished SET stripped = true WHERE first_seq = ANY (whole);
        INSERT INTO inbox.finished (first_seq, done_at, attempt, outcome, stripped, inbox, seqs)
        VALUES (f.first_seq, f.done_at, f.attempt, f.outcome, true, p_inbox, part);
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

CREATE FUNCTION inbox.has_retention(i inbox.inbox) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT num_nonnulls((i).keep_payloads_ms, (i).keep_ids_ms) > 0
$$;

-- One step of a worker's pruning under the inbox's retention: at most `p_count` messages, and about
-- 4 MiB for each of keep-ids and keep-payloads. Returns whether the worker should take another
-- step. Only one worker prunes at a time, and the others do not wait for it. Deletion under
-- keep-ids comes first, so that no row is rewritten only to be deleted.
CREATE FUNCTION inbox.apply_retention(p_inbox text, p_count integer) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    i inbox.inbox := (SELECT own FROM inbox.inbox own WHERE name = p_inbox);
    ids_before timestamptz := now() - inbox.ms(i.keep_ids_ms);
    payloads_before timestamptz := now() - inbox.ms(i.keep_payloads_ms);
    pruned bigint;
BEGIN
    IF NOT pg_try_advisory_xact_lock(inbox.retention_lock(p_inbox)) THEN
        RETURN false;
    END IF;
    PERFORM inbox.finish_erasing(p_inbox);
    pruned := inbox.prune(p_inbox, ids_before, true, p_count, 4 << 20);
    IF pruned < p_count THEN
        pruned := pruned + inbox.prune(p_inbox, payloads_before, false, p_count - pruned::integer,
                                       4 << 20);
    END IF;
    RETURN pruned > 0 AND EXISTS (
        SELECT FROM inbox.finished WHERE inbox = p_inbox AND stripped AND done_at < ids_before
        UNION ALL
        SELECT FROM inbox.finished
        WHERE inbox = p_inbox AND NOT stripped AND done_at < greatest(ids_before, payloads_before));
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;
