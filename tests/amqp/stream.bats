#!/usr/bin/env bats
# A stream queue is read from its first message, and then from where its reader stopped.
# bats file_tags=slow

export BROKER=amqp
load ../transport/common

setup() {
    common_setup
    broker_setup stream
}

# append PREFIX FIRST LAST: messages whose ids are the prefix and a number.
append() {
    seq "$2" "$3" | sed "s/.*/{\"id\":\"$1&\"}/" | queue_publish orders
}

# takes COUNT [PARAMETERS [OPTION...]]: ingest so many, and print their ids.
takes() {
    ingest "$1" "${2-}" --print receipts "${@:3}" | jq -sr 'map(.id) | join(" ")'
}

printed_ids() {
    jq -sr 'map(.id // empty) | join(" ")' "$1.out"
}

# commands NAME...: messages with no id.
commands() {
    printf '{"cmd":"%s"}\n' "$@" | queue_publish orders
}

# first_offset GROUP: where a group that is new begins, which is in the id of its first message.
first_offset() {
    takes 1 "group=$1" | cut -d: -f3
}

# make_again [ARGUMENTS]
make_again() {
    rabbit_api DELETE "queues/$AMQP_VHOST/orders"
    queue_declare orders stream "$@"
}

@test "a stream is read from its first message, and each run goes on where the last stopped" {
    append m 1 3000
    ingest 2997 '' --batch-size 50
    prints 2997 stored
    prints "m2998 m2999" takes 2
    append m 3001 3002
    prints "m3000 m3001 m3002" takes 3
}

@test "each inbox, and each group, has a position of its own" {
    append m 1 4
    prints "m1 m2" takes 2
    prints "m1" takes 1 '' -i other
    prints "m1" takes 1 group=again
    prints "m3" takes 1
    consume source
    finish source
    assert_equal "$status" 64
    grep -q 'add &group=NAME' source.err
}

@test "an inbox that is made again under the same names does not take over the position" {
    append m 1 3
    prints "m1 m2" takes 2
    sql 'SET client_min_messages = warning; DROP SCHEMA inbox CASCADE'
    prints "m1 m2 m3" takes 3
}

@test "the position never passes a message that has no receipt" {
    append m 1 5
    broker_use_relay
    consume source "$BROKER_URL&group=g"
    wait_until delivered 5 source.out
    broker_cut
    wait_until grep -q 'trying again' source.err
    receipts source 5
    broker_restore
    wait_until prints "m1 m2 m3 m4 m5 m1 m2 m3 m4 m5" printed_ids source
    stop source KILL
    INBOX_URL="$BROKER_URL&group=g" start second inbox-amqp consume < <(
        wait_until delivered 5 second.out && printf '{"outcome":"%s"}\n' accepted duplicate
    )
    finish second 60
    prints "m3 m4 m5" takes 3 group=g
}

@test "a service goes on after a lost connection with what it has not stored" {
    append m 1 2
    ingest 2
    broker_use_relay
    start ingest inbox-ingest --from "$BROKER_URL" --print receipts
    append m 3 3
    wait_until has_lines 1 ingest.out
    broker_cut
    append m 4 5
    broker_restore
    wait_until prints 5 stored
    refute grep -E '"m[12]"' ingest.out
}

@test "messages with no id are stored once each, even if they are alike and are read twice" {
    printf '{"beat":true}\n%.0s' 1 2 3 | queue_publish orders
    ingest 3
    ingest 3 group=again
    sql_is 'ready|3' "SELECT state, count(*) FROM inbox.messages GROUP BY 1"
}

@test "a stream that was made again is read from its first message, be it shorter or longer" {
    append m 1 3
    ingest 3
    make_again
    append short 1 2
    prints "short1 short2" takes 2 2>notes
    grep -q 'no longer has the last message that was stored, at offset 2' notes
    make_again
    append long 1 4
    prints "long1 long2 long3 long4" takes 4
}

@test "a stream that was made again and is still empty is read from its first message too" {
    append m 1 3
    ingest 3 group=g
    make_again
    start ingest inbox-ingest -- inbox-amqp --verbose consume "$BROKER_URL&group=g"
    wait_until grep -q 'connected to' ingest.err
    append new 1 200
    wait_until prints 203 stored
    grep -q 'it was deleted and created again; reading from its first message' ingest.err
}

@test "a stream that was made again is known to be new, even if its messages are the same" {
    commands sync sync sync
    ingest 3
    make_again
    commands order1 order2 sync sync
    ingest 4 2>notes
    grep -q 'it was deleted and created again' notes
    prints 7 stored
    make_again
    commands order1 order2 sync sync
    ingest 4
    sql_is 'ready|11' "SELECT state, count(*) FROM inbox.messages GROUP BY 1"
}

@test "a lost position makes no message run twice, also in a stream that was made again" {
    commands sync sync
    ingest 2 group=g
    make_again
    commands sync sync
    ingest 2 group=g
    rabbit_api DELETE "queues/$AMQP_VHOST/orders.position.g"
    ingest 2 group=g
    rabbit_api DELETE "queues/$AMQP_VHOST/orders.epoch"
    ingest 2 group=other
    sql_is 'ready|4' "SELECT state, count(*) FROM inbox.messages GROUP BY 1"
}

@test "retention changes neither the position nor the ids" {
    make_again '"x-stream-max-segment-size-bytes":1000,"x-max-length-bytes":12000'
    local count=1 filler
    filler=$(printf '%01000d' 0)
    commands "$filler"
    ingest 1 group=g
    while [[ $(first_offset "$count") == 0 ]]; do
        commands "$filler" && commands "$filler" && commands "$filler"
        ingest 3 group=g 2>>notes
        count=$((count + 3))
        ((count < 60))
    done
    refute grep 'first message' notes
    ingest 2 group=lost
    sql_is "ready|$count" "SELECT state, count(*) FROM inbox.messages GROUP BY 1"
}

@test "a node that has kept more of a stream than another is not taken for a new stream" {
    commands sync sync sync
    second=$(($(takes 1 group=g | cut -d: -f2) + 1))
    # What a source records on a node whose retention has already deleted the first message.
    echo "$second 1 $second" | queue_publish orders.epoch
    prints "$second" cut -d: -f2 <(takes 1 group=other)
}

@test "a publisher's header cannot move the position" {
    publish "$AMQP_URL?queue=log&queue_type=stream&declare=1" <<-END
		{"seq":1,"id":"a","headers":{"x-stream-offset":1},"payload":1}
		{"seq":2,"id":"b","headers":{"x-stream-offset":7},"payload":1}
	END
    BROKER_URL="$AMQP_URL?queue=log"
    prints a takes 1
    prints b takes 1
}

@test "a user who may not keep the position is told which queue it needs" {
    rabbit_api PUT "permissions/$AMQP_VHOST/guest" '{"configure":".*","write":"^$","read":".*"}'
    run -78 ingest 1 group=g
    assert_output --regexp "in the queue 'orders.position.g'.*ACCESS_REFUSED"
}
