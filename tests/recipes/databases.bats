#!/usr/bin/env bats
# The recipes that back up, restore, and use several databases.
# bats file_tags=slow
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load recipes

BACKUP='Backing up and restoring'
FORWARD='Forwarding messages to another database'

@test "on the private server, a backup is restored, and keys are split and forwarded" {
    follow 'DESCRIPTION' 'Backing up and restoring' 'MORE THAN ONE DATABASE' \
        'Choosing a database, and splitting the load' 'Seeing all the databases' \
        'Forwarding messages to another database'
    INBOX_DB=local prints 'pay-1:done pay-2:done pay-3:ready' states ledger
}

@test "a restore on a second server keeps grants, ends leases, and drops what is sent again" {
    make_role app
    app=${TEST_ID}_app
    again "$BACKUP" 'seq 2'
    sql "GRANT USAGE ON SCHEMA inbox TO $app; GRANT EXECUTE ON FUNCTION inbox.accept TO $app"
    again "$BACKUP" '--limit 1'
    start worker inbox-process -i ledger --lease 1s -- sleep 600
    wait_until prints 'pay-1:done pay-2:leased' states ledger
    db=$INBOX_DB
    again "$BACKUP" pg_dump
    stop worker KILL

    use_postgres second
    make_role owner
    super_sql "ALTER DATABASE $TEST_ID OWNER TO ${TEST_ID}_owner"
    new=$(as_role owner printenv INBOX_DB)
    run -1 again "$BACKUP" pg_restore
    assert_output --partial "role \"$app\" does not exist"
    make_role app
    again "$BACKUP" pg_restore
    prints accepted as_role app \
        sql "SELECT inbox.accept('ledger', '{\"id\":\"new\",\"payload\":1}')"

    INBOX_DB=$new
    again "$BACKUP" 'seq 2'
    again "$BACKUP" pay-3
    start worker inbox-process -i ledger --retry-delay 10ms -- jq -r .id
    wait_until prints 'pay-1:done pay-2:done new:done pay-3:done' states ledger
    prints $'new\npay-2\npay-3' sort worker.out
}

@test "a restore fails whole once a tool has used the database, and needs its privileges" {
    again "$BACKUP" 'seq 2'
    db=$INBOX_DB new=$INBOX_DB
    again "$BACKUP" pg_dump
    run -1 again "$BACKUP" pg_restore
    assert_output --partial 'schema "inbox" already exists'

    may_accept="SELECT has_function_privilege(
        'public', 'inbox.accept(text, anycompatible)', 'EXECUTE')"
    sql 'DROP SCHEMA inbox CASCADE'
    again "$BACKUP" pg_restore
    sql_is f "$may_accept"
    sql 'DROP SCHEMA inbox CASCADE'
    eval "$(command_in "$BACKUP" pg_restore) --no-privileges"
    sql_is t "$may_accept"
}

@test "forwarding loses nothing in an outage or a crash, and keeps each key in order" {
    east=$INBOX_DB
    seq 12 | jq -c '{id: "m\(.)", tenant: "acme", key: "k\(. % 3)", payload: .}' |
        sed 's/}$/.50}/' | inbox-ingest -i jobs
    use_postgres second
    west=$INBOX_DB
    export east west
    forward=$(command_in "$FORWARD" --batch-size)
    service=${forward/--drain/--lease 2s --retry-delay 50ms --backoff fixed --max-attempts 1000 \
        --batch-wait 10ms}

    pg_stop second
    serve outage "$service"
    wait_until has_lines 1 outage.err
    stop outage
    prints 0 jq .done <(inbox-stat -d "$east" --json)
    pg_start second

    # The worker dies after the commit in west, and before it can record that in east.
    printf '%s\n' '#!/bin/sh' '"$@" && kill -KILL "$(cat .jobs/crash)"' >then-crash
    chmod +x then-crash
    serve crash "${service/-- /--use ./then-crash -- }"
    finish crash
    assert_equal "$status $(inbox-stat -d "$east" --json | jq .done)" "137 0"
    assert [ -n "$(states jobs)" ]

    serve worker "$service"
    wait_until prints 12 eval 'inbox-stat -d "$east" --json | jq .done'
    listing='SELECT tenant, key, id, payload FROM inbox.messages ORDER BY key, seq'
    assert_equal "$(sql_on "$west" "$listing")" "$(sql_on "$east" "$listing")"
}
