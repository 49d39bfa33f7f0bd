-- Runs. A worker may lease a key's head (see 30-keys.sql) together with the messages that follow
-- it, in the order of their seqs. Together they are a run, and those after the first are its
-- followers. The run's last message becomes the head, so the key advances only when that message is
-- done. The worker records a run's outcomes in order, and the first message that is not done ends
-- the run.

-- Lock the keys of a new lease that have blocked messages, and add up the lease's bytes. A key that
-- is already locked is skipped, since the transaction that has it may be waiting for one of this
-- lease's tickets.
CREATE FUNCTION inbox.lock_lines(r inbox.request, OUT keys tid[], OUT weight bigint)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT array_agg(k.ctid) FILTER (WHERE k.ctid IS NOT NULL), sum(m.weight) INTO keys, weight
    FROM inbox.lease l, inbox.members(l.seqs) s,
         LATERAL (SELECT key, tenant, inbox.weight(payload, headers) FROM inbox.message
                  WHERE seq = s OFFSET 0) m
         LEFT JOIN LATERAL (
             SELECT ctid FROM inbox.key k
             WHERE (k.inbox, k.key, k.tenant) = (r.inbox, m.key, m.tenant) AND k.head = s
               AND l.attempt = 1
               AND (SELECT true FROM inbox.blocked b
                    WHERE (b.inbox, b.key, b.tenant) = (k.inbox, k.key, k.tenant)
                      AND b.place > k.place LIMIT 1)
             FOR UPDATE SKIP LOCKED) k ON true
    WHERE (l.worker, l.serial) = (r.worker, r.serial);
END $$;

-- Fill a lease up to `p_count` messages and `p_bytes` with followers, shared evenly among its keys.
-- A run has at most `p_length` messages. A message that has had an attempt joins no run, so a
-- message that causes trouble is soon leased by itself.
CREATE FUNCTION inbox.lease_followers(r inbox.request, p_length integer, p_count integer,
                                      p_bytes bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    room bigint := p_count - (SELECT sum(inbox.size(seqs)) FROM inbox.lease
                              WHERE (worker, serial) = (r.worker, r.serial));
    until timestamptz := least(r.cutoff, clock_timestamp());
    lines record;
    share bigint;
BEGIN
    IF (room > 0) IS NOT TRUE THEN
        RETURN;
    END IF;
    lines := inbox.lock_lines(r);
    IF lines.keys IS NULL THEN
        RETURN;
    END IF;
    share := least(p_length - 1, (room - 1) / cardinality(lines.keys) + 1);
    WITH offered AS (
        SELECT k.ctid AS key_row, b.*,
               sum((SELECT inbox.weight(payload, headers) FROM inbox.message WHERE seq = b.seq))
                   OVER (ORDER BY nth ROWS UNBOUNDED PRECEDING) AS through
        FROM inbox.key k, LATERAL (
            SELECT ctid AS line_row, seq, place, due_at, row_number() OVER line AS nth,
                   bool_and(due_at <= until AND attempt = 0 AND seq > before) OVER line AS may_follow
            FROM (SELECT ctid, seq, place, due_at, attempt,
                         lag(seq, 1, k.head) OVER (ORDER BY place) AS before
                  FROM inbox.blocked b
                  WHERE (b.inbox, b.key, b.tenant) = (k.inbox, k.key, k.tenant) AND b.place > k.place
                  ORDER BY place LIMIT share) front
            WINDOW line AS (ORDER BY place ROWS UNBOUNDED PRECEDING)) b
        WHERE k.ctid = ANY (lines.keys) AND may_follow
    ), taken AS MATERIALIZED (
        SELECT * FROM offered WHERE through <= p_bytes - lines.weight ORDER BY nth LIMIT room
    ), unblocked AS (
        DELETE FROM inbox.blocked WHERE ctid = ANY (ARRAY(SELECT line_row FROM taken))
    ), moved AS (
        UPDATE inbox.key k SET head = last.seq, place = last.place
        FROM (SELECT key_row, max(seq) AS seq, max(place) AS place FROM taken GROUP BY key_row) last
        WHERE k.ctid = last.key_row
    )
    INSERT INTO inbox.lease (worker, serial, due_at, cohort, attempt, charges, suspicion, crashes,
                             inbox, seqs, due_since)
    SELECT r.worker, r.serial, min(due_at), 0, 1, 0, 0, 0, r.inbox, range_agg(inbox.one(seq)),
           min(due_at)
    FROM taken HAVING count(*) > 0;
END $$;

-- End runs at the messages `p_ends`. Each message that the worker holds within `p_spans`, and that
-- follows one of `p_ends` in its key, goes back to the front of the key's blocked messages, with
-- `p_unspent` taken off its attempts. The first of `p_ends` in each key becomes the head again. A
-- follower that was cancelled or erased ends that way instead. Returns the followers. The leases
-- and keys must be locked.
CREATE FUNCTION inbox.return_followers(p_worker uuid, p_inbox text, p_ends int8multirange,
                                       p_spans int8multirange, p_unspent integer)
RETURNS int8multirange LANGUAGE plpgsql AS $$
DECLARE
    returned int8multirange;
    called_off inbox.entry[];
    v_cancelled int8multirange;
BEGIN
    WITH held AS (
        SELECT s AS seq, l.due_at, l.attempt - p_unspent AS attempt, m.*,
               (l.cancelled @> s) IS TRUE AS is_cancelled,
               min(s) FILTER (WHERE p_ends @> s) OVER line AS end_seq,
               row_number() OVER (line ORDER BY s DESC) AS from_last
        FROM inbox.lease l, inbox.members(l.seqs * p_spans) s,
             LATERAL (SELECT tenant, key, type, headers FROM inbox.message
                      WHERE seq = s AND key IS NOT NULL OFFSET 0) m
        WHERE l.worker = p_worker
        WINDOW line AS (PARTITION BY key, tenant)
    ), follower AS MATERIALIZED (
        SELECT held.*, k.ctid AS key_row, k.place - from_last + 1 AS place,
               is_cancelled OR (SELECT true FROM inbox.erasing WHERE seq = held.seq) IS TRUE AS ends
        FROM held, LATERAL (SELECT ctid, place FROM inbox.key k
                            WHERE (k.inbox, k.key, k.tenant) = (p_inbox, held.key, held.tenant)
                            OFFSET 0) k
        WHERE seq > end_seq
    ), lined_up AS (
        -- Set the kind now. The messages behind these may have theirs already, and inbox.note_kinds
        -- looks only after the last message that has one.
        INSERT INTO inbox.blocked (seq, place, due_at, attempt, inbox, tenant, key, kind)
        SELECT seq, place, due_at, attempt, p_inbox, tenant, key,
               inbox.kind(p_inbox, tenant, key, type, headers)
        FROM follower WHERE NOT ends
    ), moved AS (
        UPDATE inbox.key k SET head = first.end_seq, place = first.place - 1
        FROM (SELECT key_row, end_seq, min(place) AS place FROM follower GROUP BY 1, 2) first
        WHERE k.ctid = first.key_row
    )
    SELECT coalesce(range_agg(inbox.one(seq)), '{}'),
           array_agg(inbox.new_entry(seq, due_at, attempt)) FILTER (WHERE ends),
           range_agg(inbox.one(seq)) FILTER (WHERE is_cancelled)
    INTO returned, called_off, v_cancelled FROM follower;

    DELETE FROM inbox.lease WHERE worker = p_worker AND seqs <@ returned;
    UPDATE inbox.lease SET seqs = seqs - returned WHERE worker = p_worker AND seqs && returned;
    IF called_off IS NOT NULL THEN
        PERFORM inbox.requeue(p_inbox, called_off, v_cancelled);
    END IF;
    RETURN returned;
END $$;

-- End the runs of the messages `p_leaving`, which are about to leave the worker's leases without
-- being done. Only the leases of `p_serials` count, or all if that is NULL. Returns the followers
-- that were put back. If there are any, this first locks all the keys that the transaction will
-- need: the keys of the leaving messages, and those of `p_others`.
CREATE FUNCTION inbox.end_runs(p_worker uuid, p_inbox text, p_serials bigint[], p_unspent integer,
                               p_leaving int8multirange = '{(,)}', p_others bigint[] = NULL)
RETURNS int8multirange LANGUAGE plpgsql AS $$
DECLARE
    ends int8multirange;
    spans int8multirange;
BEGIN
    SELECT range_agg(inbox.one(s)), range_agg(int8range(s, k.head, '[]')) FILTER (WHERE k.head > s)
    INTO ends, spans
    FROM inbox.lease l, inbox.members(l.seqs * p_leaving) s,
         LATERAL (SELECT key, tenant FROM inbox.message WHERE seq = s OFFSET 0) m,
         LATERAL (SELECT head FROM inbox.key k
                  WHERE (k.inbox, k.key, k.tenant) = (p_inbox, m.key, m.tenant) OFFSET 0) k
    WHERE l.worker = p_worker AND (p_serials IS NULL OR l.serial = ANY (p_serials));
    IF spans IS NULL THEN
        RETURN '{}';
    END IF;
    PERFORM FROM inbox.lease WHERE worker = p_worker ORDER BY serial, part FOR UPDATE;
    PERFORM FROM (SELECT DISTINCT key, tenant FROM inbox.message
                  WHERE seq = ANY (p_others || ARRAY(SELECT inbox.members(ends)))
                  ORDER BY key, tenant OFFSET 0) m,
                 LATERAL (SELECT FROM inbox.key k
                          WHERE (k.inbox, k.key, k.tenant) = (p_inbox, m.key, m.tenant) FOR UPDATE) k;
    RETURN inbox.return_followers(p_worker, p_inbox, ends, spans, p_unspent);
END $$;
