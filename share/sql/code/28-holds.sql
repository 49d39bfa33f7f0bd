-- Holds. While a hold lasts, nothing in its scope is leased. When it ends, a single message is
-- leased, called the scout. The hold is lifted once the scout has run without asking for another.

-- Begin or extend a hold of `p_first_ms`, which these messages have asked for. The length doubles
-- with each scout in a row that asks again, up to `p_most_ms`. A hold is never shortened.
CREATE FUNCTION inbox.begin_hold(p_inbox text, p_scope text, p_seqs int8multirange,
                                 p_first_ms bigint, p_most_ms bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO inbox.hold AS known (began_at, ends_at, holder, streak, inbox, scope, holders)
    VALUES (now(), clock_timestamp() + inbox.ms(p_first_ms), upper(p_seqs) - 1, 0, p_inbox, p_scope,
            p_seqs)
    ON CONFLICT (inbox, scope) DO UPDATE
    SET (streak, ends_at) = (
            SELECT streak, greatest(known.ends_at, clock_timestamp() + inbox.ms(
                       least(p_first_ms << least(streak, 20), p_most_ms)))
            FROM (SELECT known.streak + (p_seqs @> known.scout IS TRUE)::integer AS streak) next),
        began_at = least(known.began_at, excluded.began_at), holder = excluded.holder, scout = NULL,
        holders = CASE WHEN known.holders && p_seqs THEN p_seqs ELSE known.holders + p_seqs END;
END $$;

-- Lift each hold whose scout is among these messages, which have run and asked for no hold.
CREATE FUNCTION inbox.lift_holds(p_inbox text, p_seqs int8multirange) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM inbox.hold
    WHERE inbox = p_inbox AND scout >= lower(p_seqs) AND scout < upper(p_seqs) AND p_seqs @> scout;
END $$;

-- Delete holds that ended over a day ago and were never lifted, as when no scout was found.
CREATE FUNCTION inbox.forget_holds(p_inbox text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM inbox.hold WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM inbox.hold WHERE inbox = p_inbox AND ends_at < now() - interval '1 day'
        ORDER BY ends_at LIMIT 100 FOR UPDATE SKIP LOCKED));
END $$;

-- The sets of messages to avoid when choosing a scout, strictest first. The caller uses the first
-- set that leaves a message to choose. So all messages take turns, and none is the scout twice in a
-- row while another is due.
CREATE FUNCTION inbox.poor_scouts(h inbox.hold) RETURNS int8multirange[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY[(h).holders, multirange(inbox.one((h).holder)), '{}']
$$;

-- The messages in `p_seqs` whose last hold has been lifted, where other messages have succeeded
-- since that hold was asked for. If such a message asks for a hold again, the fault lies with the
-- message itself.
CREATE FUNCTION inbox.holds_in_vain(p_inbox text, p_seqs int8multirange) RETURNS int8multirange
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT range_agg(inbox.one(member))
        FROM inbox.members(p_seqs) member,
             LATERAL (SELECT hold, at FROM inbox.failure WHERE seq = member AND hold IS NOT NULL
                      ORDER BY number DESC LIMIT 1) f
        WHERE (SELECT began_at <= f.at FROM inbox.hold h
               WHERE (h.inbox, h.scope) = (p_inbox, f.hold)) IS NOT TRUE
          AND (SELECT true FROM inbox.finished
               WHERE inbox = p_inbox AND NOT stripped AND done_at > f.at AND outcome = 'done'
               ORDER BY done_at DESC LIMIT 1));
END $$;

-- The tenants that are under a hold and have messages leased to this worker.
CREATE FUNCTION inbox.held_tenants_of(p_worker uuid, p_inbox text) RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 1 AS $$
BEGIN
    IF EXISTS (SELECT FROM inbox.hold WHERE inbox = p_inbox AND ends_at > now()) THEN
        RETURN QUERY
        SELECT tenant FROM (
            SELECT DISTINCT m.tenant
            FROM (SELECT unnest(seqs) AS r FROM inbox.lease WHERE worker = p_worker) l,
                 LATERAL (SELECT tenant FROM inbox.message
                          WHERE seq >= lower(r) AND seq < upper(r) OFFSET 0) m OFFSET 0) leased
        WHERE (SELECT ends_at > now() FROM inbox.hold
               WHERE inbox = p_inbox AND scope = inbox.tenant_scope(tenant));
    END IF;
END $$;
