#!/usr/bin/env bats
# The upgrade from release 0.1, with that release's own tools, which are built from git's history.
# bats file_tags=heavy
# shellcheck disable=SC2016

load ../process/helpers
load schemas/fill

RELEASE=21c2adf

setup_file() {
    export OLD=$TEST_RUN/release/bin
    mkdir "$TEST_RUN/release"
    git -C "$ROOT" archive "$RELEASE" | tar -x -C "$TEST_RUN/release"
    env -u BIN -u BUILD make -s -j2 -C "$TEST_RUN/release" CC=gcc CFLAGS=-fPIE \
        bin/inbox-{ingest,process,dlq,stat,ctl}
}

# old COMMAND...: with the tools of the release.
old() {
    PATH=$OLD:$PATH "$@"
}

version() {
    sql 'SELECT max(version) FROM inbox.schema_version'
}

# upgrades WAIT-EVENT: how many upgrades wait for this now.
upgrades() {
    super_sql "SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND application_name = 'inbox-ctl'
                 AND wait_event = '$1'"
}

@test "a database that it filled opens whole, with its grants and a user's own objects" {
    old fill_every_state
    make_role app
    sql <<-END
		GRANT USAGE ON SCHEMA inbox TO ${TEST_ID}_app;
		GRANT EXECUTE ON FUNCTION inbox.accept TO ${TEST_ID}_app;
		GRANT SELECT ON inbox.messages TO ${TEST_ID}_app;
		CREATE VIEW public.mine AS SELECT id, state FROM inbox.messages;
		CREATE FUNCTION public.post(id text) RETURNS text
		    RETURN inbox.accept('mail', json_build_object('id', id, 'payload', 0));
		CREATE TYPE inbox.money AS (amount numeric, currency text);
		CREATE TABLE inbox.orders AS SELECT ROW(19.99, 'EUR')::inbox.money AS total;
		CREATE FUNCTION inbox.retry(n integer) RETURNS text LANGUAGE plpgsql
		    AS 'BEGIN RETURN current_setting(''enable_seqscan''); END';
	END
    old inbox-stat --messages >before
    old inbox-stat --json | jq -c '[.inbox, .state, .ready, .blocked, .done, .dead, .counters.accepted]' >depths
    # The view gains expires_at, supersede and result at its end.
    sql 'SELECT *, NULL, false, NULL FROM inbox.messages ORDER BY seq' >rows

    inbox-ctl migrate
    inbox-stat --messages | diff before -
    inbox-stat --json | jq -c '[.inbox, .state, .ready, .blocked, .done, .dead, .counters.accepted]' | diff depths -
    sql 'TABLE inbox.messages ORDER BY seq' | diff rows -
    assert_equal "$(as_role app sql "SELECT inbox.accept('mail', '{\"id\":\"a\",\"payload\":0}')")" accepted
    assert_equal "$(as_role app sql "SELECT state FROM inbox.messages WHERE id = 'a'")" ready
    assert sql_is accepted "SELECT post('b')"
    assert sql_is ready "SELECT state FROM mine WHERE id = 'b'"
    assert sql_is '(19.99,EUR)|on' 'SELECT total, inbox.retry(1) FROM inbox.orders'
    assert sql_is 't|t|f' "SELECT prosecdef, 'search_path=pg_catalog, pg_temp' = ANY (proconfig),
                                  has_function_privilege('public', oid, 'EXECUTE')
                           FROM pg_proc WHERE oid = 'inbox.accept'::regproc"
}

@test "what it pruned, erased or repaired is judged rightly when it comes again" {
    old fill_every_state
    old inbox-ctl prune --payloads 0
    inbox-ingest <<-END
		{"id":"done","tenant":"acme","type":"t","payload":0}
		{"id":"purged","payload":0}
		{"id":"erased","payload":0}
		{"id":"repaired","payload":0}
		{"id":"repaired","payload":1}
	END
    assert_equal "$(counter duplicate) $(counter conflict) $(counter erased_id)" "5 0 1"
}

@test "an upgrade that is killed midway leaves the old schema working, and can be repeated" {
    old put 3
    super_sql <<-'SQL'
		CREATE FUNCTION stall() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		    PERFORM pg_sleep(200) FROM pg_event_trigger_ddl_commands()
		    WHERE object_identity LIKE 'inbox.settle(%';
		END $$;
		CREATE EVENT TRIGGER stall ON ddl_command_end EXECUTE FUNCTION stall();
	SQL
    start upgrade inbox-ctl migrate
    wait_until prints 1 upgrades PgSleep
    stop upgrade KILL
    super_sql "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
               WHERE datname = current_database() AND application_name = 'inbox-ctl';
               DROP EVENT TRIGGER stall"
    assert prints 1 version
    old drain --limit 1 -- each
    inbox-ctl migrate
    drain -- each
    assert_equal "$(ran)" "m1 m2 m3"
}

@test "an upgrade waits for an open transaction, and holds up nobody meanwhile" {
    old put 1
    PGAPPNAME=reader start reader sql 'BEGIN; TABLE inbox.messages; SELECT pg_sleep(200)'
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event = 'PgSleep'"
    PGOPTIONS='-c statement_timeout=2s' start upgrade inbox-ctl migrate
    wait_until grep -q 'tries again' upgrade.err
    old put 2
    assert is_running "$(pid_of upgrade)"
    sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = 'reader'"
    finish upgrade
    assert_equal "$status $(fates)" "0 m1:ready m2:ready"
}

@test "its tools that are still running stop with 78, and nothing is lost" {
    script source 'for ((n = 1; ; n++)); do
        echo "{\"id\":\"m$n\",\"key\":\"k$((n % 3))\",\"payload\":0}"
        read -r receipt || exit 0
        echo "m$n" >>acknowledged
        sleep 0.02
    done'
    old start ingester inbox-ingest -- ./source
    old serve busy -j 2 --lease 2s -- each
    old serve forward -i other --lease 2s --to inbox:last
    old serve stuck -i slow --lease 2s -- each 'await go'
    INBOX_NAME=slow old put_one slow
    wait_until has_lines 20 runs
    wait_until grep -q slow runs
    INBOX_NAME=other old wait_until has_workers 1

    inbox-ctl migrate
    touch go
    for job in ingester busy forward stuck; do
        finish "$job"
        assert_equal "$job $status" "$job 78"
    done
    for inbox in default slow; do
        serve "new-$inbox" -i "$inbox" -- each
    done
    wait_until sql_is 0 "SELECT count(*) FROM inbox.messages WHERE state <> 'done'"
    assert_equal "$(cut -d ' ' -f 1 runs | sort -u | comm -13 - <(sort acknowledged))" ""
    for tool in 'inbox-ingest /dev/null' 'inbox-process -- true' inbox-stat; do
        # shellcheck disable=SC2086
        run -78 old $tool
    done
}

@test "a command that only looks does not upgrade, and says what to do" {
    old put 1
    for tool in inbox-stat 'inbox-dlq list' 'inbox-ctl settings' 'inbox-ctl erase --all --dry-run'; do
        # shellcheck disable=SC2086
        run -78 $tool
        assert_output --partial 'inbox-ctl migrate'
    done
    assert prints 1 version
}

@test "what one member of the owning role installed goes to the role" {
    make_role ann 'IN ROLE tester'
    make_role bob 'IN ROLE tester'
    sql 'CREATE SCHEMA inbox'
    as_role ann old put 2 '"key":"k"'
    run -78 as_role bob inbox-ctl migrate
    assert_output --partial 'the role that owns the tables'
    as_role ann inbox-ctl migrate
    as_role bob put 3 '"key":"k"'
    as_role bob drain -- each
    assert_equal "$(ran)" "m1 m2 m3"
}

@test "a role that was granted the tables goes on using them" {
    INBOX_DB=$SUPER_DB old inbox-ctl migrate
    super_sql 'GRANT USAGE ON SCHEMA inbox TO tester; GRANT ALL ON ALL TABLES IN SCHEMA inbox TO tester;
               GRANT ALL ON ALL SEQUENCES IN SCHEMA inbox TO tester'
    old put 1
    INBOX_DB=$SUPER_DB inbox-ctl migrate
    put_one m1 2>/dev/null
    drain -- true
    assert_equal "$(depths)" "dead=1 done=1"
}

@test "autovacuum gives way to an upgrade" {
    use_postgres slow autovacuum_naptime=1 autovacuum_vacuum_cost_delay=100 autovacuum_vacuum_cost_limit=1
    old put 50000
    wait_until -t 120 prints t super_sql "SELECT count(*) > 0 FROM pg_stat_activity
        WHERE backend_type = 'autovacuum worker' AND query LIKE '%inbox.message'"
    timeout 60 inbox-ctl migrate
    assert grep -q 'canceling autovacuum task' "$(pg_dir slow)/server.log"
}

@test "a logical subscriber follows the upgrade by the steps of the changelog" {
    use_postgres publisher wal_level=logical
    publisher=$INBOX_DB
    publisher_super=$SUPER_DB
    old put 1
    super_sql 'CREATE PUBLICATION everything FOR ALL TABLES'
    use_postgres subscriber
    pg_dump --schema-only --no-publications "$publisher" | sql >/dev/null
    super_sql "CREATE SUBSCRIPTION copy CONNECTION '$publisher_super' PUBLICATION everything" 2>/dev/null
    wait_until -t 120 sql_is 0 "SELECT count(*) FROM pg_subscription_rel WHERE srsubstate NOT IN ('r', 's')"

    super_sql 'ALTER SUBSCRIPTION copy DISABLE'
    inbox-ctl migrate
    sql 'DELETE FROM inbox.schema_version WHERE version = 2'
    inbox-ctl migrate --db "$publisher"
    super_sql 'ALTER SUBSCRIPTION copy ENABLE'
    super_sql 'ALTER SUBSCRIPTION copy REFRESH PUBLICATION'

    INBOX_DB=$publisher put_one m1 2>/dev/null
    wait_until -t 120 sql_is '2|1' 'SELECT count(*), (SELECT count(*) FROM inbox.conflict_claim) FROM inbox.message'
    assert_equal "$(depths)" "dead=1 ready=1"
}

@test "keys that a sequence had blocked for good go on" {
    old put 30 '"key":"early&"'
    old put_one a1 '"key":"a"'
    old put_one b1 '"key":"b"'
    old drain --limit 30 -- true
    sql "SELECT setval('inbox.place', 1, false)"
    for id in a2 a3 b2 b3; do
        old put_one "$id" "\"key\":\"${id:0:1}\""
    done
    old drain --limit 1 -- each
    old drain --limit 1 --sql 'SELECT 1 / 0' --retry-delay 0 2>/dev/null
    assert sql_is '4|1' 'SELECT count(*), (SELECT count(*) FROM inbox.key) FROM inbox.blocked'
    drain -- each
    assert_equal "$(ran | xargs -n 1 | sort -s -k 1.1,1.1 | xargs)" "a1 a2 a3 b1 b2 b3"
}
