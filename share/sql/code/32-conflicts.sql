-- Deciding whether a message whose id is already stored is a duplicate or a conflict.

CREATE FUNCTION inbox.short_hash(bytes bytea) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$
    SELECT encode(substr(sha256(bytes), 1, 16), 'hex')::uuid
$$;

-- Two messages with the same id are duplicates if their digests are equal.
CREATE FUNCTION inbox.digest(type text, headers text, kind "char", payload bytea) RETURNS uuid
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN inbox.short_hash(
        convert_to(ARRAY[type, inbox.tenant_header(headers)]::text, 'UTF8') ||
        sha256(CASE kind WHEN 'j' THEN inbox.tokens(payload) ELSE payload END));
END $$;

-- The digests of a message's present content and of all its earlier contents. NULL if the message
-- was erased, or lost its payload before digests were kept.
CREATE FUNCTION inbox.digests(m inbox.message) RETURNS uuid[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF m.payload IS NULL THEN
        RETURN m.digests;
    END IF;
    RETURN m.digests || inbox.digest(m.type, m.headers, m.payload_kind, m.payload) || ARRAY(
        SELECT inbox.digest(m.type, m.headers, payload_kind, payload)
        FROM inbox.original WHERE seq = m.seq);
END $$;

-- Encode the outcome for a repeat, which is a message whose id is already stored. The result takes
-- the place of its seq in an array of seqs, and unlike a new message's seq it is never positive.
-- `seq` is the stored message, or the dead letter of a kept conflict. The kinds are in the order of
-- enum arrival_outcome in lib/store/arrival.h:
--   0  a duplicate
--   1  a conflict, which is kept as the dead letter `seq`
--   2  a conflict, which is dropped
--   3  the id was erased, so there is nothing to compare with, and nothing may be kept
CREATE FUNCTION inbox.repeat_of(seq bigint, kind integer) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT -(coalesce(seq, 0) * 4 + kind)
$$;

CREATE FUNCTION inbox.repeat_kind(outcome bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT -outcome % 4
$$;

-- The seq of the stored message that has the id of `r`, or NULL if there is none.
CREATE FUNCTION inbox.seq_with_id_of(r inbox.message) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT seq FROM inbox.message WHERE (id, tenant, inbox) = (r.id, r.tenant, r.inbox));
END $$;

-- Keep `r` as a dead letter, and return the letter's seq. The letter's id is derived from the id
-- and the digest of `r`, so a conflict that arrives again makes no second letter.
CREATE FUNCTION inbox.keep_conflict(r inbox.message, digest uuid, difference text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    claimed text := r.id;
    others text := ltrim(substr(coalesce(r.headers, '{}'), 2), E' \t');
BEGIN
    r.id := 'conflict-' || replace(
        inbox.short_hash(uuid_send(digest) || convert_to(claimed, 'UTF8'))::text, '-', '');
    r.headers := '{"inbox-claimed-id":' || to_json(claimed) ||
                 CASE others WHEN '}' THEN '' ELSE ',' END || others;
    INSERT INTO inbox.message SELECT (r).* ON CONFLICT (id, tenant, inbox) DO NOTHING;
    IF NOT FOUND THEN
        RETURN inbox.seq_with_id_of(r);
    END IF;
    INSERT INTO inbox.conflict_claim (seq, id) VALUES (r.seq, claimed);
    INSERT INTO inbox.dead (seq, dead_at, attempt, inbox, reason)
    VALUES (r.seq, r.accepted_at, 0, r.inbox, 'conflict');
    PERFORM inbox.note_failure(r.seq, 0, 'an earlier message has the same id and another ' ||
                                         difference);
    RETURN r.seq;
END $$;

-- Decide whether `r`, whose id was found to be stored, is a duplicate or a conflict, and return an
-- inbox.repeat_of(). If the id has been pruned in the meantime, insert `r` as a new message and
-- return its seq.
CREATE FUNCTION inbox.classify_repeat(r inbox.message, p_keep boolean) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    m inbox.message;
    digest uuid := inbox.digest(r.type, r.headers, r.payload_kind, r.payload);
BEGIN
    LOOP
        SELECT * INTO m FROM inbox.message WHERE (id, tenant, inbox) = (r.id, r.tenant, r.inbox);
        EXIT WHEN FOUND;
        INSERT INTO inbox.message SELECT (r).* ON CONFLICT (id, tenant, inbox) DO NOTHING;
        IF FOUND THEN
            RETURN r.seq;
        END IF;
    END LOOP;
    IF m.payload IS NULL AND m.digests IS NULL THEN
        IF EXISTS (SELECT FROM inbox.finished WHERE seqs @> m.seq AND outcome = 'erased')
           OR EXISTS (SELECT FROM inbox.erasing WHERE seq = m.seq)
        THEN
            RETURN inbox.repeat_of(m.seq, 3);
        ELSIF m.type IS NOT DISTINCT FROM r.type THEN
            RETURN inbox.repeat_of(m.seq, 0);
        END IF;
    ELSIF digest = ANY (inbox.digests(m)) THEN
        RETURN inbox.repeat_of(m.seq, 0);
    END IF;
    IF NOT p_keep THEN
        RETURN inbox.repeat_of(m.seq, 2);
    END IF;
    RETURN inbox.repeat_of(inbox.keep_conflict(r, digest, CASE
        WHEN m.type IS DISTINCT FROM r.type THEN 'type'
        WHEN inbox.tenant_header(m.headers) IS NOT DISTINCT FROM inbox.tenant_header(r.headers)
            THEN 'payload'
        WHEN m.payload IS NULL THEN 'payload or tenant-id header'
        ELSE 'tenant-id header' END), 1);
END $$;
