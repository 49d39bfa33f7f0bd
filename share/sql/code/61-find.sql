-- Finding messages, a page at a time. The caller says which stretch of seqs a page is drawn from,
-- so that no statement runs long, however rare the matches are.

-- A field that is NULL matches every message. A message must match one element of each array,
-- except that it must match all of `errors`.
CREATE TYPE inbox.filter AS (
    inbox text,
    states text[], -- never NULL
    reasons text[],
    ids text[],
    types text[],
    tenants text[],
    keys text[],
    correlation_ids text[],
    errors text[], -- LIKE patterns for the latest error, with its white space collapsed
    hint bytea, -- a match must contain these bytes somewhere, perhaps escaped or encoded
    accepted tstzrange,
    died tstzrange
);

-- The parts of `among` that are in the filter's states. `at` is when a part is due, died or ended.
--
-- Each GiST index is scanned once, and not once for each range, to avoid a fault in PostgreSQL. It
-- carries a list of dead entries over from one such scan to the next, and if the index outgrows its
-- first page between the scans, it marks live entries as dead. Their messages then appear in no
-- listing, and escape an erase.
CREATE FUNCTION inbox.places(f inbox.filter, among int8multirange)
RETURNS TABLE (seqs int8multirange, state text, reason text, attempt integer, at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT seqs, state, reason, attempt, at FROM (
        SELECT seqs * among AS seqs, inbox.ticket_state(due_at, charges, suspicion) AS state,
               NULL AS reason, attempt, due_at AS at, inbox
        FROM inbox.tickets_of(among) WHERE (f).states && '{ready,scheduled,retrying}'
        UNION ALL
        SELECT seqs * among, 'leased', NULL, attempt, NULL, inbox
        FROM inbox.lease WHERE 'leased' = ANY ((f).states) AND seqs && among
        UNION ALL
        SELECT seqs * among, CASE outcome WHEN 'done' THEN 'done' ELSE 'removed' END,
               nullif(outcome, 'done'), attempt, done_at, inbox
        FROM inbox.finished WHERE (f).states && '{done,removed}' AND seqs && among
        UNION ALL
        SELECT p.* FROM unnest(among) r, LATERAL (
            SELECT multirange(inbox.one(seq)), 'blocked', NULL, attempt, due_at, inbox
            FROM inbox.blocked
            WHERE 'blocked' = ANY ((f).states) AND seq >= lower(r) AND seq < upper(r)
            UNION ALL
            SELECT multirange(inbox.one(seq)), state, NULL, 0, due_at, inbox
            FROM inbox.arrival a, inbox.arrival_state(a)
            WHERE (f).states && '{ready,scheduled,blocked}' AND seq >= lower(r) AND seq < upper(r)
              AND key <> ''
            UNION ALL
            SELECT multirange(inbox.one(seq)), 'dead', reason, attempt, dead_at, inbox
            FROM inbox.dead
            WHERE 'dead' = ANY ((f).states) AND seq >= lower(r) AND seq < upper(r)
              AND (dead_at <@ (f).died) IS NOT FALSE
            OFFSET 0) p
        OFFSET 0) everywhere
    WHERE state = ANY ((f).states) AND (inbox = (f).inbox) IS NOT FALSE
      AND ((f).reasons IS NULL OR reason = ANY ((f).reasons))
$$;

-- Set the `claim` of a dead letter whose reason is 'invalid'. It is a hash of the id that the input
-- claimed; see migrations/002.sql.
CREATE FUNCTION inbox.note_claim() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    SELECT CASE WHEN count(*) > 1 THEN 0 ELSE min(hashtextextended(claimed[1], 0)) END INTO NEW.claim
    FROM inbox.message,
         regexp_matches(headers, E'"inbox-claimed-id":("(?:[^"\\\\]|\\\\.)*")', 'g') claimed
    WHERE seq = NEW.seq;
    RETURN NEW;
END $$;

CREATE TRIGGER note_claim BEFORE INSERT ON inbox.dead
FOR EACH ROW WHEN (NEW.reason = 'invalid') EXECUTE FUNCTION inbox.note_claim();

-- The messages with these ids, and the conflicts and invalid inputs that claimed one of the ids.
CREATE FUNCTION inbox.seqs_with_ids(p_ids text[]) RETURNS int8multirange
LANGUAGE plpgsql STABLE AS $$
DECLARE
    claims bigint[] := ARRAY(SELECT hashtextextended(to_json(id)::text, 0) FROM unnest(p_ids) id);
BEGIN
    RETURN (SELECT coalesce(range_agg(inbox.one(seq)), '{}') FROM (
        SELECT seq FROM inbox.message WHERE id = ANY (p_ids)
        UNION ALL
        SELECT seq FROM inbox.conflict_claim WHERE id = ANY (p_ids)
        UNION ALL
        SELECT seq
        FROM inbox.dead d,
             LATERAL (SELECT headers FROM inbox.message WHERE seq = d.seq OFFSET 0) m
        WHERE claim = ANY (claims || 0::bigint) AND EXISTS (
            SELECT FROM unnest(p_ids) id
            WHERE strpos(headers, '"inbox-claimed-id":' || to_json(id)::text) > 0)) seqs);
END $$;

-- The first `p_count` messages from `p_from` on that may have one of these correlation ids. If
-- there may be more, `cut` is the last of them.
CREATE FUNCTION inbox.seqs_with_correlation(p_ids text[], p_from bigint, p_count integer,
                                            OUT seqs int8multirange, OUT cut bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT coalesce(range_agg(inbox.one(seq)), '{}'), CASE count(*) WHEN p_count THEN max(seq) END
    INTO seqs, cut
    FROM (SELECT seq FROM unnest(p_ids) given, hashtextextended(given, 0) hash, LATERAL (
              -- The pairs are compared as rows, so that the primary key cannot serve the search.
              SELECT seq FROM inbox.message
              WHERE correlation_id IS NOT NULL
                AND (hashtextextended(correlation_id, 0), seq) >= (hash, p_from)
                AND hashtextextended(correlation_id, 0) <= hash
              ORDER BY hashtextextended(correlation_id, 0), seq LIMIT p_count) own
          ORDER BY seq LIMIT p_count) firsts;
END $$;

-- The first `p_count` messages from `p_from` on that have one of these keys. If there may be more,
-- `cut` is the last of them.
CREATE FUNCTION inbox.seqs_with_keys(p_keys text[], p_from bigint, p_count integer,
                                     OUT seqs int8multirange, OUT cut bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT coalesce(range_agg(inbox.one(seq)), '{}'), CASE count(*) WHEN p_count THEN max(seq) END
    INTO seqs, cut
    FROM (SELECT seq FROM unnest(p_keys) given, LATERAL (
              SELECT seq FROM inbox.message
              WHERE key <> '' AND (key, seq) >= (given, p_from) AND key <= given
              ORDER BY key, seq LIMIT p_count) own
          ORDER BY seq LIMIT p_count) firsts;
END $$;

-- Pair each of these messages with the conflicts that claim its id. If the message is itself a
-- conflict, pair it with the message whose id it claims.
CREATE FUNCTION inbox.conflict_pairs(p_seqs bigint[]) RETURNS TABLE (o_seq bigint, o_other bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT m.seq, other.seq
    FROM inbox.message m, LATERAL (
        SELECT c.seq
        FROM inbox.conflict_claim c,
             LATERAL (SELECT tenant, inbox FROM inbox.message WHERE seq = c.seq OFFSET 0) letter
        WHERE c.id = m.id AND (letter.tenant, letter.inbox) = (m.tenant, m.inbox)
        UNION ALL
        SELECT first.seq
        FROM inbox.conflict_claim c,
             LATERAL (SELECT seq FROM inbox.message
                      WHERE (id, tenant, inbox) = (c.id, m.tenant, m.inbox) OFFSET 0) first
        WHERE c.seq = m.seq
        OFFSET 0) other
    WHERE m.seq = ANY (p_seqs);
END $$;

-- Whether a message is the one that the others of its key wait for.
CREATE FUNCTION inbox.heads_key(p_seq bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM inbox.message m, LATERAL (
            SELECT head FROM inbox.key k
            WHERE (k.inbox, k.key, k.tenant) = (m.inbox, m.key, m.tenant) OFFSET 0) k
        WHERE m.seq = p_seq AND k.head = p_seq);
END $$;

-- False if lib/message/content.c could not possibly find the hint in these bytes, so that they need
-- not be sent to the client. A backslash or a base64 member could hide a match.
CREATE FUNCTION inbox.may_contain(bytes bytea, hint bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT position(hint IN bytes) > 0 OR position(decode('5c', 'hex') IN bytes) > 0
           OR position('_base64"'::bytea IN bytes) > 0
$$;

-- The first matches in `among`, up to `p_count` messages or about `p_bytes`. If there may be more,
-- `cut` is the last seq that was examined. The caller must check the states again when it reads the
-- messages.
CREATE FUNCTION inbox.find(f inbox.filter, among int8multirange, p_count integer, p_bytes bigint,
                           OUT matches int8multirange, OUT cut bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    most integer := greatest(p_count, 1000);
    reach bigint; -- the seq at which `among` was cut short, if it was
BEGIN
    IF f.ids IS NOT NULL THEN
        among := among * inbox.seqs_with_ids(f.ids);
    ELSIF f.correlation_ids IS NOT NULL THEN
        SELECT among * c.seqs, CASE WHEN c.cut < upper(among) THEN c.cut END INTO among, reach
        FROM inbox.seqs_with_correlation(f.correlation_ids, lower(among), most) c;
    ELSIF f.keys IS NOT NULL THEN
        SELECT among * k.seqs, CASE WHEN k.cut < upper(among) THEN k.cut END INTO among, reach
        FROM inbox.seqs_with_keys(f.keys, lower(among), most) k;
    END IF;
    IF NOT 'done' = ANY (f.states) THEN
        among := (SELECT range_agg(r) FROM (SELECT unnest(seqs) r FROM inbox.places(f, among)) p);
    END IF;
    SELECT range_agg(inbox.one(seq)),
           CASE WHEN count(*) = p_count OR max(through) >= p_bytes THEN max(seq) ELSE reach END
    INTO matches, cut
    FROM (SELECT seq, weight, sum(weight) OVER (ROWS UNBOUNDED PRECEDING) AS through FROM (
        SELECT seq, CASE WHEN p_bytes IS NULL THEN 0 ELSE weight +
                   (SELECT coalesce(sum(octet_length(error)), 0) FROM inbox.failure
                    WHERE seq = hit.seq) +
                   coalesce((SELECT octet_length(payload) FROM inbox.original
                             WHERE seq = hit.seq), 0) +
                   coalesce((SELECT octet_length(value) FROM inbox.result
                             WHERE seq = hit.seq), 0) END AS weight
        FROM unnest(among) r, LATERAL (
            SELECT seq, inbox.weight(payload, headers) FROM inbox.message m
            WHERE seq >= lower(r) AND seq < upper(r)
              AND (f.inbox IS NULL OR m.inbox = f.inbox)
              AND (f.types IS NULL OR type = ANY (f.types))
              AND (f.tenants IS NULL OR tenant = ANY (f.tenants))
              AND (f.keys IS NULL OR key = ANY (f.keys))
              AND (f.correlation_ids IS NULL OR correlation_id = ANY (f.correlation_ids))
              AND accepted_at <@ f.accepted
              AND (f.errors IS NULL OR (SELECT regexp_replace(error, '[[:space:]]+', ' ', 'g')
                                        FROM inbox.failure WHERE seq = m.seq
                                        ORDER BY number DESC LIMIT 1) LIKE ALL (f.errors))
              AND (f.hint IS NULL OR inbox.may_contain(payload, f.hint)
                   OR inbox.may_contain(convert_to(concat(
                          id, tenant, type, version, key, content_type, correlation_id,
                          causation_id, traceparent, tracestate, headers), 'UTF8'), f.hint)
                   OR (SELECT true FROM inbox.original WHERE seq = m.seq)
                   OR (SELECT inbox.may_contain(convert_to(value, 'UTF8'), f.hint)
                       FROM inbox.result WHERE seq = m.seq)
                   OR (SELECT bool_or(inbox.may_contain(convert_to(error, 'UTF8'), f.hint))
                       FROM inbox.failure WHERE seq = m.seq))
            ORDER BY seq OFFSET 0) hit
        LIMIT p_count) page) sums
    WHERE (through - weight < p_bytes) IS NOT FALSE;
END $$;
