-- Superseding: a new message removes the earlier messages of its key and type that are still
-- waiting. This happens once, when the message joins its key's line. For an arrival (see
-- 33-arrivals.sql), that is when it is enqueued.

-- A message supersedes only messages of its own kind, which is this digest. The kind includes an
-- untrusted `tenant-id` header, since tenants that only the header tells apart may use the same
-- keys.
CREATE FUNCTION inbox.kind(inbox text, tenant text, key text, type text, headers text) RETURNS uuid
LANGUAGE sql STABLE AS $$
    SELECT inbox.short_hash(convert_to(
        ARRAY[inbox, tenant, key, type, inbox.tenant_header(headers)]::text, 'UTF8'))
$$;

-- A message that is superseded, and the one that takes its place.
CREATE TYPE inbox.replacement AS (seq bigint, successor bigint);

-- Fill in the kind of every blocked message in the keys of these messages. The keys must be locked.
-- Messages with no kind yet are always last in line, so each is examined only once, and a key in
-- which nothing supersedes costs nothing.
CREATE FUNCTION inbox.note_kinds(p_inbox text, p_seqs bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE inbox.blocked b
    SET kind = (SELECT inbox.kind(inbox, tenant, key, type, headers) FROM inbox.message
                WHERE seq = b.seq)
    WHERE seq = ANY (ARRAY(
        SELECT unknown.seq
        FROM (SELECT DISTINCT key, tenant FROM inbox.message WHERE seq = ANY (p_seqs)) line,
             LATERAL (SELECT place FROM inbox.key k
                      WHERE (k.inbox, k.key, k.tenant) = (p_inbox, line.key, line.tenant)
                      OFFSET 0) k,
             -- The condition on the kind is spelt so that the index of kinds cannot serve it.
             LATERAL (SELECT coalesce((
                          SELECT place FROM inbox.blocked b
                          WHERE (b.inbox, b.key, b.tenant) = (p_inbox, line.key, line.tenant)
                            AND b.place > k.place AND num_nonnulls(kind) = 1
                          ORDER BY place DESC LIMIT 1), k.place) AS place OFFSET 0) known,
             LATERAL (SELECT seq FROM inbox.blocked b
                      WHERE (b.inbox, b.key, b.tenant) = (p_inbox, line.key, line.tenant)
                        AND b.place > known.place OFFSET 0) unknown));
END $$;

-- For each kind among these new messages, pair the last one that supersedes with each earlier
-- message of that kind that is also new, or is blocked, or is its key's head. A head may turn out
-- to be running or dead, in which case inbox.withdraw_replaced leaves it.
CREATE FUNCTION inbox.find_replaced(p_inbox text, p_seqs bigint[]) RETURNS inbox.replacement[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(earlier.seq, successor)::inbox.replacement
        FROM (SELECT key, tenant, inbox.kind(inbox, tenant, key, type, headers) AS kind,
                     array_agg(seq) AS seqs, max(seq) FILTER (WHERE supersede) AS successor
              FROM inbox.message WHERE seq = ANY (p_seqs) AND key IS NOT NULL
              GROUP BY 1, 2, 3 HAVING bool_or(supersede)) new,
             LATERAL (SELECT head FROM inbox.key k
                      WHERE (k.inbox, k.key, k.tenant) = (p_inbox, new.key, new.tenant) OFFSET 0) k,
             LATERAL (SELECT unnest(new.seqs) AS seq
                      UNION ALL
                      SELECT seq FROM inbox.message
                      WHERE seq = k.head AND inbox.kind(inbox, tenant, key, type, headers) = new.kind
                      UNION ALL
                      SELECT seq FROM inbox.blocked WHERE kind = new.kind
                      OFFSET 0) earlier
        WHERE earlier.seq < successor);
END $$;

-- Take the replaced messages out of wherever they wait, or out of the new entries, and return them
-- in `ended`. `kept` is the remaining new entries, in which each successor is due no later than any
-- message that it replaced.
CREATE FUNCTION inbox.withdraw_replaced(p_entries inbox.entry[], p_replaced inbox.replacement[],
                                        OUT kept inbox.entry[], OUT ended inbox.entry[])
LANGUAGE plpgsql AS $$
DECLARE
    replaced int8multirange := inbox.set_of(ARRAY(SELECT seq FROM unnest(p_replaced)));
    older int8multirange := replaced - inbox.set_of(ARRAY(SELECT seq FROM unnest(p_entries)));
BEGIN
    ended := ARRAY(SELECT inbox.new_entry(o_seq, o_due_at, o_attempt)
                   FROM inbox.withdraw_waiting(older)
                   UNION ALL
                   SELECT e FROM unnest(p_entries) e WHERE replaced @> e.seq);
    -- GROUP BY stands in for joins here, since a nested loop over two arrays would be quadratic.
    kept := ARRAY(
        SELECT inbox.new_entry(seq, min(due_at), 0) FROM (
            SELECT seq, due_at FROM unnest(p_entries) WHERE NOT replaced @> seq
            UNION ALL
            SELECT max(successor), min(due_at)
            FROM (SELECT seq, successor, NULL AS due_at FROM unnest(p_replaced)
                  UNION ALL SELECT seq, NULL, due_at FROM unnest(ended)) pairs
            GROUP BY seq) times
        GROUP BY seq ORDER BY seq);
END $$;

-- Enqueue newly accepted messages as inbox.enqueue does, and remove the messages that they
-- supersede. `p_superseding` lists the new messages that supersede, and may be NULL.
CREATE FUNCTION inbox.enqueue_new(p_inbox text, p_entries inbox.entry[], p_superseding bigint[],
                                  p_tenants text[], p_keys text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    replaced inbox.replacement[];
    parted record;
BEGIN
    IF p_superseding IS NOT NULL THEN
        PERFORM inbox.note_kinds(p_inbox, p_superseding);
        replaced := inbox.find_replaced(p_inbox, ARRAY(SELECT seq FROM unnest(p_entries)));
    END IF;
    IF (replaced <> '{}') IS NOT TRUE THEN
        PERFORM inbox.enqueue(p_inbox, p_entries, p_tenants, p_keys);
        RETURN;
    END IF;
    parted := inbox.withdraw_replaced(p_entries, replaced);
    PERFORM inbox.bring_forward(parted.kept);
    -- Enqueue the new messages first. Otherwise removing a key's head could leave the key empty,
    -- and its row would be deleted.
    PERFORM inbox.enqueue(p_inbox, parted.kept, p_tenants, p_keys);
    PERFORM inbox.remove(p_inbox, parted.ended, 'superseded');
END $$;

-- If an entry is due before its message's visible_at, bring visible_at forward too. Otherwise a
-- copy of the message would wait out the delay again.
CREATE FUNCTION inbox.bring_forward(p_entries inbox.entry[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE inbox.message m SET visible_at = e.due_at
    FROM unnest(p_entries) e,
         LATERAL (SELECT ctid AS row FROM inbox.message
                  WHERE seq = e.seq AND visible_at > e.due_at OFFSET 0) early
    WHERE m.ctid = early.row;
END $$;
