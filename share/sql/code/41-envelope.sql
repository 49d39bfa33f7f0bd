-- Reading an envelope for inbox.accept. The rules are those of lib/message/envelope_parse.c, and
-- the limits those of lib/base/limits.h. tests/process/accept.bats compares the two readers.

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

-- The forms are those of time_parse in lib/base/units.c. A cast to timestamptz would take 24:00,
-- refuse an offset of 16 hours, and round both a fraction and a leap second up.
CREATE FUNCTION inbox.member_time_us(name text, token text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    given text := inbox.member_text(name, token, @LIMIT_OTHER_TEXT@);
    day text := left(given, CASE substr(given, 5, 1) WHEN '-' THEN 10 ELSE 8 END);
    clock text := translate(substr(given, length(day) + 2), ',: Zz', '.'); -- as 090000.5+0100
    zone text := ltrim(clock, '0123456789.');
    us bigint;
BEGIN
    IF given IS NULL THEN
        RETURN NULL;
    ELSIF given !~ '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8})[Tt ](?:[01][0-9]|2[0-3])'
                   '(?::[0-5][0-9]:|[0-5][0-9])(?:[0-5][0-9]|60)(?:[.,][0-9]+)?'
                   ' ?(?:[Zz]|[-+](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?)$' THEN
        RETURN inbox.refuse(name || ' must be an RFC 3339 time with its zone, such as '
                                    '2026-01-31T09:00:00Z');
    END IF;
    us := ((day::date - date '1970-01-01') * 86400::bigint + left(clock, 2)::integer * 3600
           + substr(clock, 3, 2)::integer * 60 + least(substr(clock, 5, 2)::integer, 59)
           - CASE zone WHEN '' THEN 0 ELSE left(zone, 3)::integer * 3600
                  + (left(zone, 1) || '0' || substr(zone, 4))::integer * 60 END) * 1000000
          + rpad(substr(left(clock, length(clock) - length(zone)), 8), 6, '0')::integer;
    -- The tools take 0 for no time at all.
    RETURN CASE us WHEN 0 THEN 1 ELSE least(greatest(us, @TIME_FIRST_US@), @TIME_LAST_US@) END;
END $$;

-- In floating point, as the tools count, so that half a millisecond is rounded the same way.
CREATE FUNCTION inbox.quantity_ms(digits text, unit text) RETURNS float8
LANGUAGE sql IMMUTABLE AS $$
    SELECT least(greatest(digits::numeric, 1e-30), 1e30)::float8 *
           CASE unit WHEN 'ms' THEN 1 WHEN 's' THEN 1000 WHEN 'm' THEN 60000 WHEN 'h' THEN 3600000
                     ELSE 86400000 END
$$;

CREATE FUNCTION inbox.member_duration_ms(name text, token text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    given text := inbox.member_text(name, token, @LIMIT_OTHER_TEXT@);
    total float8;
BEGIN
    IF given ~ '^([0-9]+[.]?[0-9]*|[.][0-9]+)$' THEN
        total := inbox.quantity_ms(given, 's');
    ELSIF given ~ '^(([0-9]+[.]?[0-9]*|[.][0-9]+) *(ms|s|m|h|d) *)+$' THEN
        SELECT sum(inbox.quantity_ms(part[1], part[2]))
        INTO total FROM regexp_matches(given, '([0-9.]+) *(ms|s|m|h|d)', 'g') part;
    END IF;
    IF given IS NOT NULL AND (total <= @DURATION_MAX_MS@) IS NOT TRUE THEN
        RETURN inbox.refuse(name || ' must be a duration such as 250ms, 30s or 1h30m, within '
                                    '100 years');
    END IF;
    RETURN floor(total + 0.5);
END $$;

CREATE FUNCTION inbox.member_priority(token text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    given text := inbox.member_text('priority', token, @LIMIT_OTHER_TEXT@);
BEGIN
    IF given ~ '^[-+]?[0-9]+(?:[.]0+)?$' THEN
        IF given::numeric BETWEEN -2147483648 AND 2147483647 THEN
            RETURN given::numeric;
        END IF;
    END IF;
    RETURN inbox.refuse('priority must be a whole number that fits in 32 bits');
END $$;

-- JSON on one line, if it is not nested past the limit.
CREATE FUNCTION inbox.member_json(name text, token text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    IF octet_length(token) > 2 * @SCAN_MAX_DEPTH@ THEN
        IF EXISTS (SELECT FROM (
            SELECT sum(CASE WHEN mark IN ('[', '{') THEN 1 ELSE -1 END)
                       OVER (ROWS UNBOUNDED PRECEDING) AS depth
            FROM string_to_table(regexp_replace(replace(inbox.mask(token), E'\\"', ''),
                                                '"[^"]*"|[^][{}"]+', '', 'g'), NULL) mark) marks
            WHERE depth > @SCAN_MAX_DEPTH@)
        THEN
            RETURN inbox.refuse(name || ' is nested deeper than the limit of @SCAN_MAX_DEPTH@');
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
    WHEN 'id' THEN b.ids := ARRAY[inbox.member_text(name, token, @LIMIT_ID@)];
    WHEN 'payload' THEN b.payloads := ARRAY[convert_to(inbox.member_json(name, token), 'UTF8')];
    WHEN 'type' THEN b.types := ARRAY[inbox.member_text(name, token, @LIMIT_TYPE@)];
    WHEN 'tenant' THEN b.tenants := ARRAY[inbox.member_text(name, token, @LIMIT_TENANT@)];
    WHEN 'key' THEN b.keys := ARRAY[inbox.member_text(name, token, @LIMIT_KEY@)];
    WHEN 'content_type' THEN
        b.content_types := ARRAY[inbox.member_text(name, token, @LIMIT_OTHER_TEXT@)];
    WHEN 'correlation_id' THEN
        b.correlation_ids := ARRAY[inbox.member_text(name, token, @LIMIT_OTHER_TEXT@)];
    WHEN 'causation_id' THEN
        b.causation_ids := ARRAY[inbox.member_text(name, token, @LIMIT_OTHER_TEXT@)];
    WHEN 'traceparent' THEN
        b.traceparents := ARRAY[inbox.member_text(name, token, @LIMIT_OTHER_TEXT@)];
    WHEN 'tracestate' THEN
        b.tracestates := ARRAY[inbox.member_text(name, token, @LIMIT_OTHER_TEXT@)];
    WHEN 'version' THEN
        b.versions := ARRAY[
            CASE WHEN inbox.member_text(name, token, @LIMIT_VERSION@) IS NOT NULL THEN token END];
    WHEN 'priority' THEN b.priorities := ARRAY[inbox.member_priority(token)];
    WHEN 'visible_at' THEN b.visible_at_us := ARRAY[inbox.member_time_us(name, token)];
    WHEN 'delay' THEN b.delay_ms := ARRAY[inbox.member_duration_ms(name, token)];
    WHEN 'expires_at' THEN b.expires_at_us := ARRAY[inbox.member_time_us(name, token)];
    WHEN 'ttl' THEN b.ttl_ms := ARRAY[inbox.member_duration_ms(name, token)];
    WHEN 'supersede' THEN
        PERFORM inbox.refuse('supersede must be true or false')
        WHERE token NOT IN ('true', 'false');
        b.supersedes := ARRAY[CASE token WHEN 'true' THEN 1 END];
    WHEN 'on_conflict' THEN
        b.on_conflicts := ARRAY[inbox.member_text(name, token, @LIMIT_OTHER_TEXT@)];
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
        IF known THEN
            token := inbox.member_json(name, token); -- it is not kept, but may be nested too deep
        END IF;
    END CASE;
END $$;

-- An envelope's names as they are written. Decoding a masked name loses only the escape of a slash.
CREATE FUNCTION inbox.spelled_names(envelope text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT array_agg(inbox.unmask(replace(to_json(name)::text, '~s', E'\\/')))
    FROM json_object_keys(replace(inbox.mask(envelope), E'\\/', '~s')::json) name
$$;

-- `envelope` is a valid JSON object.
CREATE FUNCTION inbox.read_envelope(envelope text) RETURNS inbox.batch
LANGUAGE plpgsql AS $$
DECLARE
    b inbox.batch;
    masks boolean := strpos(envelope, E'\\') > 0 OR strpos(envelope, '~') > 0;
    masked text;
    name text;
    token text;
    place integer := 0;
    spelled text[];
    member record;
    seen text[] := '{}';
    extras text := '';
BEGIN
    FOR masked, token IN
        SELECT * FROM json_each(CASE WHEN masks THEN inbox.mask(envelope) ELSE envelope END::json)
    LOOP
        place := place + 1;
        name := masked;
        IF masks THEN
            token := inbox.unmask(token);
            IF strpos(masked, '~u') > 0 AND masked ~ '^([a-z0-9_]|~u00[3-7][0-9a-fA-F])+$' THEN
                name := ('"' || inbox.unmask(masked) || '"')::json #>> '{}';
            END IF;
        END IF;
        CONTINUE WHEN token = 'null' AND name <> 'payload';
        member := inbox.read_member(b, name, token);
        b := member.b;
        IF NOT member.known THEN
            IF strpos(masked, '/') > 0 THEN
                spelled := coalesce(spelled, inbox.spelled_names(envelope));
            END IF;
            extras := extras || ',' || coalesce(spelled[place], inbox.unmask(to_json(masked)::text))
                      || ':' || inbox.member_json(name, token);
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
