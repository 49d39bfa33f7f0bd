-- What inbox-ctl wake does: it makes messages that wait for a time due now, and it ends holds.

-- Whether the attempt `p_attempt`, which is the message's latest, asked for a hold. Returns no row
-- if the message has no errors.
CREATE FUNCTION inbox.asked_for_hold(p_seq bigint, p_attempt integer) RETURNS TABLE (asked boolean)
LANGUAGE sql STABLE AS $$
    SELECT hold IS NOT NULL AND attempt = p_attempt FROM inbox.failure
    WHERE seq = p_seq ORDER BY number DESC LIMIT 1
$$;

-- The messages among `p_seqs` that can be woken: those that are retrying, and those that were
-- snoozed with a hold and are not yet due. With `p_scheduled`, any scheduled message can be woken
-- too.
CREATE FUNCTION inbox.wakeable(p_seqs bigint[], p_scheduled boolean) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    among int8multirange := inbox.set_of(p_seqs);
BEGIN
    RETURN QUERY
    SELECT seq
    FROM (SELECT seqs, attempt, inbox.ticket_state(due_at, charges, suspicion) AS state
          FROM inbox.tickets_of(among) OFFSET 0) t, inbox.members(t.seqs * among) seq
    WHERE state = 'retrying'
       OR state = 'scheduled'
          AND (p_scheduled OR (SELECT asked FROM inbox.asked_for_hold(seq, t.attempt)))
    UNION ALL
    SELECT seq FROM inbox.arrival a, inbox.arrival_state(a)
    WHERE p_scheduled AND seq = ANY (p_seqs) AND key <> '' AND state = 'scheduled';
END $$;

-- Make the messages that inbox.wakeable finds due now, and return how many there are. They keep
-- their counts and their age. Only the head of a key has a ticket, so no key's order changes.
CREATE FUNCTION inbox.make_due(p_inbox text, p_seqs bigint[], p_scheduled boolean) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    present timestamptz := statement_timestamp();
    locked inbox.key_list := inbox.lock_keys_of(p_inbox, p_seqs);
    chosen int8multirange := inbox.set_of(ARRAY(SELECT inbox.wakeable(p_seqs, p_scheduled)));
    entries inbox.entry[];
    woken bigint[];
BEGIN
    SELECT array_agg(ROW(seq, present, attempt, charges, suspicion, crashes, cohort, NULL,
                         due_since)::inbox.entry), array_agg(seq)
    INTO entries, woken
    FROM inbox.lock_tickets(chosen) t, inbox.members(t.seqs * chosen) seq WHERE due_at > present;
    PERFORM inbox.withdraw_waiting(inbox.set_of(woken));
    -- Bring visible_at forward too. Otherwise the delay would come back if the message became a
    -- dead letter and was retried.
    UPDATE inbox.message SET visible_at = present WHERE seq = ANY (woken) AND visible_at > present;
    PERFORM inbox.issue(p_inbox, entries);
    PERFORM inbox.delete_idle_keys(p_inbox, locked);
    RETURN coalesce(cardinality(woken), 0);
END $$;

-- The scopes of the holds on these tenants that have not ended. If `p_tenants` is NULL, the scopes
-- of all such holds in the inbox.
CREATE FUNCTION inbox.holds_of(p_inbox text, p_tenants text[]) RETURNS SETOF text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_tenants IS NULL THEN
        RETURN QUERY SELECT scope::text FROM inbox.hold WHERE inbox = p_inbox AND ends_at > now();
    ELSE
        RETURN QUERY
        SELECT scope::text FROM unnest(p_tenants) tenant, LATERAL (
            SELECT scope, ends_at FROM inbox.hold
            WHERE (inbox, scope) = (p_inbox, inbox.tenant_scope(tenant)) OFFSET 0) h
        WHERE ends_at > now();
    END IF;
END $$;

-- The scopes of the holds that have not ended, and that are on these messages' tenants. A hold on
-- the inbox or on a worker is included if one of these messages asked for it.
CREATE FUNCTION inbox.holds_on(p_inbox text, p_seqs bigint[]) RETURNS SETOF text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT inbox.holds_of(p_inbox, ARRAY(
        SELECT DISTINCT tenant::text FROM inbox.message WHERE seq = ANY (p_seqs)))
    UNION ALL
    SELECT scope::text
    FROM (SELECT * FROM inbox.hold WHERE inbox = p_inbox AND scope = 'inbox'
          UNION ALL
          SELECT * FROM inbox.hold WHERE inbox = p_inbox AND scope >= 'worker:' OFFSET 0) h
    WHERE ends_at > now() AND (holder = ANY (p_seqs) OR holders && inbox.set_of(p_seqs));
END $$;

-- End these holds now. Their rows stay, so that one message still goes first as the scout (see
-- 28-holds.sql). The lock keeps a lease that has already seen a hold from parking the tenant
-- afterwards. IS TRUE keeps the planner from using the index on ends_at.
CREATE FUNCTION inbox.end_holds(p_inbox text, p_scopes text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(inbox.state_lock(p_inbox));
    UPDATE inbox.hold SET ends_at = now()
    WHERE inbox = p_inbox AND scope = ANY (p_scopes) AND (ends_at > now()) IS TRUE;
    UPDATE inbox.parked_tenant SET until = now()
    WHERE inbox = p_inbox AND tenant = ANY (ARRAY(
        SELECT inbox.tenant_of_scope(scope) FROM unnest(p_scopes) scope));
END $$;
