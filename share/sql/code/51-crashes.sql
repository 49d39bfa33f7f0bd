-- Workers that died, and the search for a message that kills them.
--
-- Most deaths are no message's fault, so after one death the worker's messages all run as before.
-- After two in a row they are suspects, and are split into groups called cohorts. A cohort runs
-- beside ordinary messages, but a worker holds only one cohort at a time, so each further death
-- narrows the search. A suspect that is alone in its cohort after three deaths runs solo, on a
-- worker that holds nothing else. A death is a counted failure only if the worker held just one
-- message.

CREATE FUNCTION inbox.in_crash_cohort(crashes integer, cohort bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT crashes >= 2 AND cohort <> 0 $$;

CREATE FUNCTION inbox.runs_solo(crashes integer, cohort bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT crashes >= 2 AND cohort = 0 $$;

-- Whether a ticket may go to a worker that holds the crash cohort `own`, which is NULL for none.
CREATE FUNCTION inbox.may_take(crashes integer, cohort bigint, idle boolean, own bigint)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT crashes < 2 OR CASE cohort WHEN 0 THEN idle ELSE cohort = coalesce(own, cohort) END
$$;

-- The crash cohort that a worker holds, or NULL.
CREATE FUNCTION inbox.crash_cohort_of(p_worker uuid) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT cohort FROM inbox.lease
            WHERE worker = p_worker AND inbox.in_crash_cohort(crashes, cohort) LIMIT 1);
END $$;

-- The entries (see 24-tickets.sql) with which a dead worker's messages wait again. New suspects and
-- earlier suspects are split into cohorts separately: each group in two, or in eight if it has more
-- than 64 messages.
CREATE FUNCTION inbox.split_suspects(held inbox.lease[]) RETURNS inbox.entry[]
LANGUAGE sql IMMUTABLE AS $$
    WITH ranked AS (
        SELECT seq, due_at, due_since, attempt, charges, crashes + 1 AS crashes,
               least(crashes, 2) AS stage, count(*) OVER stage AS total,
               row_number() OVER (stage ORDER BY seq) - 1 AS nth
        FROM unnest(held), inbox.members(seqs) seq
        WINDOW stage AS (PARTITION BY least(crashes, 2))
    )
    SELECT ARRAY(
        SELECT ROW(seq, due_at, attempt, charges, 0, crashes,
                   CASE WHEN crashes = 1 OR crashes >= 3 AND count(*) OVER part = 1 THEN 0
                        ELSE min(seq) OVER part END,
                   NULL, due_since)::inbox.entry
        FROM ranked
        WINDOW part AS (PARTITION BY stage, nth * CASE WHEN total > 64 THEN 8 ELSE 2 END / total))
$$;

-- A worker died holding this one message, so the failure counts against it.
CREATE FUNCTION inbox.blame_crash(w inbox.worker, l inbox.lease) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_seq bigint := lower(l.seqs);
    spent boolean := l.charges + 1 >= w.max_attempts;
BEGIN
    PERFORM inbox.note_failure(v_seq, l.attempt, format(
        'the lease expired: worker %s on %s died or stopped answering', w.pid, w.host));
    IF spent THEN
        INSERT INTO inbox.dead (seq, dead_at, attempt, inbox, reason)
        VALUES (v_seq, clock_timestamp(), l.attempt, w.inbox, 'crashed');
        PERFORM inbox.advance_keys(w.inbox, ARRAY[v_seq]) WHERE NOT w.hold_key;
    ELSE
        PERFORM inbox.issue(w.inbox, ARRAY[ROW(v_seq, l.due_at, l.attempt, l.charges + 1, 0,
                                               l.crashes + 1, 0, NULL, l.due_since)::inbox.entry]);
    END IF;
    PERFORM inbox.count(w.inbox, jsonb_build_object('failed', 1, 'dead_lettered', spent::integer));
END $$;

-- Delete the workers whose leases have expired, and take back their messages.
CREATE FUNCTION inbox.reap(p_inbox text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    w inbox.worker;
    held inbox.lease[];
    total bigint;
    cancelled int8multirange;
BEGIN
    FOR w IN SELECT * FROM inbox.worker WHERE inbox = p_inbox AND expires_at <= clock_timestamp()
             FOR UPDATE SKIP LOCKED
    LOOP
        DELETE FROM inbox.worker WHERE id = w.id;
        total := inbox.size(inbox.end_runs(w.id, p_inbox, NULL, 0));
        WITH ended AS (DELETE FROM inbox.lease l WHERE worker = w.id RETURNING l, seqs)
        SELECT array_agg(l), total + sum(inbox.size(seqs)) INTO held, total FROM ended;
        DELETE FROM inbox.recalled_lease WHERE worker = w.id;
        PERFORM inbox.forget_worker(w.id, p_inbox);
        CONTINUE WHEN held IS NULL;
        PERFORM inbox.count(p_inbox, '{"lease_lost": 1}');
        SELECT range_agg(r) INTO cancelled FROM unnest(held) l, unnest(l.seqs * l.cancelled) r;
        -- If the database server has restarted since the last heartbeat, that explains the silence.
        -- The message is then blamed only if its previous worker died too.
        IF total = 1 AND cancelled IS NULL
           AND (w.seen_at > pg_postmaster_start_time() OR held[1].crashes > 0)
        THEN
            PERFORM inbox.blame_crash(w, held[1]);
            CONTINUE;
        END IF;
        PERFORM inbox.requeue(p_inbox, inbox.split_suspects(held), cancelled);
    END LOOP;
END $$;
