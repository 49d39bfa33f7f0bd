#!/usr/bin/env bats
# inbox-ctl drop.

load ../helpers/common
load ../helpers/operator

# Each table that has rows, and how many. The counters' rows are folded at random.
rows() {
    sql "SELECT string_agg(tablename || ':' || n, ' ' ORDER BY tablename) FROM pg_tables,
             LATERAL (SELECT (xpath('//n/text()', query_to_xml('SELECT count(*) AS n FROM inbox.' ||
                                    tablename, false, true, '')))[1]::text AS n) counted
         WHERE schemaname = 'inbox' AND tablename NOT IN ('tally', 'schema_version') AND n <> '0'"
}

# Something in as many tables as can be.
fill() {
    inbox-ctl set rate=1000/1h keep-ids=90d
    inbox-ctl set --tenant paused concurrency=0
    put_many 3 '"tenant":"t&","ttl":"1h"'
    answer '{result: 1}'
    put dead '"key":"k"'
    reject
    inbox-dlq list | jq -c '.payload = 2' | inbox-dlq retry --replace -
    reject
    put behind '"key":"k"'
    put m1 '"tenant":"t1","payload":"another"'
    put parked '"tenant":"paused"'
    put held '"tenant":"held"'
    answer '{hold: "tenant", after: "1h"}'
    sql "INSERT INTO inbox.source_check_in VALUES ('$INBOX_NAME', now() - interval '1h')"
    sql "SELECT inbox.accept('$INBOX_NAME', '{\"id\":\"app\",\"key\":\"k\",\"payload\":1}')"
}

# bats test_tags=slow
@test "no trace of the inbox is left, and its neighbour loses nothing" {
    INBOX_NAME=neighbour fill
    local before figures
    before=$(rows)
    figures=$(figure '[.ready, .blocked, .done, .dead, .counters, .settings]')
    INBOX_NAME=doomed fill
    assert prints 9 inbox-ctl drop -i doomed --force --dry-run
    run -0 inbox-ctl drop -i doomed --force
    assert_output ''
    assert_equal "$(rows)" "$before"
    assert prints "$figures" figure '[.ready, .blocked, .done, .dead, .counters, .settings]'
    refute is_stored doomed
    run -0 inbox-stat --prometheus
    refute_output --partial doomed
    run -1 inbox-ctl drop -i doomed
    assert_output --partial "there is no inbox 'doomed'"
    INBOX_NAME=doomed put m1 '"tenant":"t1"'
    assert prints '["running",1,1,"none"]' figure '[.state, .ready, .counters.accepted, .settings.rate]' -i doomed
}

@test "without --force, an unfinished or dead message keeps all as it was" {
    put finished
    answer '{}'
    put other
    run -1 inbox-ctl drop -i default
    assert_output --partial 'has 1 unfinished and 0 dead'
    reject
    run -1 inbox-ctl drop -i default
    assert_output --partial 'add --force'
    assert prints '["running",1,1]' figure '[.state, .done, .dead]'
    inbox-dlq purge --all
    inbox-ctl drop -i default
    assert prints '' rows
}

@test "the inbox must be named on the command line, and no filter narrows it" {
    put a
    INBOX_NAME=default run -64 inbox-ctl drop --force
    run -64 inbox-ctl drop --force --all-inboxes
    run -64 inbox-ctl drop --force -i default --type t
    assert prints 1 figure .ready
}

# bats test_tags=slow
@test "an inbox that only applications have used goes, with more than one step of expiries" {
    inbox-ctl migrate
    sql "SELECT count(inbox.accept('app', json_build_object('id', n::text, 'payload', n, 'ttl', '1d')))
         FROM generate_series(1, 2500) n;
         INSERT INTO inbox.expiry SELECT -n, now() + '1d', 'app', '{}' FROM generate_series(1, 9000) n"
    inbox-ctl drop -i app --force
    assert prints '' rows
    assert prints '' inbox-stat --json
}

@test "--force stops the handlers, starts nothing behind them, and the worker goes on afresh" {
    put_many 3 '"key":"k"'
    put keyless
    hold worker -j 2
    wait_until has_lines 2 started
    run -0 inbox-ctl drop -i default --force
    assert_output --partial 'will create it again'
    assert sql_is 0 'SELECT count(*) FROM inbox.message'
    touch go
    put m2
    wait_until prints "done" message m2 .state
    assert_equal "$(sort started | paste -sd ' ')" 'keyless m1 m2'
}

# bats test_tags=slow
@test "an interrupted drop leaves a whole, paused inbox, and can be repeated" {
    put_many 2
    answer '{}'
    put waits
    lock expiry
    start drop inbox-ctl drop -i default --force
    wait_until sql_is 0 'SELECT count(*) FROM inbox.message'
    stop drop KILL
    sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND wait_event_type = 'Lock'"
    unlock
    assert prints '["paused",0,0]' figure '[.state, .ready, .done]'
    inbox-ctl drop -i default
    assert prints '' rows
}

@test "a message that an application commits across a drop is kept, and runs" {
    put a
    answer '{}'
    mkfifo input
    # shellcheck disable=SC2016
    start app sh -c 'exec "$0/psql" -qAt "$1" <input' "$PG_BIN" "$INBOX_DB"
    exec 7>input
    echo "BEGIN; SELECT inbox.accept('default', '{\"id\":\"late\",\"key\":\"k\",\"payload\":1}');" >&7
    wait_until grep -q accepted app.out
    inbox-ctl drop -i default
    echo 'COMMIT;' >&7
    exec 7>&-
    finish app
    assert prints late inbox-process --drain -- jq -r .id
}

@test "a drop that a new message cuts short says that the earlier ones are gone" {
    put a
    answer '{}'
    start gate sql "BEGIN; LOCK inbox.conflict_claim IN SHARE MODE; SELECT pg_sleep(200)"
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event = 'PgSleep'"
    start drop inbox-ctl drop -i default
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event_type = 'Lock'"
    put late
    sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND wait_event = 'PgSleep'"
    finish drop
    assert_equal "$status" 1
    assert grep -q 'only partly dropped.*arrived during the drop' drop.err
    assert prints late ids inbox-stat --messages --state ready
}
