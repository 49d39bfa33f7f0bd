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
--
-- It is one function for json, jsonb and text, since GRANT needs the arguments of a name that is
-- overloaded. An untyped envelope arrives as text. It is read with concat and never with a cast:
-- the caller may own its type, and so its cast, which would then run with the owner's rights.
CREATE OR REPLACE FUNCTION inbox.accept(inbox text, envelope anycompatible) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET standard_conforming_strings = on AS $$
DECLARE
    b inbox.batch;
    given text COLLATE "C" := concat(envelope);
    problem text := CASE
        WHEN (octet_length(accept.inbox) BETWEEN 1 AND @LIMIT_INBOX@) IS NOT TRUE
            THEN 'an inbox''s name is 1 to @LIMIT_INBOX@ bytes'
        WHEN octet_length(given) > @MESSAGE_DEFAULT_MAX_BYTES@
            THEN 'the envelope is longer than the limit of @MESSAGE_DEFAULT_MAX_BYTES@ bytes'
        WHEN given = '' OR json_typeof(given::json) <> 'object'
            THEN 'not an envelope, which is a JSON object' END;
BEGIN
    IF problem IS NULL THEN
        b := inbox.read_envelope(given);
        problem := CASE
            WHEN b.payloads IS NULL THEN 'no payload'
            WHEN b.ids[1] IS NULL THEN 'no id'
            WHEN b.visible_at_us[1] IS NOT NULL AND b.delay_ms[1] IS NOT NULL
                THEN 'delay is ambiguous: give visible_at or delay'
            WHEN b.expires_at_us[1] IS NOT NULL AND b.ttl_ms[1] IS NOT NULL
                THEN 'ttl is ambiguous: give expires_at or ttl'
            WHEN octet_length(b.headers[1]) > @MESSAGE_MAX_HEADERS@
                THEN 'headers is longer than the limit of @MESSAGE_MAX_HEADERS@ bytes' END;
    END IF;
    IF problem IS NOT NULL THEN
        RETURN inbox.refuse(problem);
    END IF;
    b.delay_ms := nullif(b.delay_ms, '{0}');
    RETURN CASE WHEN inbox.store_one(accept.inbox, b) THEN 'accepted' ELSE 'duplicate' END;
END $$;

-- A new inbox.accept is for nobody but its owner, unless it replaces that of version 1, which took
-- only json. Then it has just the grants that the old one had. A user's view or function may be
-- bound to the old one, which then stays under another name, and calls the new as its caller.
DO $$
DECLARE
    accept regprocedure := 'inbox.accept(text, anycompatible)';
    old regprocedure := to_regprocedure('inbox.accept(text, json)');
    command text;
BEGIN
    IF accept = ANY (current_setting('inbox.older_functions')::oid[]) THEN
        RETURN;
    END IF;
    REVOKE EXECUTE ON FUNCTION inbox.accept(text, anycompatible) FROM PUBLIC;
    IF old IS NULL THEN
        RETURN;
    END IF;
    FOR command IN
        SELECT format(CASE WHEN oid = accept THEN 'REVOKE ALL ON FUNCTION %s FROM %s'
                           WHEN is_grantable THEN 'GRANT ALL ON FUNCTION %s TO %s WITH GRANT OPTION'
                           ELSE 'GRANT ALL ON FUNCTION %s TO %s' END,
                      accept, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM pg_proc, aclexplode(proacl)
        WHERE oid IN (accept, old) AND grantee <> proowner ORDER BY oid = old
    LOOP
        EXECUTE command;
    END LOOP;
    BEGIN
        DROP FUNCTION inbox.accept(text, json);
    EXCEPTION WHEN dependent_objects_still_exist THEN
        ALTER FUNCTION inbox.accept(text, json) RENAME TO accept_json;
        CREATE OR REPLACE FUNCTION inbox.accept_json(inbox text, envelope json) RETURNS text
        RETURN inbox.accept(inbox, envelope);
        GRANT EXECUTE ON FUNCTION inbox.accept_json(text, json) TO PUBLIC;
    END;
END $$;
