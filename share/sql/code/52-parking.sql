-- Parking. A lease needs one index lookup to skip a tenant that can start nothing, which is too
-- slow for 100,000 such tenants. So once a lease has skipped many, it parks the tickets of the next
-- ones. A parked ticket is out of the index ticket_ready until its tenant may start messages again.

-- Park a tenant's tickets of one priority, `p_most` at most. Returns how many.
CREATE FUNCTION inbox.park(p_inbox text, p_priority integer, p_tenant text, p_until timestamptz,
                           p_is_limited boolean, p_most integer) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    total integer;
BEGIN
    UPDATE inbox.ticket SET parked = true WHERE first_seq = ANY (ARRAY(
        SELECT first_seq FROM inbox.ticket
        WHERE ready AND NOT parked AND size > 0 AND inbox = p_inbox AND priority = p_priority
          AND tenant = p_tenant
        ORDER BY due_at, first_seq LIMIT p_most FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS total = ROW_COUNT;
    INSERT INTO inbox.parked_tenant (until, is_limited, inbox, tenant)
    VALUES (p_until, p_is_limited, p_inbox, p_tenant)
    ON CONFLICT (inbox, tenant) DO UPDATE SET until = p_until, is_limited = p_is_limited;
    RETURN total;
END $$;

-- Unpark about `p_most` tickets of the tenants whose wait is over. A tenant with a rate gets its
-- tickets back at that rate. Otherwise all of a long backlog would be parked and unparked in each
-- period.
CREATE FUNCTION inbox.unpark(p_inbox text, p_most integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    p record;
    total integer;
BEGIN
    FOR p IN SELECT *
             FROM unnest('{false,true}'::boolean[]) kind,
                  LATERAL (SELECT tenant FROM inbox.parked_tenant
                           WHERE inbox = p_inbox AND is_limited = kind AND until <= now()
                           ORDER BY until LIMIT 200) due,
                  LATERAL (SELECT * FROM inbox.limits_of(p_inbox, tenant) OFFSET 0) limits
    LOOP
        UPDATE inbox.ticket SET parked = false, stamp = DEFAULT WHERE first_seq = ANY (ARRAY(
            SELECT first_seq FROM inbox.ticket WHERE parked AND inbox = p_inbox AND tenant = p.tenant
            ORDER BY priority DESC, due_at, first_seq LIMIT least(p.rate_starts, p_most)
            FOR UPDATE SKIP LOCKED));
        GET DIAGNOSTICS total = ROW_COUNT;
        IF EXISTS (SELECT FROM inbox.ticket WHERE parked AND inbox = p_inbox AND tenant = p.tenant)
        THEN
            UPDATE inbox.parked_tenant
            SET until = now() + inbox.ms(coalesce(p.rate_ms * total / p.rate_starts, 0)),
                is_limited = p.concurrency IS DISTINCT FROM 0
            WHERE (inbox, tenant) = (p_inbox, p.tenant);
        ELSE
            DELETE FROM inbox.parked_tenant WHERE (inbox, tenant) = (p_inbox, p.tenant);
        END IF;
        p_most := p_most - total;
        EXIT WHEN p_most <= 0;
    END LOOP;
END $$;

-- Return when tickets are next due to be unparked, and whether any tenant is parked only because of
-- its rate. This also forgets tenants whose parked tickets have gone, for example by expiring. If
-- there are too many of them for one call, the time returned is now.
CREATE FUNCTION inbox.next_unparking(p_inbox text, OUT o_at timestamptz, OUT o_is_limited boolean)
LANGUAGE plpgsql AS $$
DECLARE
    kind boolean;
    first inbox.parked_tenant;
BEGIN
    o_is_limited := false;
    FOREACH kind IN ARRAY '{false,true}'::boolean[] LOOP
        FOR nth IN 1..200 LOOP
            SELECT * INTO first FROM inbox.parked_tenant WHERE inbox = p_inbox AND is_limited = kind
            ORDER BY until LIMIT 1;
            EXIT WHEN NOT FOUND OR EXISTS (SELECT FROM inbox.ticket
                                           WHERE parked AND inbox = p_inbox AND tenant = first.tenant);
            DELETE FROM inbox.parked_tenant WHERE (inbox, tenant) = (p_inbox, first.tenant);
            first.until := now();
        END LOOP;
        o_at := least(o_at, first.until);
        o_is_limited := kind AND first.until IS NOT NULL;
    END LOOP;
END $$;
