#!/usr/bin/env bats
# The schema: old ones open whole, new ones are refused, and tools may race to install it.
# shellcheck disable=SC2016

load ../process/helpers

DUMPS=("$BATS_TEST_DIRNAME"/schemas/*.sql.gz)

restore() {
    sql 'SET client_min_messages = warning; DROP SCHEMA IF EXISTS inbox CASCADE'
    zcat "$1" | sql >/dev/null
}

# A view's text changes a little each time that it is dumped and read, so it goes through once more.
schema() {
    pg_dump --schema-only --no-owner --no-toast-compression "$INBOX_DB" | gzip >schema.gz
    restore schema.gz
    pg_dump --schema-only "$INBOX_DB" | grep -vE '^\\(un)?restrict'
}

@test "each version of the schema has a dump" {
    inbox-ctl migrate
    sql_is "${#DUMPS[@]}" 'SELECT max(version) FROM inbox.schema_version'
    assert [ -f "${DUMPS[0]}" ]
}

@test "a dump of each version opens with every message as it was" {
    for dump in "${DUMPS[@]}"; do
        restore "$dump"
        inbox-ctl migrate
        inbox-stat --messages >now
        assert_equal "$(jq -sc 'map(.state) | unique - ["removed"]' now)" \
            '["blocked","dead","done","leased","ready","retrying","scheduled"]'
        jq -ne --slurpfile was "${dump%.sql.gz}.ndjson" --slurpfile is now '
            ($was | length) == ($is | length) and
            ([$was, $is | sort_by(.seq)] | transpose | all(.[1] + .[0] == .[1]))'
        grep -qF '[19.99,1e400,"\u0000"]' now
    done
}

# bats test_tags=slow
@test "work goes on from a dump of each version" {
    for dump in "${DUMPS[@]}"; do
        enter default
        restore "$dump"
        put_one purged
        put_one erased
        put_one new '"key":"held"'
        drain -- each
        assert_equal "$(ran | xargs -n 1 | sort | xargs)" "bytes leased repaired tokens"
        assert_equal "$(attempts_of leased)" 2
        rm runs
        inbox-dlq retry --id held
        inbox-ctl cancel --id retrying
        drain -- each
        assert_equal "$(ran | sed 's/behind-retrying//' | xargs)" "held behind-held new"
        inbox-dlq purge --reason conflict
        assert_equal "$(depths)" "dead=2 done=9 scheduled=1"
        INBOX_NAME=resting drain -- each
        assert_equal "$(INBOX_NAME=resting fates)" waiting:ready
    done
}

# bats test_tags=slow
@test "an upgraded schema is the same as a fresh one, so no released migration has changed" {
    inbox-ctl migrate
    schema >fresh
    for dump in "${DUMPS[@]}"; do
        restore "$dump"
        inbox-ctl migrate
        schema >upgraded
        diff upgraded fresh | head -n 40 >differences
        assert_equal "$(<differences)" ""
    done
}

@test "code of a lower revision is replaced whole, and what users built on it stays" {
    put 2 '"key":"k"'
    sql <<-'END'
		CREATE FUNCTION inbox.retired() RETURNS integer RETURN 1;
		CREATE OR REPLACE FUNCTION inbox.size(seqs int8multirange) RETURNS bigint RETURN -1;
		UPDATE inbox.schema_version SET code_objects = code_objects || '{FUNCTION inbox.retired()}'
		WHERE code_revision > 0;
		CREATE FUNCTION inbox.mine() RETURNS integer LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
		CREATE VIEW mine AS SELECT id, inbox.accept(inbox, payload) FROM inbox.messages;
		GRANT EXECUTE ON FUNCTION inbox.accept TO PUBLIC;
	END
    inbox-ctl migrate
    assert sql_is -1 "SELECT inbox.size('{}')"

    sql 'UPDATE inbox.schema_version SET code_revision = code_revision - 1'
    inbox-ctl migrate
    assert sql_is '0||mine' "SELECT inbox.size('{}'), to_regproc('inbox.retired'), to_regclass('mine')"
    assert sql_is 'accept|t|t
mine||t' "SELECT proname, 'search_path=pg_catalog, pg_temp' = ANY (proconfig),
                 has_function_privilege('public', oid, 'EXECUTE')
          FROM pg_proc WHERE proname IN ('accept', 'mine') ORDER BY 1"
    drain -- each
    assert_equal "$(ran)" "m1 m2"
}

@test "code of a higher revision is left as it is" {
    put 1
    sql 'UPDATE inbox.schema_version SET code_revision = code_revision + 1'
    run -0 inbox-ctl migrate --verbose
    refute_output --partial installed
}

@test "every tool refuses a schema that is too new with 78, and changes nothing" {
    put 1
    sql 'INSERT INTO inbox.schema_version VALUES (1000, 1000)'
    echo '{"id":"new","payload":0}' >new
    while read -ra command; do
        run -78 timeout 30 "${command[@]}"
        assert_output --partial 'too new'
    done <<-END
		inbox-ingest new
		inbox-process --drain -- true
		inbox-process -- true
		inbox-dlq list
		inbox-stat
		inbox-ctl pause
		inbox-ctl migrate
	END
    sql_is 'm1|ready' 'SELECT id, state FROM inbox.messages'
}

@test "a running service stops with 78 when the schema becomes too new" {
    serve worker -- true
    start ingester inbox-ingest -- sh -c 'while echo "{\"id\":\"a\",\"payload\":0}"; do
        read -r receipt || exit 0; sleep 0.1; done'
    wait_until prints a:done fates
    sql 'INSERT INTO inbox.schema_version VALUES (1000, 1000);
         ALTER FUNCTION inbox.store RENAME TO store_more; ALTER FUNCTION inbox.lease_due RENAME TO lease_more'
    for job in worker ingester; do
        finish "$job"
        assert_equal "$job $status" "$job 78"
        assert grep -q 'too new' "$job.err"
    done
}

@test "a newer schema that still allows these tools is used" {
    put 1
    sql 'INSERT INTO inbox.schema_version VALUES (1000, 1)'
    drain -- true
    assert_equal "$(fates)" m1:done
}

# bats test_tags=slow
@test "tools that race to install the schema all succeed" {
    for _ in 1 2 3; do
        enter default
        echo '{"id":"a","payload":0}' >message
        for n in 1 2 3; do
            start "ingest$n" inbox-ingest message
            start "process$n" inbox-process --drain -- true
            start "stat$n" env -u INBOX_NAME inbox-stat
        done
        for job in {ingest,process,stat}{1,2,3}; do
            finish "$job"
            assert_equal "$job $status $(<"$job.err")" "$job 0 "
        done
        sql_is 1 'SELECT count(*) FROM inbox.messages'
        sql 'SET client_min_messages = warning; DROP SCHEMA inbox CASCADE'
    done
}

# installer COLUMNS: of the session of inbox-ctl in pg_stat_activity.
installer() {
    super_sql "SELECT $1 FROM pg_stat_activity a
               WHERE datname = current_database() AND application_name = 'inbox-ctl'"
}

# bats test_tags=slow
@test "an install that is cut off leaves nothing, and the next one installs everything" {
    # inbox.settle is created after all the tables, and before the last of the functions.
    super_sql <<-'SQL'
		CREATE FUNCTION stall() RETURNS event_trigger LANGUAGE plpgsql SET lock_timeout = 0 AS $$ BEGIN
		    PERFORM pg_advisory_xact_lock(1) FROM pg_event_trigger_ddl_commands()
		    WHERE object_identity LIKE 'inbox.settle(%';
		END $$;
		CREATE EVENT TRIGGER stall ON ddl_command_end EXECUTE FUNCTION stall();
	SQL
    start locker sql 'SELECT pg_advisory_lock(1), pg_sleep(200)'
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event = 'PgSleep'"
    objects='SELECT (SELECT count(*) FROM pg_namespace WHERE nspname !~ $$^pg_$$),
                    (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_proc),
                    (SELECT count(*) FROM pg_type)'
    before=$(sql "$objects")

    for victim in session tool; do
        start install inbox-ctl migrate
        wait_until prints advisory installer wait_event
        # A transaction holds this lock on each table and index that it has created.
        assert prints t installer "(SELECT count(*) > 20 FROM pg_locks l
                                    WHERE l.pid = a.pid AND mode = 'AccessExclusiveLock')"
        [[ $victim != tool ]] || stop install KILL
        # The server need not notice that its client has gone while it waits for a lock.
        installer 'pg_terminate_backend(pid, 30000)'
        if [[ $victim == session ]]; then
            finish install
            assert_equal "$status" 69
        fi
        assert sql_is "$before" "$objects"
    done

    super_sql 'DROP EVENT TRIGGER stall; DROP FUNCTION stall'
    put 1
    drain -- true
    assert_equal "$(fates)" m1:done
    after_cut=$(sql "$objects")
    sql 'SET client_min_messages = warning; DROP SCHEMA inbox CASCADE'
    inbox-ctl migrate
    assert sql_is "$after_cut" "$objects"
}

@test "an install that fails on a table in its way leaves nothing of its own" {
    sql 'CREATE SCHEMA inbox; CREATE TABLE inbox.tally ()'
    run -78 drain -- true
    sql_is tally "SELECT tablename FROM pg_tables WHERE schemaname = 'inbox'"
    sql 'DROP TABLE inbox.tally'
    drain -- true
}
