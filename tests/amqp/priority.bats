#!/usr/bin/env bats
# AMQP's priority, from 0 to 255, and a message's, which is any whole number.

export BROKER=amqp
load ../transport/common

# send_with PRIORITY CONTENT-TYPE BODY: the priority is the id too.
send_with() {
    rabbit_api POST "exchanges/$AMQP_VHOST/amq.default/publish" "$(jq -nc --argjson priority "$1" \
        --arg content_type "$2" --arg payload "$3" '{routing_key: "orders", $payload,
        payload_encoding: "string", properties: {$priority, $content_type, message_id: "\($priority)"}}')"
}

# Envelopes with these priorities, which are their ids too.
with_priorities() {
    printf '%s\n' "$@" | jq -c '{id: tostring, priority: ., payload: 1}'
}

# bats test_tags=slow
@test "a delivery's priority is the message's, and 0 leaves it to --priority" {
    send_with 0 application/json 1
    send_with 255 application/json 1
    send_with 9 application/cloudevents+json '{"specversion":"1.0","source":"/s","id":"e","type":"t"}'
    ingest 3 '' --priority -1
    sql_is $'0|-1\n255|255\n/s e|9' "SELECT id, priority FROM inbox.messages ORDER BY seq"
}

@test "a priority is published within AMQP's range, but never lets a key's messages overtake" {
    with_priorities -3 0 7 1000 | inbox-ingest
    echo '{"id":"keyed","key":"k","priority":5,"payload":1}' | inbox-ingest
    inbox-process --drain --to "$BROKER_URL"
    receive 5 >got
    prints '{"-3":0,"0":null,"1000":255,"7":7,"keyed":null}' jq -scS 'map({(.id): .priority}) | add' got
}

@test "a priority queue delivers the highest first, and a relay keeps each priority exactly" {
    queue_declare ranked classic '"x-max-priority":10'
    BROKER_URL="$AMQP_URL?queue=ranked"
    with_priorities -3 0 7 1000 | jq -c '.seq = input_line_number' | publish
    ingest 4
    sql_is $'1000|1000\n7|7\n-3|-3\n0|0' "SELECT id, priority FROM inbox.messages ORDER BY seq"
}
