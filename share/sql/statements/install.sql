-- The start of the one transaction that installs or upgrades the schema. It has no time limit, but
-- waits only briefly for a table's lock, since every other session would queue behind it. If that
-- wait times out, the tool tries again.
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL standard_conforming_strings = on;
SET LOCAL synchronous_commit = on;
SET LOCAL statement_timeout = 0;
SET LOCAL lock_timeout = 0;
SET LOCAL client_min_messages = warning;

-- Tools that arrive together take turns. Whichever role installs the objects, they belong to the
-- schema's owner, so that each member of the owning role can use them.
DO $$
DECLARE
    owner regrole;
    installer regrole;
    object text;
BEGIN
    PERFORM set_config(name, '0', true) FROM pg_settings WHERE name = 'transaction_timeout';
    PERFORM pg_advisory_xact_lock(1229865560, 0);
    SET LOCAL lock_timeout = '500ms';

    -- IF NOT EXISTS would need the right to create a schema even where one was made for us.
    IF to_regnamespace('inbox') IS NULL THEN
        EXECUTE format('CREATE SCHEMA inbox AUTHORIZATION %s', (
            SELECT CASE WHEN pg_has_role(datdba, 'USAGE') AND NOT rolsuper
                        THEN datdba ELSE r.oid END::regrole
            FROM pg_database, pg_roles r
            WHERE datname = current_database() AND rolname = current_user));
    END IF;
    owner := (SELECT nspowner FROM pg_namespace WHERE nspname = 'inbox');
    installer := coalesce((SELECT relowner FROM pg_class
                           WHERE oid = to_regclass('inbox.schema_version')),
                          (SELECT oid FROM pg_roles WHERE rolname = current_user));

    IF NOT pg_has_role(installer, owner, 'USAGE') THEN
        owner := installer; -- the installer is only allowed to create objects in another's schema
    ELSIF installer <> owner AND to_regclass('inbox.schema_version') IS NOT NULL THEN
        -- The objects of version 1 belong to the member that installed them. Give them to the
        -- owner.
        FOREACH object IN ARRAY '{schema_version, inbox, worker, key, message, ticket, lease,
            blocked, dead, finished, failure, original, tally, erasing, seq, place, messages}'::text[]
        LOOP
            EXECUTE format('ALTER TABLE IF EXISTS inbox.%I OWNER TO %s', object, owner);
        END LOOP;
        EXECUTE format('ALTER FUNCTION %s OWNER TO %s',
                       coalesce(to_regprocedure('inbox.accept(text, anycompatible)'),
                                to_regprocedure('inbox.accept(text, json)')), owner);
        EXECUTE format('ALTER FUNCTION inbox.ticket_state(timestamptz, integer, integer)
                        OWNER TO %s', owner);
    END IF;
    EXECUTE format('SET LOCAL ROLE %s', owner);
END $$;

CREATE TABLE IF NOT EXISTS inbox.schema_version (
    version integer PRIMARY KEY,
    oldest_tools integer NOT NULL, -- tools that know only an older version must refuse to run
    installed_at timestamptz NOT NULL DEFAULT now()
);
