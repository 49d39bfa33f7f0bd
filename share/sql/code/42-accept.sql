-- inbox.accept: an application stores a message in its own transaction, which may stay open for any
-- length of time. So the function writes only rows of its own, and only a writer of the same id has
-- to wait for it. For a new message it reads nothing that other applications write, so their
-- serializable transactions do not conflict.
--
-- Starting a statement or an expression costs more here than running it, so the code uses few.

-- Classify and count a message whose id was found to be stored, and return true. If the id has been
-- pruned in the meantime, insert the row after all and return false.
CREATE FUNCTION inbox.repeat_one(r inbox.message, p_on_conflict text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    outcome bigint := inbox.classify_repeat(
        r, p_on_conflict IS DISTINCT FROM 'drop'
           AND (SELECT on_conflict FROM inbox.inbox WHERE name = r.inbox) IS DISTINCT FROM 'drop');
BEGIN
    IF outcome <= 0 THEN
        PERFORM inbox.count(r.inbox, inbox.count_repeats(ARRAY[outcome]));
    END IF;
    RETURN outcome <= 0;
END $$;

-- Store a message, and return whether its id was new. The message waits in a ticket, or as an
-- arrival (see 33-arrivals.sql) if it has a key. 45-series.sql says which steps are skipped for the
-- later messages of a transaction.
CREATE FUNCTION inbox.store_one(p_inbox text, e inbox.envelope) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    series text := inbox.series_name(p_inbox);
    is_later boolean := series = current_setting('inbox.series', true);
    highest bigint;
    cutoff timestamptz;
    r inbox.message;
    counted tid;
BEGIN
    IF is_later IS NOT TRUE THEN
        -- inbox.next_seqs says why a serializable transaction does not read the highest seq.
        SELECT CASE WHEN current_setting('transaction_isolation') <> 'serializable'
                    THEN (SELECT seq FROM inbox.message ORDER BY seq DESC LIMIT 1) END,
               (SELECT drain_cutoff FROM inbox.inbox WHERE name = p_inbox)
        INTO highest, cutoff;
        IF inbox.is_past_sequence(highest) THEN
            PERFORM inbox.mend_sequence();
        END IF;
    END IF;
    r := ROW(nextval('inbox.seq'), clock_timestamp(), NULL, coalesce(e.priority, 0), p_inbox,
             coalesce(e.tenant, ''), e.id, e.type, e.version, e.key, e.content_type, e.correlation_id,
             e.causation_id, e.traceparent, e.tracestate, e.headers, coalesce(e.payload_kind, 'j'),
             e.payload, NULL, NULL, e.supersede)::inbox.message;
    IF num_nonnulls(e.visible_at_us, e.delay_ms, e.expires_at_us, e.ttl_ms) > 0 THEN
        r.visible_at := inbox.time_of(e.visible_at_us, nullif(e.delay_ms, 0), r.accepted_at);
        r.expires_at := inbox.time_of(e.expires_at_us, e.ttl_ms, r.accepted_at);
    END IF;
    INSERT INTO inbox.message VALUES (r.*) ON CONFLICT (id, tenant, inbox) DO NOTHING;
    IF NOT FOUND AND inbox.repeat_one(r, e.on_conflict) THEN
        RETURN false;
    END IF;

    IF r.key IS NULL THEN
        INSERT INTO inbox.ticket (first_seq, due_at, ready, weight, size, priority, inbox, tenant,
                                  seqs)
        VALUES (r.seq, greatest(r.visible_at, r.accepted_at),
                greatest(r.visible_at, r.accepted_at) <= least(r.accepted_at, cutoff),
                inbox.weight(r.payload, r.headers), 1, r.priority, p_inbox, r.tenant,
                multirange(inbox.one(r.seq)));
    ELSE
        INSERT INTO inbox.arrival (seq, due_at, priority, supersede, inbox, tenant, key)
        VALUES (r.seq, greatest(r.visible_at, r.accepted_at), r.priority, r.supersede IS TRUE,
                p_inbox, r.tenant, r.key);
    END IF;
    IF r.expires_at IS NOT NULL THEN
        PERFORM inbox.look_at(p_inbox, multirange(inbox.one(r.seq)), r.expires_at);
    END IF;
    counted := coalesce(CASE WHEN is_later THEN inbox.count_later(p_inbox) END,
                        inbox.count_first(p_inbox, CASE WHEN cutoff IS NULL THEN series END));
    counted := set_config('inbox.series_row', counted::text, true);
    RETURN true;
END $$;

-- Store a message unless its id is known. Returns 'accepted' or 'duplicate'. An invalid envelope
-- raises an error and is not quarantined, since the caller is there to handle the error. The
-- function runs as its owner, so that an application's role needs no privilege on any table.
--
-- One function serves json, jsonb and text, because with overloads a GRANT would have to list the
-- argument types. An untyped envelope arrives as text. The envelope is converted with concat and
-- never with a cast: the caller may own the envelope's type, and so its cast, which would then run
-- with the privileges of this function's owner.
CREATE OR REPLACE FUNCTION inbox.accept(inbox text, envelope anycompatible) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET standard_conforming_strings = on AS $$
DECLARE
    e inbox.envelope;
    given text COLLATE "C" := concat(envelope);
    problem text := CASE
        WHEN (octet_length(accept.inbox) BETWEEN 1 AND @LIMIT_INBOX@) IS NOT TRUE
            THEN 'an inbox''s name must be 1 to @LIMIT_INBOX@ bytes'
        WHEN octet_length(given) > @MESSAGE_DEFAULT_MAX_BYTES@
            THEN 'the envelope is longer than the limit of @MESSAGE_DEFAULT_MAX_BYTES@ bytes'
        WHEN given = '' OR json_typeof(given::json) <> 'object'
            THEN 'not an envelope, which is a JSON object' END;
BEGIN
    IF problem IS NULL THEN
        e := coalesce(CASE WHEN strpos(given, E'\\u') = 0 THEN inbox.read_usual(given) END,
                      inbox.read_envelope(given));
        problem := CASE
            WHEN e.payload IS NULL THEN 'no payload'
            WHEN e.id IS NULL THEN 'no id'
            WHEN e.visible_at_us IS NOT NULL AND e.delay_ms IS NOT NULL
                THEN 'delay is ambiguous: give visible_at or delay'
            WHEN e.expires_at_us IS NOT NULL AND e.ttl_ms IS NOT NULL
                THEN 'ttl is ambiguous: give expires_at or ttl'
            WHEN octet_length(e.headers) > @MESSAGE_MAX_HEADERS@
                THEN 'headers is longer than the limit of @MESSAGE_MAX_HEADERS@ bytes' END;
    END IF;
    IF problem IS NOT NULL THEN
        RETURN inbox.refuse(problem);
    END IF;
    RETURN CASE WHEN inbox.store_one(accept.inbox, e) THEN 'accepted' ELSE 'duplicate' END;
END $$;

-- Only its owner may call a newly created inbox.accept. But if it replaces the function of version
-- 1, which took only json, it gets exactly the grants that the old function had. If a user's view
-- or function depends on the old function, that is kept as inbox.accept_json, which calls the new
-- function with its caller's privileges.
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
