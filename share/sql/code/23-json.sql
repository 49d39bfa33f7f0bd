-- Reading stored JSON, which may hold what PostgreSQL's own functions refuse.

-- PostgreSQL refuses to take apart JSON that holds \u0000 or half of a surrogate pair, which a
-- payload may. So each \u is hidden while an object is split, and put back after.
CREATE FUNCTION inbox.mask(token text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(replace(replace(token, '~', '~t'), E'\\\\', '~b'), E'\\u', '~u')
$$;

CREATE FUNCTION inbox.unmask(token text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(replace(replace(token, '~u', E'\\u'), '~b', E'\\\\'), '~t', '~')
$$;

-- The value of the header `tenant-id`, however its name is spelled. This is a header that was not
-- trusted to set the message's tenant. The value is returned as inbox.mask leaves it.
CREATE FUNCTION inbox.tenant_header(headers text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF (headers ILIKE '%tenant%') IS NOT TRUE THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT string_agg(value, ' ') FROM json_each_text(inbox.mask(headers)::json)
            WHERE translate(lower(key COLLATE "C"), '-_', '') = 'tenantid' AND value <> '');
END $$;

-- A normal form of a JSON payload, which is equal for two payloads exactly when their tokens are.
-- json_strip_nulls is the quick way to drop whitespace, but it would also respell escapes and drop
-- nulls, so both are first rewritten in ways that keep different texts different. A stored payload
-- has no line breaks, so only spaces and tabs are looked for.
CREATE FUNCTION inbox.tokens(payload bytea) RETURNS bytea LANGUAGE plpgsql STABLE AS $$
DECLARE
    plain text := inbox.mask(convert_from(payload, 'UTF8'));
BEGIN
    plain := replace(replace(plain, E'\\"', '~q'), E'\\', '~e');
    plain := replace(replace(plain, '-0E-', '-0E-1'), 'null', '-0E-0');
    IF strpos(plain, ' ') > 0 OR strpos(plain, E'\t') > 0 THEN
        plain := json_strip_nulls(plain::json);
    END IF;
    RETURN convert_to(plain, 'UTF8');
END $$;
