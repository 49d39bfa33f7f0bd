-- Order within a key. A key's head is the message whose turn it is. Only the head is in a ticket or
-- a lease, unless a worker has leased a run of the key's messages (see 59-runs.sql). The other
-- messages wait in line in inbox.blocked. Keys are always locked in the order of (key, tenant),
-- before any id, and never by an application.

-- Lock the keys, creating the rows that are missing. The caller must then call inbox.enqueue with
-- the same keys.
CREATE FUNCTION inbox.lock_key_rows(p_inbox text, p_tenants text[], p_keys text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO inbox.key (inbox, key, tenant)
    SELECT DISTINCT p_inbox, key COLLATE "C", coalesce(tenant, '') COLLATE "C"
    FROM unnest(p_keys, p_tenants) AS given (key, tenant)
    WHERE key IS NOT NULL
    ORDER BY 2, 3
    ON CONFLICT (inbox, key, tenant) DO UPDATE SET head = NULL WHERE false;
END $$;

-- Lock the keys as inbox.lock_key_rows does, and enqueue their arrivals (see 33-arrivals.sql).
-- Afterwards no committed message of these keys is left in inbox.arrival.
CREATE FUNCTION inbox.lock_keys(p_inbox text, p_tenants text[], p_keys text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF p_keys IS NOT NULL THEN
        PERFORM inbox.lock_key_rows(p_inbox, p_tenants, p_keys);
        PERFORM inbox.enqueue_arrivals_of(p_inbox, p_tenants, p_keys);
    END IF;
END $$;

-- For each of these locked keys, which need a new head, make the next blocked message the head, or
-- delete the key if there is none. Returns the entries of the new heads, for inbox.issue.
CREATE FUNCTION inbox.promote(p_keys tid[]) RETURNS inbox.entry[] LANGUAGE plpgsql AS $$
DECLARE
    heads bigint[];
    idle tid[];
    entries inbox.entry[];
BEGIN
    WITH moved AS (
        UPDATE inbox.key k SET (head, place) = (
            SELECT min(seq), coalesce(min(place), 0) FROM (
                SELECT seq, place FROM inbox.blocked b
                WHERE (b.inbox, b.key, b.tenant) = (k.inbox, k.key, k.tenant) AND b.place > k.place
                ORDER BY place LIMIT 1) first)
        WHERE ctid = ANY (p_keys)
        RETURNING ctid AS row, head
    )
    SELECT array_agg(head) FILTER (WHERE head IS NOT NULL),
           array_agg("row") FILTER (WHERE head IS NULL)
    INTO heads, idle FROM moved;
    IF idle IS NOT NULL THEN
        DELETE FROM inbox.key WHERE ctid = ANY (idle);
    END IF;
    WITH freed AS (DELETE FROM inbox.blocked WHERE seq = ANY (heads) RETURNING seq, due_at, attempt)
    SELECT array_agg(inbox.new_entry(seq, due_at, attempt)) INTO entries FROM freed;
    RETURN entries;
END $$;

-- Queue messages, with no counted failures. Each goes into a ticket or to the back of its key's
-- line, in the order given, which is the order of their seqs. `p_tenants` and `p_keys` are the
-- arrays that inbox.lock_keys was given.
--
-- A message's place in line is greater than the last place in its key. It is also at least the
-- message's seq, so that a key that is deleted and created again does not reuse the places of
-- deleted rows that an old snapshot keeps.
CREATE FUNCTION inbox.enqueue(p_inbox text, p_entries inbox.entry[], p_tenants text[],
                              p_keys text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    free inbox.entry[] := p_entries;
BEGIN
    IF p_keys IS NOT NULL THEN
        WITH given AS MATERIALIZED (
            -- A dead letter that held its key is still the head, and keeps that place.
            SELECT e.*, m.tenant, m.key, m.key IS NOT NULL AND k.leads IS NOT TRUE AS waits,
                   greatest(e.seq, k.last + e.ordinality) AS place
            FROM unnest(p_entries) WITH ORDINALITY e,
                 LATERAL (SELECT tenant, key FROM inbox.message WHERE seq = e.seq OFFSET 0) m,
                 -- An old snapshot may show a second row for the key, hence the aggregates.
                 LATERAL (SELECT bool_or(head = e.seq) AS leads, max(coalesce(
                              (SELECT max(place) FROM inbox.blocked b
                               WHERE (b.inbox, b.key, b.tenant) = (k.inbox, k.key, k.tenant)
                                 AND b.place > k.place), k.place)) AS last
                          FROM inbox.key k
                          WHERE (k.inbox, k.key, k.tenant) = (p_inbox, m.key, m.tenant)
                            AND head IS NOT NULL) k
        ), lined_up AS (
            INSERT INTO inbox.blocked (seq, place, due_at, attempt, inbox, tenant, key)
            SELECT seq, place, due_at, attempt, p_inbox, tenant, key FROM given WHERE waits
        )
        SELECT array_agg(inbox.new_entry(seq, due_at, attempt)) INTO free FROM given WHERE NOT waits;

        free := free || inbox.promote(ARRAY(
            SELECT k.ctid
            FROM unnest(p_keys, p_tenants) AS given (key, tenant),
                 LATERAL (SELECT ctid FROM inbox.key k
                          WHERE (k.inbox, k.key, k.tenant) =
                                (p_inbox, given.key, coalesce(given.tenant, ''))
                            AND k.head IS NULL OFFSET 0) k));
    END IF;
    PERFORM inbox.issue(p_inbox, free);
END $$;

-- Let the next message of each key run, now that these messages are finished, or are dead letters
-- that do not hold their keys. A message that has no key, or is not its key's head, is skipped.
CREATE FUNCTION inbox.advance_keys(p_inbox text, p_seqs bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    locked tid[];
BEGIN
    locked := ARRAY(
        SELECT k.ctid
        FROM (SELECT seq, inbox, key, tenant FROM inbox.message
              WHERE seq = ANY (p_seqs) AND key IS NOT NULL ORDER BY inbox, key, tenant OFFSET 0) m,
             LATERAL (SELECT ctid FROM inbox.key k
                      WHERE (k.inbox, k.key, k.tenant) = (m.inbox, m.key, m.tenant)
                        AND k.head = m.seq FOR UPDATE) k);
    -- This is a separate statement so that it sees messages that were accepted while the statement
    -- above waited for a lock.
    PERFORM inbox.issue(p_inbox, inbox.promote(locked));
END $$;
