-- Reading an envelope for inbox.accept. The rules are those of lib/message/envelope_parse.c, and a
-- test holds the two to each other.

CREATE FUNCTION inbox.refuse(why text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'inbox.accept: %', why USING ERRCODE = 'invalid_parameter_value';
END $$;

-- A member that is a string, or a number taken as its text. An empty one is absent.
CREATE FUNCTION inbox.member_text(name text, token text, most integer) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    result text := token;
BEGIN
    IF left(token, 1) = '"' THEN
        result := token::json #>> '{}';
    ELSIF token !~ '^[-0-9]' THEN
        RETURN inbox.refuse(name || ' must be a string or a number');
    END IF;
    IF octet_length(result) > most THEN
        RETURN inbox.refuse(format('%s is longer than the limit of %s bytes', name, most));
    END IF;
    RETURN nullif(result, '');
END $$;

-- A string's bytes, NUL included.
CREATE FUNCTION inbox.member_bytes(name text, token text) RETURNS bytea LANGUAGE plpgsql AS $$
BEGIN
    IF left(token, 1) <> '"' THEN
        RETURN inbox.refuse(name || ' must be a string');
    END IF;
    RETURN (SELECT coalesce(string_agg(
                convert_to(('"' || inbox.unmask(piece) || '"')::json #>> '{}', 'UTF8'),
                decode('00', 'hex')), '')
            FROM string_to_table(inbox.mask(substr(token, 2, length(token) - 2)), '~u0000') piece);
END $$;

CREATE FUNCTION inbox.member_base64(token text) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    digits text := translate(encode(inbox.member_bytes('payload_base64', token), 'escape'),
                             E' \t\r\n', '');
BEGIN
    IF digits !~ '^[A-Za-z0-9+/]*={0,2}$' OR length(digits) % 4 <> 0 THEN
        RETURN inbox.refuse('payload_base64 is not padded base64 in the standard alphabet');
    END IF;
    RETURN decode(digits, 'base64');
END $$;

CREATE FUNCTION inbox.member_time_us(name text, token text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    given text := inbox.member_text(name, token, 1024);
BEGIN
    IF given !~* '^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$' THEN
        RETURN inbox.refuse(name || ' must be an RFC 3339 time with its zone, such as '
                                    '2026-01-31T09:00:00Z');
    END IF;
    RETURN extract(epoch FROM given::timestamptz) * 1000000;
END $$;

CREATE FUNCTION inbox.member_duration_ms(name text, token text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    given text := inbox.member_text(name, token, 1024);
    total numeric;
BEGIN
    IF given ~ '^(\d+\.?\d*|\.\d+)$' THEN
        total := given::numeric * 1000;
    ELSIF given ~ '^((\d+\.?\d*|\.\d+) *(ms|s|m|h|d) *)+$' THEN
        SELECT sum(part[1]::numeric * CASE part[2] WHEN 'ms' THEN 1 WHEN 's' THEN 1000
                   WHEN 'm' THEN 60000 WHEN 'h' THEN 3600000 ELSE 86400000 END)
        INTO total FROM regexp_matches(given, '([\d.]+) *(ms|s|m|h|d)', 'g') part;
    END IF;
    IF given IS NOT NULL AND (total <= 36500 * 86400000::bigint) IS NOT TRUE THEN
        RETURN inbox.refuse(name || ' must be a duration such as 250ms, 30s or 1h30m, within '
                                    '100 years');
    END IF;
    RETURN total;
END $$;

CREATE FUNCTION inbox.member_priority(token text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    digits text := substring(token FROM '^"?([-+]?\d{1,18})(?:[.]0+)?"?$');
BEGIN
    IF (digits::bigint BETWEEN -2147483648 AND 2147483647) IS NOT TRUE THEN
        RETURN inbox.refuse('priority must be a whole number that fits in 32 bits');
    END IF;
    RETURN digits;
END $$;

-- JSON on one line, if it is not nested past the limit.
CREATE FUNCTION inbox.member_json(name text, token text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    IF octet_length(token) > 2000 THEN
        IF EXISTS (SELECT FROM (
            SELECT sum(CASE WHEN mark IN ('[', '{') THEN 1 ELSE -1 END)
                       OVER (ROWS UNBOUNDED PRECEDING) AS depth
            FROM string_to_table(regexp_replace(replace(inbox.mask(token), E'\\"', ''),
                                                '"[^"]*"|[^][{}"]+', '', 'g'), NULL) mark) marks
            WHERE depth > 1000)
        THEN
            RETURN inbox.refuse(name || ' is nested deeper than the limit of 1000');
        END IF;
    END IF;
    RETURN replace(replace(replace(token, E'\r\n', ' '), E'\n', ' '), E'\r', ' ');
END $$;

-- Add one member to a batch of one. False if its name is not known.
CREATE FUNCTION inbox.read_member(INOUT b inbox.batch, name text, token text, OUT known boolean)
LANGUAGE plpgsql AS $$
BEGIN
    known := true;
    IF name IN ('payload', 'payload_text', 'payload_base64') AND b.payloads IS NOT NULL THEN
        PERFORM inbox.refuse(name || ' is a second payload, and only one is allowed');
    END IF;
    CASE name
    WHEN 'id' THEN b.ids := ARRAY[inbox.member_text(name, token, 1024)];
    WHEN 'payload' THEN b.payloads := ARRAY[convert_to(inbox.member_json(name, token), 'UTF8')];
    WHEN 'type' THEN b.types := ARRAY[inbox.member_text(name, token, 255)];
    WHEN 'tenant' THEN b.tenants := ARRAY[inbox.member_text(name, token, 255)];
    WHEN 'key' THEN b.keys := ARRAY[inbox.member_text(name, token, 1024)];
    WHEN 'content_type' THEN b.content_types := ARRAY[inbox.member_text(name, token, 1024)];
    WHEN 'correlation_id' THEN b.correlation_ids := ARRAY[inbox.member_text(name, token, 1024)];
    WHEN 'causation_id' THEN b.causation_ids := ARRAY[inbox.member_text(name, token, 1024)];
    WHEN 'traceparent' THEN b.traceparents := ARRAY[inbox.member_text(name, token, 1024)];
    WHEN 'tracestate' THEN b.tracestates := ARRAY[inbox.member_text(name, token, 1024)];
    WHEN 'version' THEN
        b.versions := ARRAY[CASE WHEN inbox.member_text(name, token, 253) IS NOT NULL THEN token END];
    WHEN 'priority' THEN b.priorities := ARRAY[inbox.member_priority(token)];
    WHEN 'visible_at' THEN b.visible_at_us := ARRAY[inbox.member_time_us(name, token)];
    WHEN 'delay' THEN b.delay_ms := ARRAY[inbox.member_duration_ms(name, token)];
    WHEN 'expires_at' THEN
        -- The tools take 0 for no time at all.
        b.expires_at_us := array_replace(ARRAY[inbox.member_time_us(name, token)], '0', '1');
    WHEN 'ttl' THEN b.ttl_ms := ARRAY[inbox.member_duration_ms(name, token)];
    WHEN 'supersede' THEN
        PERFORM inbox.refuse('supersede must be true or false')
        WHERE token NOT IN ('true', 'false');
        b.supersedes := ARRAY[CASE token WHEN 'true' THEN 1 END];
    WHEN 'on_conflict' THEN
        b.on_conflicts := ARRAY[inbox.member_text(name, token, 1024)];
        PERFORM inbox.refuse('on_conflict must be keep or drop')
        WHERE b.on_conflicts[1] NOT IN ('keep', 'drop');
    WHEN 'headers' THEN
        PERFORM inbox.refuse('headers must be an object') WHERE left(token, 1) <> '{';
        b.headers := ARRAY[inbox.member_json(name, token)];
    WHEN 'payload_text' THEN
        b.payloads := ARRAY[inbox.member_bytes(name, token)];
        b.payload_kinds := '{t}';
    WHEN 'payload_base64' THEN
        b.payloads := ARRAY[inbox.member_base64(token)];
        b.payload_kinds := '{b}';
    ELSE
        known := name IN ('inbox', 'seq', 'attempt', 'accepted_at', 'state', 'reason', 'dead_at',
                          'done_at', 'errors', 'result', 'original_payload',
                          'original_payload_text', 'original_payload_base64');
    END CASE;
END $$;

CREATE FUNCTION inbox.read_envelope(envelope json) RETURNS inbox.batch
LANGUAGE plpgsql AS $$
DECLARE
    b inbox.batch;
    masked text;
    name text;
    token text;
    member record;
    seen text[] := '{}';
    extras text := '';
BEGIN
    FOR masked, token IN SELECT * FROM json_each(inbox.mask(envelope::text)::json) LOOP
        name := masked;
        IF strpos(masked, '~u') > 0 AND masked ~ '^([a-z0-9_]|~u00[3-7][0-9a-fA-F])+$' THEN
            name := ('"' || inbox.unmask(masked) || '"')::json #>> '{}';
        END IF;
        token := inbox.unmask(token);
        CONTINUE WHEN token = 'null' AND name <> 'payload';
        member := inbox.read_member(b, name, token);
        b := member.b;
        IF NOT member.known THEN
            extras := extras || ',' || inbox.unmask(to_json(masked)::text) || ':' ||
                      inbox.member_json(name, token);
        ELSIF name = ANY (seen) THEN
            PERFORM inbox.refuse(name || ' is given twice');
        ELSE
            seen := seen || name;
        END IF;
    END LOOP;
    IF extras <> '' THEN
        token := btrim(left(substr(coalesce(b.headers[1], '{}'), 2), -1), E' \t');
        b.headers := ARRAY['{' || ltrim(token || extras, ',') || '}'];
    END IF;
    RETURN b;
END $$;
