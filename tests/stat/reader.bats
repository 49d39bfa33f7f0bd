#!/usr/bin/env bats
# A role with the grants that inbox(7) gives for reading.
# bats file_tags=slow
# shellcheck disable=SC2016,SC2030,SC2031

load ../serve/serve

# grant_reading ROLE
grant_reading() {
    sed -n "s/^\(GRANT .* TO\) reader;$/\1 ${TEST_ID}_$1;/p" "$ROOT/man/inbox.7" | sql
}

fill() {
    put finished '"payload":"a secret"'
    answer '{result: 7}'
    put_many 3 '"key":"k","tenant":"acme","type":"t","headers":{"h":"\u0000"}'
    put repaired '"payload_base64":"AP8="'
    reject
    inbox-dlq list --id repaired | jq -c '.payload_base64 = ""' | inbox-dlq retry --replace -
    answer '{error: "busy", after: "1000d"}'
    put m2 '"tenant":"acme","payload":"a conflict"' 2>/dev/null
    put ready
    inbox-ctl set --tenant acme rate=5/1s
}

# What every command that only looks prints. Any failure ends it.
look() {
    local command
    while read -r command; do
        echo "\$ $command"
        bash -eo pipefail -c "$command" </dev/null || return
    done <<-'END'
		inbox-stat | wc -l
		inbox-stat --json | jq -c 'keys, .dead, .blocked, .settings'
		inbox-stat --by tenant --json | jq -c '[.tenant, .ready, .blocked, .dead]'
		inbox-stat --by type | wc -l
		inbox-stat --prometheus | cut -d ' ' -f 1
		inbox-stat --check --max-dead 100
		inbox-stat --messages
		inbox-stat --messages --table --since 2000-01-01T00:00:00Z | wc -l
		inbox-stat --messages --id nothing
		inbox-stat --messages --where .=2 --tenant acme
		inbox-stat --messages --contains secret | inbox-stat --messages -
		inbox-dlq | wc -l
		inbox-dlq list
		inbox-dlq list --table -i default | wc -l
		inbox-dlq show m2 | wc -l
		inbox-dlq show repaired | wc -l
		inbox-dlq retry --all --dry-run
		inbox-dlq purge --all --dry-run
		inbox-ctl settings
		inbox-ctl wake --all --dry-run
		inbox-ctl wake --id repaired --dry-run
		inbox-ctl cancel --all --dry-run
		inbox-ctl erase --all --dry-run
		inbox-ctl replay --all --dry-run
		inbox-ctl cancel --running --all --dry-run
		inbox-wait --id "$(inbox-stat --messages --state done --limit 1 | jq -r .id)"
		inbox-ctl prune --payloads 0 --dry-run
	END
}

# The reader is shown what the owner is, by the commands and by each GET route.
sees_all() {
    look >expected
    as_role reader look >shown
    diff expected shown
    assert grep -q '"state":"dead"' shown

    as_role reader start watch inbox-stat --watch --json --interval 50ms
    wait_until grep -q '"dead":[1-9]' watch.out
    stop watch
    as_role reader serve
    sed -n 's/^ *{"GET", "\([^"]*\)".*/\1/p' "$ROOT/lib/serve/routes.c" >paths
    assert has_lines 6 paths
    while read -r path; do
        [[ $path != */wait ]] || path+='?state=done'
        ask 200 GET "${path/\*//inboxes/default}" >/dev/null
    done <paths
    assert_equal "$(get /inboxes/default/messages '[.messages[].id] | join(" ")')" \
        "$(ids inbox-stat --messages -i default)"
    assert_equal "$(grep -c denied server.err)" 0
}

@test "it sees all that the owner sees, on a primary and on a standby" {
    use_postgres primary
    sql 'ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC'
    fill
    make_role reader
    grant_reading reader
    sees_all
    stop server
    pg_standby standby primary
    INBOX_DB=$(pg_url standby)
    sees_all
}

@test "grants that were made under version 1 are enough after each upgrade" {
    zcat "$ROOT/tests/recovery/schemas/1.sql.gz" | sql >/dev/null
    make_role reader
    grant_reading reader
    run -78 as_role reader inbox-stat
    assert_output --partial 'inbox-ctl migrate'
    inbox-ctl migrate
    put m2
    sql 'UPDATE inbox.schema_version SET code_revision = code_revision - 1'
    run -78 as_role reader inbox-stat
    assert_output --partial 'inbox-ctl migrate'
    inbox-ctl migrate
    sees_all
}

@test "it can change nothing, and is told so" {
    fill
    make_role reader
    grant_reading reader
    rows() { "$PG_BIN/pg_dump" --data-only "$INBOX_DB" | grep -vE '^\\(un)?restrict'; }
    rows >before
    echo '{"id":"new","payload":0}' >new
    while read -ra command; do
        run -78 as_role reader timeout 60 "${command[@]}" </dev/null
        assert_output --partial "the role \"${TEST_ID}_reader\" may only read"
    done <<-END
		inbox-ingest new
		inbox-process -- true
		inbox-dlq retry --all
		inbox-dlq purge --all
		inbox-ctl pause
		inbox-ctl wake --all
		inbox-ctl erase --all
		inbox-ctl replay --all
		inbox-ctl drop --force -i default
		inbox-ctl prune --ids 0
		inbox-ctl set rate=1/1s
		inbox-ctl migrate
	END
    as_role reader serve
    for path in processor/pause 'dead-letters/purge?all'; do
        run -0 ask 503 POST "/inboxes/default/$path"
        assert_output --partial 'may only read'
    done
    ask 200 GET /inboxes
    run ! as_role reader sql "SELECT inbox.accept('default', '$(<new)')"
    assert_output --partial 'permission denied'
    rows | diff before -
}

@test "it waits for a message to end" {
    put a
    make_role reader
    grant_reading reader
    as_role reader start waiter inbox-wait --id a
    wait_until prints t super_sql "SELECT count(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid)
                                   WHERE locktype = 'advisory' AND usename = '${TEST_ID}_reader'"
    answer '{result: 7}'
    finish waiter
    assert_equal "$status $(jq .result waiter.out)" "0 7"
}

@test "a look that would write is refused" {
    fill
    make_role reader
    grant_reading reader
    sql "SELECT inbox.define_look('look_wrong', 'SELECT inbox.create_inbox(''new'')')"
    run ! as_role reader sql 'SELECT inbox.look_wrong()'
    assert_output --partial 'read-only transaction'
}

@test "a role without the view reads nothing, by a tool, a table or a function" {
    fill
    make_role app
    sql "GRANT USAGE ON SCHEMA inbox TO ${TEST_ID}_app;
         GRANT EXECUTE ON FUNCTION inbox.accept TO ${TEST_ID}_app;
         GRANT SELECT (id, state) ON inbox.messages TO ${TEST_ID}_app"
    for tool in inbox-stat 'inbox-dlq list'; do
        # shellcheck disable=SC2086
        run -78 as_role app $tool
        assert_output --partial 'SELECT on inbox.messages'
    done
    assert prints schema_version as_role app sql "SELECT relname FROM pg_class
        WHERE relnamespace = 'inbox'::regnamespace AND has_table_privilege(oid, 'SELECT')"
    sql "SELECT format('SELECT %s(%s)', oid::regproc, array_to_string(array_fill('NULL'::text,
                                                                       ARRAY[pronargs::int]), ','))
         FROM pg_proc WHERE pronamespace = 'inbox'::regnamespace AND prosecdef
           AND proname <> 'accept' AND prorettype <> 'trigger'::regtype" >calls
    assert has_lines "$(find "$ROOT/share/sql/looks" -type f | wc -l)" calls
    while read -r call; do
        run ! as_role app sql "$call" </dev/null
        assert_output --partial 'permission denied for view messages'
    done <calls
}

@test "the right may come from another role, and ends when it is revoked" {
    fill
    make_role readers
    grant_reading readers
    make_role ann "IN ROLE ${TEST_ID}_readers"
    make_role bob "NOINHERIT IN ROLE ${TEST_ID}_readers"
    run -78 as_role bob inbox-stat
    PGOPTIONS="-c role=${TEST_ID}_readers" as_role bob inbox-stat
    as_role ann serve
    ask 200 GET /inboxes/default/messages
    sql "REVOKE SELECT ON inbox.messages FROM ${TEST_ID}_readers"
    run -0 ask 503 GET /inboxes/default/messages
    assert_output --partial 'SELECT on inbox.messages'
}

@test "a statement that another release has changed is refused, and not misread" {
    fill
    make_role reader
    grant_reading reader
    sql "ALTER FUNCTION $(sql "SELECT oid::regproc FROM pg_proc WHERE proname ~ '^look_status_'")
         RENAME TO look_status_00000000"
    run -78 as_role reader inbox-stat
    assert_output --partial 'the release that last upgraded the schema'
}
