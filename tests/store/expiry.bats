#!/usr/bin/env bats
# expires_at and ttl, for messages that wait.
# shellcheck disable=SC2016

load store

PAST='"expires_at":"2020-01-01T00:00:00Z"'

setup() {
    common_setup
    inbox-ctl migrate
}

# expire [COUNT]: one step, as a worker takes it before it leases.
expire() {
    sql "SELECT inbox.expire('default', ${1:-2000})"
}

# comes_to ENDINGS
comes_to() {
    expire >/dev/null && prints "$1" endings
}

# bats test_tags=slow
@test "a message expires wherever it waits, keeps its payload, is counted, and lets its key go on" {
    put_one ready "$PAST"
    put_one scheduled "$PAST"',"delay":"1h"'
    put_one head "$PAST"',"key":"a"'
    put_one next '"key":"a","ttl":"1h"'
    put_one blocked '"key":"a","ttl":0'
    put_one last '"key":"a"'
    accept applied "$PAST"
    accept arrived '"key":"b","ttl":0'
    assert_equal "$(expire)" f
    assert_equal "$(endings)" \
        "ready:expired scheduled:expired head:expired next:ready blocked:expired last:blocked applied:expired arrived:expired"
    assert_equal "$(tallied expired)" 6
    assert_equal "$(messages --reason expired --key a | jq -c '[.id, .state, .payload]' | xargs)" \
        "[head,removed,0] [blocked,removed,0]"
    drain -- each
    assert_equal "$(ran)" "next last"
    sql_is 0 'SELECT count(*) FROM inbox.key'
    inbox-ctl prune --payloads 0
    sql_is 0 'SELECT count(payload_bytes) FROM inbox.messages'
    assert_equal "$(field ready .reason)" expired
}

# bats test_tags=slow
@test "a worker ends what expires while it is retrying, or blocked behind a dead letter" {
    put_one letter '"key":"k"'
    drain -- each 'exit 65'
    serve worker --retry-delay 1h -- each 'exit 1'
    put_one blocked '"key":"k","ttl":"1s"'
    put_one retrying '"ttl":"3s"'
    put_one lasting '"ttl":"1h"'
    wait_until prints "letter:rejected blocked:expired retrying:expired lasting:retrying" endings
    sql_is t "SELECT bool_and(done_at >= expires_at) FROM inbox.messages WHERE reason = 'expired'"
    assert_equal "$(field retrying '[.attempt, (.errors | length)]')" "[1,1]"
}

# bats test_tags=slow
@test "one that is leased is left to its worker, and is ended if it comes back" {
    put_one a '"ttl":"1h"'
    join_worker
    sql "SELECT FROM $(lease_call 1);
         UPDATE inbox.message SET expires_at = now(); UPDATE inbox.expiry SET at = now()"
    comes_to a:leased
    sql "SELECT inbox.give_back($WORKER, NULL, false)"
    wait_until comes_to a:expired
}

@test "a dead letter never expires, and a retry clears the expiry" {
    put 2 "$PAST"
    inbox-ctl cancel --all
    inbox-dlq retry --id m1
    comes_to "m1:ready m2:cancelled"
    sql_is 0 'SELECT count(*) FROM inbox.expiry'
    assert_equal "$(field m1 .expires_at) $(field m2 .expires_at)" "null 2020-01-01T00:00:00.000000Z"
}

@test "a repair clears the expiry that its letter had, and keeps another" {
    put 3 "$PAST"
    inbox-ctl cancel --all
    inbox-dlq list | jq -c '.supersede = true | if .id == "m2" then del(.expires_at) | .ttl = "1h"
        elif .id == "m3" then .expires_at = "2021-01-01T00:00:00Z" else . end' | inbox-dlq retry --replace -
    comes_to "m1:ready m2:ready m3:expired"
    sql_is $'m1||f\nm2|t|f' "SELECT id, expires_at > now() + '59 min', supersede FROM inbox.messages
                             WHERE state = 'ready' ORDER BY id"
}

@test "so does the repair of an invalid letter, whose input may have the new one" {
    run -65 inbox-ingest <<-END
		{"payload":1,$PAST}
		{"id":"b","payload":2,"ttl":"soon","supersede":true}
	END
    assert_output --partial 'ttl is not a duration'
    inbox-dlq list | jq -c 'if .payload.ttl then .payload.ttl = "1h" else .id = "a" end' |
        inbox-dlq retry --replace -
    sql_is $'a||f\nb|01:00:00|t' "SELECT id, expires_at - accepted_at, supersede FROM inbox.messages
                                  WHERE state = 'ready' ORDER BY id"
}

@test "--ttl is for messages that have no expiry, and a ttl does not start again in a copy" {
    inbox-ingest --ttl 1h --print accepted >printed <<-END
		{"id":"a","payload":0}
		{"id":"b","payload":0,"ttl":"2h"}
		{"id":"c","payload":0,"expires_at":"2100-01-01T00:00:00Z"}
	END
    sql_is $'01:00:00\n02:00:00' "SELECT expires_at - accepted_at FROM inbox.messages WHERE id < 'c' ORDER BY id"
    inbox-ingest -i piped --ttl 1s <printed
    drain --to inbox:copied
    sql_is '9|3' 'SELECT count(expires_at), count(DISTINCT expires_at) FROM inbox.messages'
    run -64 inbox-ingest --ttl 0 </dev/null
}

@test "a send expires, and a duplicate changes no expiry" {
    put_one a
    put_one a '"ttl":0'
    drain -- sh -c 'echo "{\"send\":{\"id\":\"sent\",\"payload\":0,\"ttl\":0,\"delay\":\"1h\"}}" >&3'
    comes_to "a:done sent:expired"
}

@test "CloudEvents and MassTransit have their own names for it, also in a source's bodies" {
    event='{"specversion":"1.0","source":"s","id":"1","type":"t","expirytime":"2020-01-01T01:00:00+01:00"}'
    inbox-ingest --format cloudevents --ttl 1h <<<"$event"
    inbox-ingest --format cloudevents -- echo "{\"payload\":${event/1\",/2\",}}"
    inbox-ingest --format masstransit <<-END
		{"messageId":"m","message":{},"expirationTime":"2020-01-01T00:00:00.0000000Z"}
		{"messageId":"n","message":{},"expirationTime":null}
	END
    comes_to "s 1:expired s 2:expired m:expired n:ready"
    run -65 inbox-ingest --format cloudevents <<<"${event/+01:00/}"
    assert_output --partial 'expirytime is a time with no zone'
}

# bats test_tags=slow
@test "it ends so many at a time, and workers that do so together end each message once" {
    put 3000 "$PAST"
    seq 3000 | jq -c "{id: \"k\(.)\", key: \"\(. % 50)\", payload: 0, $PAST}" | inbox-ingest --batch-size 100
    assert_equal "$(expire 100) $(tallied expired)" "t 100"
    for name in a b c; do
        start "$name" inbox-process -- false
    done
    wait_until prints 6000 tallied expired
    sql_is '6000|0|0' "SELECT sum(inbox.size(seqs)), (SELECT count(*) FROM inbox.key),
                              (SELECT count(*) FROM inbox.ticket) FROM inbox.finished"
}

# bats test_tags=slow
@test "it gives way to whoever keeps a key locked, and tries again" {
    put_one a "$PAST"',"key":"k"'
    session other
    ask other 'BEGIN; SELECT FROM inbox.key FOR UPDATE;'
    comes_to a:ready
    put_one b "$PAST"
    ask other 'COMMIT;'
    wait_until comes_to "a:expired b:expired"
}

# bats test_tags=slow
@test "messages that finished in time are cleared without being read" {
    put 20000 '"ttl":"1h"'
    drain --to inbox:elsewhere
    sql 'UPDATE inbox.expiry SET at = now()'
    assert [ "$(buffers_of "SELECT inbox.expire('default', 2000)" "SELECT inbox.expire('none', 1);")" -lt 500 ]
    sql_is 0 "SELECT count(*) FROM inbox.expiry WHERE inbox = 'default'"
    assert_equal "$(tallied expired)" 0
}
