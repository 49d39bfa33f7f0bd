#!/usr/bin/env bats
# What a read costs follows what it returns, and not how much else is stored.

load ../helpers/common
load store

@test "a ticket of one message is in no index of sets, and is found all the same" {
    put 2000 '"priority":&'
    assert sql_is 8192 "SELECT pg_relation_size('inbox.ticket_seqs')"
    assert sql_is ready "SELECT state FROM inbox.messages WHERE id = 'm7'"
    inbox-ctl cancel --id m7 --id m9
    assert_equal "$(ids_in dead)" "m7 m9"
    assert_equal "$(messages --state ready | wc -l)" 1998
}

@test "a cancel finds a ticket that shrinks to one message while it waits" {
    put 2
    join_worker
    session worker
    ask worker "BEGIN; SELECT FROM $(lease_call 1);"
    start cancel inbox-ctl cancel --id m2
    wait_until prints 1 waiting_for transactionid
    ask worker 'COMMIT;'
    finish cancel
    assert_equal "$(ids_in dead)" m2
}
