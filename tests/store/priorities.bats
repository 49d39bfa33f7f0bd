#!/usr/bin/env bats
# Messages that each have a priority of their own.

load store

# The buffers that a lease of one message reads, once its plans are made and its upkeep is done.
lease_cost() {
    sql <<-END | sed -n '/^\[/,$p' | jq '.[0].Plan | ."Shared Hit Blocks" + ."Shared Read Blocks"'
		SELECT FROM $(lease_call 1 "$@");
		SELECT FROM $(lease_call 1 "$@");
		BEGIN; SELECT FROM $(lease_call 1 "$@"); ROLLBACK;
		EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT FROM $(lease_call 1 "$@");
	END
}

# put_low: six messages that are due, below all others.
put_low() {
    seq 6 | jq -c '{id: "low\(.)", tenant: "t", priority: -., payload: 0}' | inbox-ingest
}

assert_leases_are_cheap() {
    join_worker
    assert [ "$(lease_cost)" -lt 200 ]
    assert [ "$(lease_cost t)" -lt 200 ]
    assert_equal "$(ids_in leased)" "$1"
}

@test "a lease does not read every priority that is due" {
    put 5000 '"tenant":"t","priority":&'
    assert_leases_are_cheap "m4995 m4996 m4997 m4998 m4999 m5000"
}

@test "a lease does not read the higher priorities that are scheduled" {
    put 5000 '"tenant":"t","priority":&,"delay":"1h"'
    put_low
    assert_leases_are_cheap "low1 low2 low3 low4 low5 low6"
}

@test "a lease does not read the higher priorities that are retrying" {
    put 2000 '"tenant":"t","priority":&'
    drain --stream --verdict-fd 1 --retry-delay 1h -- \
        jq -c --unbuffered '{seq, outcome: "retry"}' 2>/dev/null
    assert_equal "$(depths)" retrying=2000
    sql 'VACUUM inbox.ticket'
    put_low
    assert_leases_are_cheap "low1 low2 low3 low4 low5 low6"
}

# bats test_tags=slow
@test "a lease does not read the higher priorities that came after a drain began" {
    put_low
    sql "SELECT inbox.set_state('default', 'draining')"
    put 50000 '"tenant":"t","priority":&'
    assert_leases_are_cheap "low1 low2 low3 low4 low5 low6"
}

@test "a message that falls due takes its place by priority, and a worker is told when" {
    put 2
    put_one urgent '"priority":1,"delay":"1h"'
    put_one minor '"priority":-1,"delay":"1m"'
    join_worker
    # The session ends without a commit, which undoes this lease.
    assert sql_is t "BEGIN; SELECT wait_ms BETWEEN 1000 AND 60000 FROM $(lease_call 2)"
    sql "UPDATE inbox.ticket SET due_at = now() WHERE priority <> 0"
    drain --lease-size 1 -- each
    assert_equal "$(ran)" "urgent m1 m2 minor"
}

@test "more messages fall due at once than one lease marks, and all run, the highest first" {
    put 5000 '"priority":&,"visible_at":"2999-01-01T00:00:00Z"'
    sql 'UPDATE inbox.ticket SET due_at = now()'
    drain --limit 1 -- each
    assert_equal "$(ran)" m5000
    drain --stream --verdict-fd 1 -- jq -c --unbuffered '{seq}'
    assert_equal "$(depths)" done=5000
}
