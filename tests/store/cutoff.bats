#!/usr/bin/env bats
# A drain's cutoff, where messages from both sides of it could share a ticket.

load store

begin_drain() {
    sql "SELECT inbox.set_state('default', 'draining')" >/dev/null
}

# Two keys, whose heads are leased together. One has a message behind its head already.
lease_two_heads() {
    put 2 '"key":"k&"'
    put_one early '"key":"k1"'
    join_worker
    sql "SELECT FROM $(lease_call 2)"
}

finish_two_heads() {
    sql "SELECT inbox.settle($WORKER, NULL, '{1}', '{[1,2]}', '{}', '{1,2}', '{}', '{}', '{}', NULL)"
}

@test "of the messages that their keys let go together, a drain runs only those due by its cutoff" {
    lease_two_heads
    begin_drain
    put_one late '"key":"k2"'
    finish_two_heads
    drain -- each
    assert_equal "$(fates)" "m1:done m2:done early:done late:ready"
    assert sql_is paused 'SELECT state FROM inbox.inbox'
}

@test "the same holds when they are let go while the drain is being committed" {
    lease_two_heads
    session operator
    ask operator "BEGIN; SELECT inbox.set_state('default', 'draining');"
    put_one late '"key":"k2"'
    finish_two_heads
    ask operator 'COMMIT;'
    drain -- each
    assert_equal "$(fates)" "m1:done m2:done early:done late:ready"
}

@test "a drain runs what was given back, and not what was snoozed beside it" {
    put 2
    join_worker
    sql "SELECT FROM $(lease_call 2)"
    begin_drain
    sql "SELECT inbox.settle($WORKER, NULL, '{1}', '{}', ARRAY[
             ROW(1, 'release', 0, 0, 0, 0, NULL, false, NULL, NULL, NULL, 0, 0),
             ROW(2, 'snooze', 0, 0, 0, 0, 0, false, NULL, NULL, NULL, 0, 0)]::inbox.setback[],
             NULL, '{}', '{}', '{}', NULL)"
    drain -- each
    assert_equal "$(fates)" "m1:done m2:ready"
}

@test "a drain gives its try to a scheduled message that fell due before the cutoff" {
    put_one early '"delay":"1ms"'
    put_one late '"delay":"1h"'
    begin_drain
    sql "UPDATE inbox.ticket SET due_at = now() WHERE first_seq = 2"
    assert sql_is 'draining|1' "SELECT o_state, due FROM inbox.progress('default')"
    drain -- each
    assert_equal "$(fates)" "early:done late:ready"
    inbox-ctl resume
    drain -- each
    assert_equal "$(ran)" "early late"
}
