#!/usr/bin/env bats
# Messages that an application accepted with a key, before any worker has seen them.

load store

setup() {
    common_setup
    inbox-ctl migrate
}

listed() {
    messages "$@" | jq -r '"\(.id):\(.state)"' | xargs
}

# accept_many N KEY: a1 to aN, in one transaction. KEY is an expression of n.
accept_many() {
    sql "SELECT count(inbox.accept('default', json_build_object('id', 'a' || n, 'key', $2, 'payload', n)))
         FROM generate_series(1, $1) n" >/dev/null
}

# bats test_tags=slow
@test "they are listed and counted as they will be once a worker has seen them, on a standby too" {
    use_postgres primary
    inbox-ctl migrate
    put_one head '"key":"taken"'
    accept behind '"key":"taken"'
    accept first '"key":"free"'
    accept second '"key":"free"'
    accept other '"key":"free","tenant":"t"'
    accept later '"key":"slow","delay":"1h"'
    accept last '"key":"slow"'
    check() {
        local all='head:ready behind:blocked first:ready second:blocked other:ready later:scheduled last:blocked'
        wait_until prints "$all" fates
        assert_equal "$(listed)" "$all"
        assert_equal "$(listed --state ready --key free)" "first:ready other:ready"
        assert_equal "$(listed --id last)" last:blocked
        assert_equal "$(depths)" "blocked=3 ready=3 scheduled=1"
        run -0 inbox-stat
        assert_output --regexp 'slow.*later'
    }
    pg_standby standby primary
    INBOX_DB=$(pg_url standby) check
    join_worker
    sql "SELECT FROM $(lease_call 0)"
    assert sql_is 0 'SELECT count(*) FROM inbox.arrival'
    check
}

@test "an inbox that only an application has used is known to every command" {
    accept a '"key":"k"'
    assert_equal "$(inbox-stat --json | jq -r '"\(.state) \(.settings["on-conflict"])"')" "running keep"
    run -0 inbox-ctl settings
    assert_output --partial keep
    inbox-ctl pause
    drain -- each
    assert_equal "$(fates)" a:ready
}

@test "they age" {
    accept a '"key":"k"'
    sql "UPDATE inbox.arrival SET due_at = now() - interval '1 hour'"
    inbox-stat --json | jq -e '.oldest_unfinished_seconds >= 3600 and .oldest_ready_seconds >= 3600'
}

@test "they can be cancelled and erased, and their key goes on" {
    for id in a b c d; do
        accept "$id" '"key":"secret"'
    done
    accept e '"key":"private"'
    inbox-ctl cancel --id a
    inbox-ctl erase --id c --id e
    assert_equal "$(fates)" "a:cancelled b:ready d:blocked"
    refute grep -q private <(pg_dump --data-only "$INBOX_DB")
    drain -- each
    assert_equal "$(ran)" "b d"
    assert sql_is 0 'SELECT count(*) FROM inbox.key'
}

@test "a later message of their key follows them, from every entrance" {
    put_one retried '"key":"k"'
    inbox-ctl cancel --id retried
    accept a '"key":"k"'
    inbox-dlq retry --id retried
    accept b '"key":"k"'
    put_one ingested '"key":"k"'
    accept c '"key":"k"'
    INBOX_NAME=other put_one copied '"key":"k"'
    INBOX_NAME=other drain --to inbox:default
    accept d '"key":"k"'
    drain -j 4 -- each
    assert_equal "$(ran)" "a retried b ingested c copied d"
}

@test "they wait behind a dead letter that holds their key, and a drain does not wait for them" {
    put_one held '"key":"k"'
    drain -- sh -c 'exit 65' 2>/dev/null
    accept a '"key":"k"'
    timeout 20 inbox-ctl drain
    inbox-ctl resume
    inbox-dlq retry --id held
    drain -- each
    assert_equal "$(ran)" "held a"
}

@test "a drain runs those that were due by its cutoff, and no others" {
    accept early '"key":"a"'
    accept behind '"key":"a"'
    sql "SELECT inbox.set_state('default', 'draining')"
    accept late '"key":"b"'
    accept keyless
    assert sql_is 'draining|1' "SELECT o_state, due FROM inbox.progress('default')"
    drain -- each
    assert_equal "$(fates)" "early:done behind:done late:ready keyless:ready"
}

# bats test_tags=slow
@test "a lease that leaves some for the next says so, and takes an urgent one first" {
    accept_many 4500 "'k'"
    accept urgent '"key":"other","priority":1'
    join_worker
    assert sql_is 0 "SELECT wait_ms FROM $(lease_call 2)"
    assert_equal "$(ids_in leased)" "a1 urgent"
    assert sql_is 0 "SELECT wait_ms FROM $(lease_call 2)"
    assert sql_is '' "SELECT wait_ms FROM $(lease_call 2)"
    assert sql_is '4499|t' 'SELECT count(*), array_agg(seq ORDER BY place) = array_agg(seq ORDER BY seq)
                            FROM inbox.blocked'
}

@test "a worker enqueues them while the inbox is paused, so they do not pile up" {
    accept_many 2500 "'k'"
    inbox-ctl pause
    join_worker
    assert sql_is 'paused|0' "SELECT state, wait_ms FROM $(lease_call 1)"
    assert sql_is 'paused|' "SELECT state, wait_ms FROM $(lease_call 1)"
    assert sql_is 0 'SELECT count(*) FROM inbox.arrival'
    assert_equal "$(depths)" "blocked=2499 ready=1"
}

@test "an urgent one does not pass the earlier ones of its key, however many they are" {
    accept_many 4500 "'k'"
    accept urgent '"key":"k","priority":1'
    drain --limit 4 -- each
    assert_equal "$(ran)" "a1 a2 a3 a4"
    assert sql_is 4501 'SELECT seq FROM inbox.blocked ORDER BY place DESC LIMIT 1'
}

@test "a worker leases other messages while their key is locked" {
    put_one free
    session tool
    ask tool "BEGIN; SELECT inbox.lock_keys('default', '{NULL}', '{k}');"
    accept a '"key":"k"'
    join_worker
    assert sql_is 0 "SET statement_timeout = '8s'; SELECT wait_ms FROM $(lease_call 2)"
    assert_equal "$(fates)" "free:leased a:ready"
}

# bats test_tags=slow
@test "counting and listing them takes a few lookups each, whatever the statistics say" {
    # The pages of the table and of its indexes that have been read so far.
    pages() {
        statistic "SELECT heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read
                   FROM pg_statio_user_tables WHERE relname = 'arrival'"
    }
    use_quiet_postgres
    inbox-ctl migrate
    accept_many 12000 "CASE WHEN n <= 6000 THEN n % 3000 ELSE -1 END"
    for _ in before after; do
        before=$(pages)
        inbox-stat >/dev/null
        assert sql_is 3001 "SELECT count(*) FROM inbox.messages WHERE state = 'ready'"
        assert_equal "$(messages --state ready | wc -l)" 3001
        after=$(pages)
        assert [ $((after - before)) -lt $((12000 * 30)) ]
        sql 'ANALYZE inbox.arrival'
    done
}
