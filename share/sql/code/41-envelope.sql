-- Reading an envelope for inbox.accept. The rules are those of lib/message/envelope_parse.c, and
-- the limits those of lib/base/limits.h. tests/process/accept.bats compares the two readers.

CREATE FUNCTION inbox.refuse(why text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'inbox.accept: %', why USING ERRCODE = 'invalid_parameter_value';
END $$;

-- The text of a member that is a string or a number. An empty string counts as absent.
CREATE FUNCTION inbox.member_text(name text, token text, most integer) RETURNS text
LANGUAGE plpgsql STRICT AS $$
BEGIN
    IF left(token, 1) = '"' THEN
        token := nullif(token::json #>> '{}', '');
    ELSIF token !~ '^[-0-9]' THEN
        RETURN inbox.refuse(name || ' must be a string or a number');
    END IF;
    IF octet_length(token) > most THEN
        RETURN inbox.refuse(format('%s is longer than the limit of %s bytes', name, most));
    END IF;
    RETURN token;
END $$;

-- The bytes of a member that is a string, including any NUL.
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

-- A time in microseconds since 1970, in the forms that time_parse in lib/base/units.c accepts. A
-- cast to timestamptz would differ: it would accept 24:00, refuse an offset of 16 hours, and round
-- up both a fraction and a leap second.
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
    -- To the tools, 0 means that no time was given, so 0 becomes 1.
    RETURN CASE us WHEN 0 THEN 1 ELSE least(greatest(us, @TIME_FIRST_US@), @TIME_LAST_US@) END;
END $$;

-- A number and its unit, as milliseconds. This uses floating point, as the tools do, so that half a
-- millisecond is rounded the same way.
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

-- A member's JSON with its line breaks replaced by spaces. Raises an error if it is nested too
-- deep.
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

-- What an envelope says. A member that is absent is NULL.
CREATE TYPE inbox.envelope AS (
    id text,
    type text,
    tenant text,
    key text,
    content_type text,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    version text,
    headers text,
    payload_kind "char", -- NULL for JSON
    payload bytea,
    priority integer,
    visible_at_us bigint,
    delay_ms bigint,
    expires_at_us bigint,
    ttl_ms bigint,
    supersede boolean,
    on_conflict text
);

-- Add a member to `e`, other than those that inbox.read_envelope reads itself. Returns NULL if the
-- member's name is not known.
CREATE FUNCTION inbox.read_member(e inbox.envelope, name text, token text) RETURNS inbox.envelope
LANGUAGE plpgsql AS $$
BEGIN
    e.id := e.id; -- a NULL record becomes a record of NULLs
    CASE name
    WHEN 'tenant' THEN e.tenant := inbox.member_text(name, token, @LIMIT_TENANT@);
    WHEN 'key' THEN e.key := inbox.member_text(name, token, @LIMIT_KEY@);
    WHEN 'content_type' THEN e.content_type := inbox.member_text(name, token, @LIMIT_OTHER_TEXT@);
    WHEN 'correlation_id' THEN
        e.correlation_id := inbox.member_text(name, token, @LIMIT_OTHER_TEXT@);
    WHEN 'causation_id' THEN e.causation_id := inbox.member_text(name, token, @LIMIT_OTHER_TEXT@);
    WHEN 'traceparent' THEN e.traceparent := inbox.member_text(name, token, @LIMIT_OTHER_TEXT@);
    WHEN 'tracestate' THEN e.tracestate := inbox.member_text(name, token, @LIMIT_OTHER_TEXT@);
    WHEN 'version' THEN
        e.version := CASE WHEN inbox.member_text(name, token, @LIMIT_VERSION@) IS NOT NULL
                          THEN token END;
    WHEN 'priority' THEN e.priority := inbox.member_priority(token);
    WHEN 'visible_at' THEN e.visible_at_us := inbox.member_time_us(name, token);
    WHEN 'delay' THEN e.delay_ms := inbox.member_duration_ms(name, token);
    WHEN 'expires_at' THEN e.expires_at_us := inbox.member_time_us(name, token);
    WHEN 'ttl' THEN e.ttl_ms := inbox.member_duration_ms(name, token);
    WHEN 'supersede' THEN
        PERFORM inbox.refuse('supersede must be true or false')
        WHERE token NOT IN ('true', 'false');
        e.supersede := nullif(token = 'true', false);
    WHEN 'on_conflict' THEN
        e.on_conflict := inbox.member_text(name, token, @LIMIT_OTHER_TEXT@);
        PERFORM inbox.refuse('on_conflict must be keep or drop')
        WHERE e.on_conflict NOT IN ('keep', 'drop');
    WHEN 'headers' THEN
        PERFORM inbox.refuse('headers must be an object') WHERE left(token, 1) <> '{';
        e.headers := inbox.member_json(name, token);
    WHEN 'payload', 'payload_text', 'payload_base64' THEN
        IF e.payload IS NOT NULL THEN
            PERFORM inbox.refuse(name || ' is a second payload, and only one is allowed');
        ELSIF name = 'payload_text' THEN
            e.payload := inbox.member_bytes(name, token);
            e.payload_kind := 't';
        ELSE
            e.payload := inbox.member_base64(token);
            e.payload_kind := 'b';
        END IF;
    WHEN 'inbox', 'seq', 'attempt', 'accepted_at', 'state', 'reason', 'dead_at', 'done_at', 'errors',
         'result', 'original_payload', 'original_payload_text', 'original_payload_base64' THEN
        token := inbox.member_json(name, token); -- it is not kept, but may be nested too deep
    ELSE
        RETURN NULL;
    END CASE;
    RETURN e;
END $$;

-- The names of an envelope's members, spelled exactly as they were written. The only spelling that
-- is lost in decoding a masked name is an escaped slash, so that is hidden too.
CREATE FUNCTION inbox.spelled_names(envelope text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT array_agg(inbox.unmask(replace(to_json(name)::text, '~s', E'\\/')))
    FROM json_object_keys(replace(inbox.mask(envelope), E'\\/', '~s')::json) name
$$;

-- The members that most envelopes have, as they are written.
CREATE TYPE inbox.usual_members AS (id json, type json, tenant json, key json, payload json);

-- A fast path that gives the result of inbox.read_envelope at half the cost, since it starts no SQL
-- statement. The envelope must have no \u. Returns NULL unless the envelope has only the usual
-- members, each at most once. That is the case exactly when those members and spaces account for
-- its whole length.
CREATE FUNCTION inbox.read_usual(envelope text) RETURNS inbox.envelope LANGUAGE plpgsql AS $$
DECLARE
    given inbox.usual_members := json_populate_record(NULL::inbox.usual_members, envelope::json);
    e inbox.envelope;
BEGIN
    IF octet_length(replace(envelope, ' ', '')) <> octet_length(replace(concat(
        '{', '"id":' || given.id || ',', '"type":' || given.type || ',',
        '"tenant":' || given.tenant || ',', '"key":' || given.key || ',',
        '"payload":' || given.payload || ','), ' ', ''))
    THEN
        RETURN NULL;
    END IF;
    e.id := inbox.member_text('id', given.id::text, @LIMIT_ID@);
    e.type := inbox.member_text('type', given.type::text, @LIMIT_TYPE@);
    e.tenant := inbox.member_text('tenant', given.tenant::text, @LIMIT_TENANT@);
    e.key := inbox.member_text('key', given.key::text, @LIMIT_KEY@);
    e.payload := convert_to(inbox.member_json('payload', given.payload::text), 'UTF8');
    RETURN e;
END $$;

-- Read an envelope, which must be a valid JSON object. The commonest members are read here and not
-- in inbox.read_member, which saves a call and two copies of the record for each.
CREATE FUNCTION inbox.read_envelope(envelope text) RETURNS inbox.envelope
LANGUAGE plpgsql AS $$
DECLARE
    e inbox.envelope;
    masks boolean := strpos(envelope, E'\\') > 0 OR strpos(envelope, '~') > 0;
    masked text;
    name text;
    token text;
    place integer := 0;
    spelled text[];
    extended inbox.envelope;
    seen text[];
    extras text;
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
        IF name = 'payload' AND e.payload IS NULL THEN
            e.payload := convert_to(inbox.member_json(name, token), 'UTF8');
        ELSIF token = 'null' AND name <> 'payload' THEN
            CONTINUE;
        ELSIF name = 'id' THEN
            e.id := inbox.member_text(name, token, @LIMIT_ID@);
        ELSIF name = 'type' THEN
            e.type := inbox.member_text(name, token, @LIMIT_TYPE@);
        ELSE
            extended := inbox.read_member(e, name, token);
            IF num_nulls(extended) = 1 THEN -- IS NULL would hold for a record of NULLs too
                IF strpos(masked, '/') > 0 THEN
                    spelled := coalesce(spelled, inbox.spelled_names(envelope));
                END IF;
                extras := concat(extras, ',',
                                 coalesce(spelled[place], inbox.unmask(to_json(masked)::text)), ':',
                                 inbox.member_json(name, token));
                CONTINUE;
            END IF;
            e := extended;
        END IF;
        IF name = ANY (seen) THEN
            PERFORM inbox.refuse(name || ' is given twice');
        END IF;
        seen := seen || name;
    END LOOP;
    IF extras IS NOT NULL THEN
        token := btrim(left(substr(coalesce(e.headers, '{}'), 2), -1), E' \t');
        e.headers := '{' || ltrim(token || extras, ',') || '}';
    END IF;
    RETURN e;
END $$;
