-- Settling: moving messages out of a lease according to their outcomes. The worker has already made
-- every decision.

-- Record outcomes, or raise IB001 if the worker's leases are gone. The outcome of a message that is
-- no longer in a lease of `p_serials` is skipped, so the call is safe to repeat. But if that
-- message is in `p_required`, the call raises IB002, because this transaction also holds the
-- message's other effects. `p_keyed` lists the messages that have keys, and `p_answered` the
-- messages whose results are in `p_results`. Returns how many outcomes were skipped.
CREATE FUNCTION inbox.settle(p_worker uuid, p_run uuid, p_serials bigint[], p_done int8multirange,
                             p_setbacks inbox.setback[], p_keyed bigint[],
                             p_required int8multirange, p_answered bigint[], p_results text[],
                             p_counts jsonb) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    w inbox.worker := inbox.fence(p_worker);
    l inbox.lease;
    named int8multirange := p_done;
    leaving int8multirange;
    settled int8multirange := '{}';
    mine inbox.setback[];
    recorded inbox.setback[];
    counts jsonb := coalesce(p_counts, '{}');
    ran int8multirange; -- the messages that have run and asked for no hold
    skipped bigint;
BEGIN
    IF p_setbacks <> '{}' THEN
        named := named + (SELECT range_agg(inbox.one(seq)) FROM unnest(p_setbacks));
        IF p_keyed IS NOT NULL THEN
            leaving := inbox.set_of(ARRAY(SELECT seq FROM unnest(p_setbacks) WHERE step <> 'again'));
            named := named - inbox.end_runs(p_worker, w.inbox, p_serials, 1, leaving, p_keyed);
            p_keyed := ARRAY(SELECT seq FROM unnest(p_keyed) seq WHERE p_done @> seq);
        END IF;
    END IF;
    FOREACH l IN ARRAY ARRAY(
        SELECT held
        FROM (SELECT DISTINCT unnest(p_serials) AS wanted ORDER BY 1) serials,
             LATERAL (SELECT held FROM inbox.lease held
                      WHERE worker = p_worker AND serial = wanted AND seqs && named
                      ORDER BY part FOR UPDATE) parts)
    LOOP
        settled := settled + l.seqs * named;
        IF l.seqs <@ named THEN
            DELETE FROM inbox.lease WHERE (worker, serial, part) = (p_worker, l.serial, l.part);
        ELSE
            UPDATE inbox.lease SET seqs = seqs - named
            WHERE (worker, serial, part) = (p_worker, l.serial, l.part);
        END IF;
        IF l.seqs && p_done THEN
            INSERT INTO inbox.finished (first_seq, done_at, attempt, inbox, seqs)
            SELECT lower(piece), clock_timestamp(), l.attempt, w.inbox, piece
            FROM inbox.pieces(l.seqs * p_done) piece;
        END IF;
        IF NOT l.seqs * named <@ p_done THEN
            mine := ARRAY(SELECT s FROM unnest(p_setbacks) s WHERE l.seqs @> s.seq);
            PERFORM inbox.set_back(l, p_run, mine);
            recorded := recorded || mine;
        END IF;
    END LOOP;
    IF NOT p_required <@ settled THEN
        RAISE 'the message is no longer leased' USING ERRCODE = 'IB002';
    ELSIF p_required <> '{}' THEN
        IF EXISTS (SELECT FROM inbox.erasing WHERE p_required @> seq) THEN
            RAISE 'the message was erased' USING ERRCODE = 'IB002';
        END IF;
    END IF;

    ran := settled * p_done;
    IF p_answered <> '{}' THEN
        INSERT INTO inbox.result (seq, value)
        SELECT * FROM unnest(p_answered, p_results) given (seq, value)
        WHERE ran @> seq
          -- An erased message has no payload, and gets no result.
          AND (SELECT payload IS NOT NULL FROM inbox.message m WHERE m.seq = given.seq);
    END IF;
    counts := counts || jsonb_build_object('succeeded', nullif(inbox.size(ran), 0));
    IF recorded IS NOT NULL THEN
        SELECT counts || jsonb_build_object(
                   'failed', nullif(count(error) FILTER (WHERE step <> 'snooze'), 0),
                   'dead_lettered', nullif(count(*) FILTER (WHERE step = 'dead'), 0),
                   'expired', nullif(count(*) FILTER (WHERE step = 'expire'), 0),
                   'held', nullif(count(hold), 0)),
               p_keyed || array_agg(seq) FILTER (WHERE frees_key),
               ran + inbox.set_of(array_agg(seq) FILTER (
                   WHERE step IN ('retry', 'snooze', 'dead') AND hold IS NULL))
        INTO counts, p_keyed, ran FROM unnest(recorded);
    END IF;
    IF p_keyed IS NOT NULL THEN
        PERFORM inbox.advance_keys(w.inbox, ARRAY(
            SELECT seq FROM unnest(p_keyed) seq WHERE settled @> seq));
    END IF;
    skipped := inbox.size(named - settled);
    IF skipped > 0 THEN
        DELETE FROM inbox.recalled_lease
        WHERE worker = p_worker AND named @> seq
          AND seq NOT IN (SELECT seq FROM unnest(p_setbacks) WHERE step = 'again');
    END IF;
    IF counts ->> 'held' IS NOT NULL THEN
        PERFORM inbox.begin_hold(w.inbox, hold, seqs, first_ms, most_ms)
        FROM (SELECT hold, range_agg(inbox.one(seq)) AS seqs, max(hold_ms) AS first_ms,
                     max(most_hold_ms) AS most_ms
              FROM unnest(recorded) WHERE hold IS NOT NULL GROUP BY hold ORDER BY hold) asked;
    END IF;
    PERFORM inbox.lift_holds(w.inbox, ran),
            inbox.count(w.inbox, counts || jsonb_build_object('persist_skipped', nullif(skipped, 0)));
    RETURN skipped;
END $$;
