#!/usr/bin/env bats
# Many messages that fail at once.

load store

fail_all() {
    drain --stream --verdict-fd 1 "$@" -- \
        jq -c --unbuffered '{seq, outcome: "retry", error: "\(.id) at \(.attempt)"}' 2>/dev/null
}

@test "messages that fail together each keep their own last 20 errors" {
    put 30
    fail_all --max-attempts 23
    assert sql_is '30|600|4|23' "SELECT count(DISTINCT seq), count(*), min(attempt), max(attempt)
                                 FROM inbox.failure JOIN inbox.message USING (seq)
                                 WHERE error = id || ' at ' || attempt AND number = attempt"
    assert sql_is 600 'SELECT count(*) FROM inbox.failure'
}

# bats test_tags=slow
@test "a flood of failures shares tickets, and is still spread out" {
    put 20000
    fail_all --retry-delay 1000s
    assert_equal "$(depths)" retrying=20000
    assert sql_is t 'SELECT count(*) < 10000 AND max(size) <= 100 FROM inbox.ticket'
    assert sql_is t "SELECT max(due_at) - min(due_at) > interval '350s' FROM inbox.ticket"
}
