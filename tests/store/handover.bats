#!/usr/bin/env bats
# Handing a key over from one message to the next, in one transaction.
# bats file_tags=slow

load store

# Three messages of a key, of which the worker has leased the first.
lease_first() {
    put 3 '"key":"k"'
    join_worker
    sql "SELECT FROM $(lease_call 1)"
}

# hand_over [SERIAL]: t if m1 was handed over, and otherwise f.
hand_over() {
    sql "SELECT o_seq IS NOT NULL FROM inbox.hand_over($WORKER, ${1-2}, '$INBOX_NAME', '', 'k',
             (SELECT seq FROM inbox.messages WHERE inbox = '$INBOX_NAME' AND id = 'm1'), 1, NULL)"
}

@test "a handover records one message and leases the next, once" {
    lease_first
    assert_equal "$(hand_over)" t
    assert_equal "$(hand_over 3)" f
    assert_equal "$(fates); $(tallied succeeded)" "m1:done m2:leased m3:blocked; 1"
    sql "SELECT inbox.void_lease($WORKER, 2)"
    drain -- each
    assert_equal "$(ran); $(attempts_of m2)" "m2 m3; 1"
}

@test "nothing is handed over in a pause, a drain, under rules, or in any other unusual case" {
    local obstacle obstacles=(
        "sql \"SELECT inbox.set_state('\$INBOX_NAME', 'paused')\""
        "sql \"SELECT inbox.set_state('\$INBOX_NAME', 'draining')\""
        'inbox-ctl set concurrency=5'
        'inbox-ctl set tenant-rate=5/1s'
        'inbox-ctl set --tenant other concurrency=1'
        "sql \"SELECT inbox.begin_hold('\$INBOX_NAME', 'inbox', '{[0,1)}', 60000, 60000)\""
        'sql "UPDATE inbox.worker SET expires_at = now()"'
        "sql \"SELECT inbox.void_lease($WORKER, 2)\""
        "sql \"UPDATE inbox.blocked SET due_at = now() + '1h'\""
        'sql "UPDATE inbox.blocked SET attempt = 1"'
        "sql \"UPDATE inbox.message SET payload = repeat('1', 40000)::bytea\""
    )
    for obstacle in "${!obstacles[@]}"; do
        enter "case$obstacle"
        lease_first
        eval "${obstacles[obstacle]}"
        assert_equal "$(hand_over); $(fates)" "f; m1:leased m2:blocked m3:blocked"
        sql 'TRUNCATE inbox.worker, inbox.lease'
    done
}

@test "a key that is handed over keeps its order and its counts, and starves no other message" {
    put 600 '"key":"k"'
    put_one soon '"delay":"100ms"'
    serve worker --stream -- python3 -uc '
import json, os, sys, time
seen = False
for line in sys.stdin:
    message = json.loads(line)
    seen |= message["id"] == "soon"
    time.sleep(0 if seen else 0.002)
    print(message["id"], message["attempt"])
    os.write(3, b"{\"seq\":%d}\n" % message["seq"])'
    wait_until -t 120 prints done=601 depths
    assert_equal "$(grep -v soon worker.out)" "$(seq -f 'm%g 1' 600)"
    assert_equal "$(tail -n 1 worker.out)" "m600 1"
    # A handover updates its lease's row, where a lease makes one.
    assert [ "$(super_sql 'SELECT last_value FROM inbox.lease_part_seq')" -lt 601 ]
}
