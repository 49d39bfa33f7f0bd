-- inbox.accept: an application stores a message in its own transaction, which may stay open for any
-- time. So it writes only rows of its own, and nobody waits for it but a writer of the same id. For a
-- new message it reads nothing that other applications write, so serializable ones do not conflict.

-- Make the one new message of a batch wait: in a ticket, or as an arrival if it has a key.
CREATE FUNCTION inbox.admit_one(p_inbox text, b inbox.batch, p_seq bigint, present timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    due timestamptz := greatest(inbox.time_of(b.visible_at_us[1], b.delay_ms[1], present), present);
BEGIN
    IF b.keys[1] IS NULL THEN
        INSERT INTO inbox.ticket (first_seq, due_at, ready, weight, size, priority, inbox, tenant,
                                  seqs)
        VALUES (p_seq, due, due <= inbox.ready_until(p_inbox, present),
                inbox.weight(b.payloads[1], b.headers[1]), 1, coalesce(b.priorities[1], 0), p_inbox,
                coalesce(b.tenants[1], ''), multirange(inbox.one(p_seq)));
    ELSE
        INSERT INTO inbox.arrival (seq, due_at, priority, supersede, inbox, tenant, key)
        VALUES (p_seq, due, coalesce(b.priorities[1], 0), b.supersedes[1] IS NOT NULL, p_inbox,
                coalesce(b.tenants[1], ''), b.keys[1]);
    END IF;
    IF inbox.has_expiry(b) THEN
        PERFORM inbox.watch_expiries(p_inbox, b, ARRAY[p_seq], present);
    END IF;
END $$;

-- Store a batch of one, and return whether its id was new.
CREATE FUNCTION inbox.store_one(p_inbox text, b inbox.batch) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    present timestamptz := clock_timestamp();
    seqs bigint[] := inbox.insert_new(p_inbox, b, inbox.next_seqs(1), present);
BEGIN
    IF seqs[1] <= 0 THEN
        PERFORM inbox.count(p_inbox, inbox.count_repeats(seqs));
        RETURN false;
    END IF;
    PERFORM inbox.admit_one(p_inbox, b, seqs[1], present);
    SET CONSTRAINTS inbox.wake_workers DEFERRED; -- whatever the application has set for all
    PERFORM inbox.count(p_inbox, '{"accepted": 1}', p_wakes => inbox.may_notify());
    RETURN true;
END $$;

-- Store a message unless its id is known. Returns 'accepted' or 'duplicate'. An envelope that is
-- not valid raises an error: the caller is there to hear it, so nothing is quarantined.
-- It runs as its owner, so that an application's role needs no right to any table.
CREATE OR REPLACE FUNCTION inbox.accept(inbox text, envelope json) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET standard_conforming_strings = on AS $$
DECLARE
    b inbox.batch;
    problem text := CASE
        WHEN (octet_length(accept.inbox) BETWEEN 1 AND 255) IS NOT TRUE
            THEN 'an inbox''s name is 1 to 255 bytes'
        WHEN json_typeof(envelope) IS DISTINCT FROM 'object'
            THEN 'not an envelope, which is a JSON object'
        WHEN octet_length(envelope::text) > 33554432
            THEN 'the envelope is longer than the limit of 32 MiB' END;
BEGIN
    IF problem IS NULL THEN
        b := inbox.read_envelope(envelope);
        problem := CASE
            WHEN b.payloads IS NULL THEN 'no payload'
            WHEN b.ids[1] IS NULL THEN 'no id'
            WHEN b.visible_at_us[1] IS NOT NULL AND b.delay_ms[1] IS NOT NULL
                THEN 'delay is ambiguous: give visible_at or delay'
            WHEN b.expires_at_us[1] IS NOT NULL AND b.ttl_ms[1] IS NOT NULL
                THEN 'ttl is ambiguous: give expires_at or ttl'
            WHEN octet_length(b.headers[1]) > 1048576
                THEN 'headers is longer than the limit of 1048576 bytes' END;
    END IF;
    IF problem IS NOT NULL THEN
        RETURN inbox.refuse(problem);
    END IF;
    b.delay_ms := nullif(b.delay_ms, '{0}');
    RETURN CASE WHEN inbox.store_one(accept.inbox, b) THEN 'accepted' ELSE 'duplicate' END;
END $$;
