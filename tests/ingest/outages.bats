#!/usr/bin/env bats
# The database is down, or goes down.
# bats file_tags=slow

load ingest

setup() {
    common_setup
    use_postgres own
}

# A source that prints what the test feeds it.
start_service() {
    open_feed
    start ingest inbox-ingest "$@" -- replay feed.fifo
}

@test "with the database down at start, a one-off run exits 69 and a service waits" {
    envelopes 1 2 >in
    pg_stop own
    run -69 inbox-ingest --print receipts in
    refute_output --partial outcome
    run -69 inbox-ingest --idle-exit 1h -- replay in
    start stopped inbox-ingest -- replay in
    start ingest inbox-ingest -- replay in
    wait_until grep -q "trying again" stopped.err
    stop stopped
    assert_equal "$status" 0
    assert [ ! -e printed ]
    pg_start own
    finish ingest
    assert prints "accepted accepted" outcomes receipts
}

@test "a batch that a crash cuts off is not acknowledged until it is stored" {
    envelopes 1 100 >in
    lock_store
    start ingest inbox-ingest --batch-wait 1h -- replay in
    wait_until commit_is_blocked
    pg_crash own
    wait_until grep -q "trying again" ingest.err
    assert_equal "$(<receipts)" ""
    pg_start own
    finish ingest
    assert_equal "$status" 0
    assert_equal "$(grep -c accepted receipts)" 100
    assert holds 100
    assert [ "$(counter batch_flush_failed)" -gt 0 ]
}

@test "a pipe outlasts a dropped connection, and gives up on a database that stays down" {
    start_fed inbox-ingest --print receipts
    envelopes 1 1 | feed
    wait_until has_lines 1 ingest.out
    sql "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
         WHERE application_name = 'inbox-ingest'"
    envelopes 2 2 | feed
    wait_until has_lines 2 ingest.out
    pg_stop own
    envelopes 3 3 | feed
    finish ingest
    assert_equal "$status" 69
    assert prints "accepted accepted" outcomes ingest.out
}

@test "a service that is stopped during an outage acknowledges nothing" {
    start_service
    envelopes 1 1 | feed
    wait_until has_lines 1 receipts
    pg_stop own
    envelopes 2 2 | feed
    wait_until grep -q "trying again" ingest.err
    stop ingest
    assert_equal "$status" 69
    assert prints accepted outcomes receipts
}

@test "a stop does not wait for a locked table" {
    envelopes 1 1 >in
    lock_store
    start ingest inbox-ingest -- replay in stay
    wait_until commit_is_blocked
    stop ingest
    assert_equal "$status" 69
    assert_equal "$(<receipts)" ""
}

@test "when the server turns read-only, nothing is acknowledged until a primary takes it" {
    install_schema
    pg_standby spare own
    spare=$(pg_url spare)
    start_service --db "host=127.0.0.1,127.0.0.1 port=$(pg_port own),$(pg_port spare)
                        user=tester dbname=$TEST_ID"
    envelopes 1 1 | feed
    wait_until prints 1 sql_on "$spare" 'SELECT count(*) FROM inbox.message'
    super_sql 'ALTER SYSTEM SET default_transaction_read_only = on'
    super_sql 'SELECT pg_reload_conf()'
    wait_until sql_is on 'SHOW transaction_read_only'
    envelopes 2 2 | feed
    wait_until grep -q "the database is read-only: .*trying again" ingest.err
    assert prints accepted outcomes receipts
    pg_promote spare
    wait_until has_lines 2 receipts
    assert prints 2 sql_on "$spare" 'SELECT count(*) FROM inbox.message'
    assert holds 1
}

@test "a failure to connect shows no password" {
    run -69 inbox-ingest -v --db "postgresql://nobody:secret@127.0.0.1:$(pg_port own)/x" </dev/null
    refute_output --partial secret
}
