DO $$
DECLARE
    accept regprocedure := 'inbox.accept(text, anycompatible)';
    functions regprocedure[] := ARRAY(
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'inbox'::regnamespace
          AND oid <> ALL (current_setting('inbox.older_functions')::oid[]));
    types regtype[] := ARRAY(
        SELECT reltype FROM pg_class
        WHERE relnamespace = 'inbox'::regnamespace AND relkind = 'c'
          AND reltype <> ALL (current_setting('inbox.older_types')::oid[]));
    signature regprocedure;
BEGIN
    -- Statistics on a queue are always wrong, and a caller's settings are unknown. So each PL/pgSQL
    -- function gets settings of its own, under which plans are made once and use indexes and nested
    -- loops. Changing settings costs as much as a small statement, so the busiest inner functions,
    -- listed here, keep their caller's settings. inbox.accept is always included, because CREATE OR
    -- REPLACE has cleared its settings, even search_path.
    FOR signature IN
        SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
        WHERE p.oid = ANY ((functions || accept)::oid[]) AND l.lanname = 'plpgsql'
          AND p.proname NOT IN (
              'size', 'count', 'member_text', 'member_json', 'read_member',
              'member_time_us', 'member_duration_ms', 'member_priority', 'read_usual',
              'read_envelope', 'next_seqs', 'insert_new', 'admit', 'create_inbox', 'tenant_header',
              'tokens', 'digest', 'digests', 'classify_repeat', 'keep_conflict', 'fence',
              'next_scheduled', 'first_ready', 'wait_for_ready', 'ready_until', 'first_seqs',
              'mark_due', 'pick', 'take_turns', 'take_whole', 'take_lanes', 'open_lanes',
              'count_lanes', 'keep_turn', 'cut_front', 'enter_lane', 'meet_suspects', 'spend',
              'room_in', 'room_for_worker', 'places_owed', 'note_refusal', 'forget_holds', 'park',
              'unpark', 'next_unparking', 'pick_within', 'lease_by_rules', 'lease_few',
              'find_ready', 'least_stamp', 'recent_arrivals', 'note_failures',
              'lease_freely', 'grant_lease', 'next_arrivals', 'lift_holds', 'set_back',
              'head_state', 'mend_sequence', 'count_repeats', 'insert_batch', 'insert_promptly',
              'count_first', 'count_later', 'store_one', 'wake_workers', 'wake_waiters',
              'pieces', 'hand_over')
    LOOP
        EXECUTE format('ALTER FUNCTION %s SET jit = off SET search_path = pg_catalog, pg_temp
                        SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
                        SET enable_bitmapscan = off SET enable_hashjoin = off
                        SET enable_mergejoin = off SET enable_sort = off', signature);
    END LOOP;

    -- The usual path of inbox.accept has no join or sort, so it does not need these settings. The
    -- functions on its other paths have their own.
    ALTER FUNCTION inbox.accept(text, anycompatible)
        RESET enable_bitmapscan RESET enable_hashjoin RESET enable_mergejoin RESET enable_sort;

    UPDATE inbox.schema_version SET code_revision = NULL, code_objects = NULL;
    UPDATE inbox.schema_version
    SET code_revision = current_setting('inbox.code_revision')::integer,
        code_objects = ARRAY(
            SELECT format('TRIGGER IF EXISTS %I ON %s', tgname, tgrelid::regclass)
            FROM pg_trigger WHERE tgfoid = ANY (functions::oid[])
            UNION ALL
            SELECT 'FUNCTION IF EXISTS ' || f FROM unnest(functions) f
            WHERE f NOT IN (accept, 'inbox.ticket_state(timestamptz, integer, integer)')
            UNION ALL
            SELECT 'TYPE IF EXISTS ' || t FROM unnest(types) t)
    WHERE version = (SELECT max(version) FROM inbox.schema_version);
END $$;
