-- A reader is a role that may select from inbox.messages, but has no rights on the tables. A look
-- is a statement of a read-only command, from share/sql/looks. A reader runs each look through a
-- function that has the owner's rights.

-- Raise unless the caller may select from inbox.messages, and make the transaction read-only. In a
-- look's function current_user is the owner, so this checks the session's own role.
CREATE FUNCTION inbox.admit_reader() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    reader name := coalesce(nullif(current_setting('role'), 'none')::name, session_user);
BEGIN
    IF NOT has_table_privilege(reader, 'inbox.messages', 'SELECT') THEN
        RAISE 'permission denied for view messages' USING ERRCODE = 'insufficient_privilege';
    END IF;
    PERFORM set_config('transaction_read_only', 'on', true);
END $$;

-- lib/store/look.c calls this for each statement, once the rest of the code is installed. The
-- function takes the statement's parameters, and returns each of its rows as one record.
CREATE FUNCTION inbox.define_look(p_name text, p_statement text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    signature text;
BEGIN
    EXECUTE 'PREPARE inbox_look AS ' || p_statement;
    SELECT format('inbox.%I(%s)', p_name, array_to_string(parameter_types, ','))
    INTO signature FROM pg_prepared_statements WHERE name = 'inbox_look';
    DEALLOCATE inbox_look;
    EXECUTE format('CREATE FUNCTION %s RETURNS SETOF record LANGUAGE sql STABLE SECURITY DEFINER
                    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
                    AS %L', signature, E'SELECT inbox.admit_reader();\n' || p_statement);
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', signature);
    UPDATE inbox.schema_version
    SET code_objects = ('FUNCTION IF EXISTS ' || signature) || code_objects
    WHERE code_objects IS NOT NULL;
END $$;

-- Every tool begins by reading the version.
GRANT SELECT ON inbox.schema_version TO PUBLIC;
