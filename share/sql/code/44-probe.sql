-- An ingester's checks: whether anything can be stored, and that its source is alive.

-- Record that an ingester's source is ready or delivering and, with `p_refused`, that the source
-- has refused input.
CREATE FUNCTION inbox.check_in(p_inbox text, p_refused boolean = false) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO inbox.source_check_in AS known (inbox, seen_at, refused_at)
    VALUES (p_inbox, clock_timestamp(), CASE WHEN p_refused THEN clock_timestamp() END)
    ON CONFLICT (inbox) DO UPDATE
    SET seen_at = excluded.seen_at, refused_at = coalesce(excluded.refused_at, known.refused_at);
END $$;

-- An incompressible JSON string of about `bytes` bytes.
CREATE FUNCTION inbox.random_payload(bytes integer) RETURNS bytea LANGUAGE sql AS $$
    SELECT convert_to('"' || string_agg(encode(sha256(uuid_send(gen_random_uuid())), 'base64'), '')
                          || '"', 'UTF8')
    FROM generate_series(1, bytes / 44)
$$;

-- Store a batch and roll it back, so that this call fails on any problem that would fail every
-- batch. Returns the name under which a source keeps its position for this inbox. With
-- `p_expected`, an inbox that has never had a check-in gets one, so that a source that never
-- becomes ready is noticed as missing.
--
-- The batch writes to every table that a batch can write to: its messages share a key, the first is
-- quarantined, and the last conflicts with the one before it. A full disk refuses only new pages,
-- so the small payloads fill more than a page of inbox.message, and the large payload fills several
-- pages of its TOAST table.
CREATE FUNCTION inbox.probe(p_inbox text, p_expected boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    unused text := 'invalid-' || gen_random_uuid();
BEGIN
    PERFORM inbox.create_inbox(p_inbox);
    BEGIN
        PERFORM inbox.store(p_inbox, (
            SELECT inbox.batch_of(
                ids => array_agg(unused || least(n, 7)),
                keys => array_agg(unused),
                payloads => array_agg(inbox.random_payload(CASE n WHEN 2 THEN 32768 ELSE 1500 END)),
                ttl_ms => array_agg(1::bigint),
                faults => array_agg(CASE n WHEN 1 THEN 'a probe' END))
            FROM generate_series(1, 8) n), false);
        PERFORM inbox.check_in(p_inbox);
        SET CONSTRAINTS ALL IMMEDIATE;
        RAISE SQLSTATE 'IB000';
    EXCEPTION WHEN SQLSTATE 'IB000' THEN
        NULL;
    END;
    IF p_expected THEN
        INSERT INTO inbox.source_check_in (inbox, seen_at) VALUES (p_inbox, clock_timestamp())
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN (SELECT concat_ws('/', current_database(), name, left(mark::text, 8))
            FROM inbox.inbox WHERE name = p_inbox);
END $$;
