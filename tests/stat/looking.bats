#!/usr/bin/env bats
# inbox-stat and inbox-serve are read-only: with no schema, on a standby, and when things go away.

load ../serve/serve

# Every form of inbox-stat but --check, and every GET route that needs no inbox.
look_everywhere() {
    for options in "" --json --prometheus --messages "--messages --table"; do
        # shellcheck disable=SC2086
        inbox-stat $options
    done
    start watch inbox-stat --watch --interval 50ms
    wait_until test -s watch.out
    stop watch
    serve
    for path in /health /metrics /inboxes; do
        ask 200 GET $path
    done
}

schemas() {
    sql "SELECT count(*) FROM pg_namespace WHERE nspname = 'inbox'"
}

@test "with no schema they show nothing and install nothing, until another tool does" {
    look_everywhere
    assert prints '{"inboxes":[]}' ask 200 GET /inboxes
    for request in 'GET /processor' 'GET /messages' 'POST /processor/pause' \
        'POST /dead-letters/purge?all'; do
        ask 404 "${request% *}" "/inboxes/default${request#* }"
    done
    assert prints 0 schemas
    put a
    assert prints 1 get /inboxes '.inboxes[].ready'
}

@test "--check fails on a database that has no schema, and names it" {
    for options in "" "--max-age 5m --max-dead 0" "--inbox orders"; do
        # shellcheck disable=SC2086
        run -1 inbox-stat --check $options
        assert_output --regexp "\"$TEST_ID\".*no inbox schema"
    done
    inbox-ctl migrate
    inbox-stat --check
}

@test "a look at a publisher does not halt a subscription to all its tables" {
    use_postgres private wal_level=logical
    subscriber=$(pg_super_url private postgres)
    sql "CREATE TABLE orders (n integer PRIMARY KEY)"
    super_sql "CREATE PUBLICATION everything FOR ALL TABLES"
    sql_on "$subscriber" "CREATE TABLE orders (n integer PRIMARY KEY)"
    # Within one server, a subscription that made its own slot would wait for itself.
    super_sql "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')"
    sql_on "$subscriber" "CREATE SUBSCRIPTION copy CONNECTION '$SUPER_DB' PUBLICATION everything
                          WITH (create_slot = false, copy_data = false)"
    look_everywhere
    sql "INSERT INTO orders VALUES (17)"
    wait_until prints 17 sql_on "$subscriber" "SELECT n FROM orders"
    assert prints 0 schemas
}

# bats test_tags=slow
@test "they work on a standby, also after a scrape that failed and cannot be counted" {
    use_postgres primary
    put_many 2 '"key":"k"'
    reject
    pg_standby standby primary
    INBOX_DB=$(pg_url standby)
    export INBOX_DB
    look_everywhere
    assert prints "m1 m2" ids inbox-stat --messages
    assert prints '["m1"]' get '/inboxes/default/messages?state=dead' '[.messages[].id]'
    run -1 inbox-stat --check --max-dead 0
    assert_output --partial "1 dead"
    ask 503 POST /inboxes/default/processor/pause
    pg_stop standby
    ask 503 GET /metrics
    pg_start standby
    run -0 ask 200 GET /metrics
    assert_line 'inbox_queue_held_keys{inbox="default"} 1'
}

@test "--watch and inbox-serve wait out a refused login, and a schema that is gone for a while" {
    put a
    start watch inbox-stat --watch --json --interval 50ms --inbox default
    serve
    wait_until grep -q '"ready":1' watch.out

    sql "REVOKE CONNECT ON DATABASE $TEST_ID FROM PUBLIC, tester"
    super_sql "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
               WHERE datname = current_database() AND usename = 'tester'"
    wait_until grep -q "permission denied" watch.err
    ask 503 GET /inboxes
    super_sql "GRANT CONNECT ON DATABASE $TEST_ID TO tester; ALTER SCHEMA inbox RENAME TO away"
    wait_until grep -q "there is no inbox" watch.err
    sql "ALTER SCHEMA away RENAME TO inbox"
    put b
    wait_until grep -q '"ready":2' watch.out
    assert prints 2 get /inboxes '.inboxes[].ready'
}

@test "--watch and inbox-serve stop with 78 when the schema has become too new" {
    put a
    start watch inbox-stat --watch --interval 50ms
    serve
    ask 200 GET /health
    wait_until test -s watch.out
    sql "INSERT INTO inbox.schema_version (version, oldest_tools) VALUES (999, 999);
         ALTER TABLE inbox.inbox RENAME TO changed"
    ask 503 GET /health || true
    for job in watch server; do
        finish $job
        assert_equal "$status" 78
        assert grep -q "too new" $job.err
    done
}
