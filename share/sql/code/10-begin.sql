-- The code: types, functions, triggers and the view. These files are edited in place, and are
-- applied in order, after the migrations, whenever CODE_REVISION in lib/store/schema.c is above the
-- stored one.
--
-- All of the old code is dropped first, except for the objects that users may have granted or built
-- on: inbox.accept, the view inbox.messages, and inbox.ticket_state, which the view calls. Those
-- are made with CREATE OR REPLACE. The schema may hold users' own objects too, so ours are listed
-- in inbox.schema_version.code_objects, which 90-end.sql writes.
DO $$
DECLARE
    object text;
BEGIN
    FOR object IN SELECT unnest(code_objects) FROM inbox.schema_version LOOP
        EXECUTE 'DROP ' || object;
    END LOOP;
    PERFORM set_config('inbox.older_functions', ARRAY(
                SELECT oid FROM pg_proc WHERE pronamespace = 'inbox'::regnamespace)::text, true),
            set_config('inbox.older_types', ARRAY(
                SELECT oid FROM pg_type WHERE typnamespace = 'inbox'::regnamespace)::text, true);
END $$;
