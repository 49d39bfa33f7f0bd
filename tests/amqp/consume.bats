#!/usr/bin/env bats
# From RabbitMQ into the store.

export BROKER=amqp
load ../transport/common

# The broker's list lags, and may still hold other connections that have closed.
source_connection() {
    rabbit_api GET "vhosts/$AMQP_VHOST/connections" |
        jq -er '.[] | select(.client_properties.connection_name == "inbox-amqp") | .name | @uri'
}

@test "classic and quorum queues are stored once, in order, and emptied" {
    queue_declare votes quorum
    for queue in orders votes; do
        { envelopes 3000 && envelopes 300; } | queue_publish "$queue"
        inbox-ingest -i "$queue" --from "$AMQP_URL?queue=$queue" --limit 3300
        sql_is '3000|t' "SELECT count(*), bool_and(id = 'm' || place) FROM (SELECT id,
            row_number() OVER (ORDER BY seq) AS place FROM inbox.messages WHERE inbox = '$queue') m"
        wait_until prints 0 queue_count "$queue"
    done
}

@test "properties become members, and the route and headers are kept" {
    rabbit_api POST "bindings/$AMQP_VHOST/e/amq.topic/q/orders" '{"routing_key":"#"}'
    send "$(jq -nc '{exchange: "amq.topic", routing_key: "eu.order", id: "a", type: "placed",
        correlation_id: "c", content_type: "application/json", reply_to: "back", timestamp: 1700000000,
        headers: {deep: {list: [true, null, "é"]}, n: 7, amqp_routing_key: "forged", amqp_user_id: "forged"},
        body: "{\"total\":\n19.990}"}')"
    ingest 1
    sql_is 'a|placed|c|application/json|{"total": 19.990}' \
        "SELECT id, type, correlation_id, content_type, payload FROM inbox.messages"
    sql_is "$(jq -nc '{deep: {list: [true, null, "é"]}, n: 7, amqp_exchange: "amq.topic",
        amqp_routing_key: "eu.order", amqp_reply_to: "back",
        amqp_timestamp: "2023-11-14T22:13:20.000000Z"}')" "SELECT headers FROM inbox.messages"
}

@test "a NUL or bad UTF-8 in an id, header or body harms no neighbour" {
    send '{"id":"before","body":"1"}' '{"id":"a\u0000b","body":"2"}' '{"id_base64":"/w==","body":"3"}' \
        '{"id":"header","headers":{"x":"a\u0000b"},"correlation_id":"c\u0000","body":"4"}' \
        '{"id":"body","body_base64":"Iv8AIg=="}' '{"id":"after","body":"\"\\ud800\""}'
    run ingest 6
    sql_is $'before\nheader\nbody\nafter' "SELECT id FROM inbox.messages WHERE state = 'ready' ORDER BY seq"
    sql_is 2 "SELECT count(*) FROM inbox.messages WHERE error LIKE '%id is not text%'"
    wait_until prints 0 broker_backlog
}

@test "a delivery with no id is left to --missing-id and --id-from" {
    send '{"body":"{\"order\":1}"}' '{"body":"{\"order\":2}"}'
    run ingest 1
    ingest 1 '' --id-from .order
    sql_is $'dead|f\nready|t' "SELECT state, id = '2' FROM inbox.messages ORDER BY seq"
}

@test "a 5 MB body with large headers arrives whole" {
    jq -nc '{id: "big", headers: {wide: ("h" * 100000)}, body: ("order " * 900000)}' |
        "$ROOT/tests/transport/peer-client" send amqp
    ingest 1
    sql_is 't|100000' "SELECT payload_bytes = repeat('order ', 900000)::bytea,
        length(headers->>'wide') FROM inbox.messages"
}

@test "--limit takes no more than it says, and the rest stays on the broker" {
    fill 50
    ingest 7
    prints 7 stored
    wait_until prints 43 broker_backlog
}

@test "--format leaves alone the payload of an envelope that the transport has opened" {
    for id in a b; do
        send "$(jq -nc --arg id "$id" '{content_type: "application/vnd.masstransit+json", body: ({
            messageId: $id, messageType: ["urn:message:Chat:Edited"],
            message: {messageId: 7, message: "hello"}} | tojson)}')"
    done
    ingest 2 '' --format masstransit
    sql_is $'a|{"messageId":7,"message":"hello"}\nb|{"messageId":7,"message":"hello"}' \
        "SELECT id, payload FROM inbox.messages ORDER BY seq"
}

# bats test_tags=slow
@test "a prefetch too small for the batch draws a warning, and no stall" {
    fill 20
    start ingest inbox-ingest --from "$BROKER_URL&prefetch=5" --batch-size 100 --batch-wait 1h
    wait_until prints 20 stored
    prints 1 grep -c 'prefetch of 5 cannot fill a batch of 100' ingest.err
}

# bats test_tags=slow
@test "the connection outlives its heartbeat while the tables are locked, in little memory" {
    start ingest inbox-ingest --from "$BROKER_URL&heartbeat=2" --batch-size 2
    wait_until prints 1 queue_consumers orders
    block_store
    # More than the source will hold, so that it stops reading from the broker too.
    envelopes 48 | pad 1 1000000 | queue_publish orders
    wait_until store_is_awaited
    wait_until has_passed $((SECONDS + 9))
    prints 1 queue_consumers orders
    release_batches
    wait_until -t 90 prints 48 stored
    stayed_below 40 "$(source_of ingest)"
    stop ingest
    refute grep inbox-amqp ingest.err
    wait_until prints 0 broker_backlog
}

# bats test_tags=slow
@test "after the broker closes the connection, old receipts acknowledge nothing new" {
    envelopes 3 | queue_publish orders
    consume source
    wait_until delivered 3 source.out
    wait_until source_connection
    rabbit_api DELETE "connections/$(source_connection)"
    wait_until grep -q 'trying again' source.err
    receipts source 3
    wait_until delivered 6 source.out
    prints 3 grep -c ack_failed source.out
    stop source KILL
    wait_until prints 3 broker_backlog
}

# bats test_tags=slow
@test "a consumer that the broker cancels subscribes again" {
    start ingest inbox-ingest --from "$BROKER_URL"
    wait_until prints 1 queue_consumers orders
    rabbit_api DELETE "queues/$AMQP_VHOST/orders"
    wait_until grep -q 'cancelled the subscription' ingest.err
    queue_declare orders
    fill 3
    wait_until prints 3 stored
}

# bats test_tags=slow
@test "a broker that goes silent is noticed by its heartbeat" {
    broker_use_relay
    start ingest inbox-ingest --from "$BROKER_URL&heartbeat=1"
    wait_until prints 1 queue_consumers orders
    kill -STOP -- "-$(pid_of relay)"
    wait_until grep -q 'heartbeat timeout' ingest.err
    broker_cut
    broker_restore
    envelopes 3 | queue_publish orders
    wait_until prints 3 stored
}

@test "a missing queue or virtual host is 78 for a one-off run, and a wrong password for any" {
    run -78 inbox-ingest --from "$AMQP_URL?queue=odrers" --limit 1
    assert_output --regexp "no queue 'odrers'.*declare=1"
    run -78 inbox-ingest --from "${AMQP_URL}x?queue=orders" --limit 1
    assert_output --partial "NOT_ALLOWED"
    broker_refuse hunter2
    run -78 inbox-ingest --from "$BROKER_URL"
    assert_output --partial "Login was refused"
    refute_output --partial hunter2
}

@test "amqps verifies the certificate's authority and its host name" {
    fill 1
    run -78 inbox-ingest --from "$AMQPS_URL?queue=orders"
    assert_output --partial "not trusted"
    run -78 inbox-ingest --from "${AMQPS_URL/localhost/127.0.0.1}?queue=orders&cacertfile=$AMQP_CA"
    assert_output --partial "another host name"
    inbox-ingest --from "$AMQPS_URL?queue=orders&cacertfile=$AMQP_CA" --limit 1
    prints 1 stored
}

# bats test_tags=slow
@test "a client certificate is shown to the broker, and a key with a passphrase is 78" {
    url="$AMQPS_URL?queue=orders&cacertfile=$AMQP_CA&certfile=${AMQP_CA%/*}/server.pem"
    openssl pkey -in "${AMQP_CA%/*}/server.key" -aes256 -passout pass:secret -out locked.key
    run -78 timeout 60 inbox-ingest --from "$url&keyfile=locked.key"
    assert_output --partial "no passphrase"
    start ingest inbox-ingest --from "$url&keyfile=${AMQP_CA%/*}/server.key"
    wait_until source_connection
    subject() {
        rabbit_api GET "connections/$(source_connection)" | jq -r .peer_cert_subject
    }
    wait_until prints CN=localhost subject
}

@test "a line that is no receipt acknowledges nothing" {
    fill 1
    consume source
    wait_until delivered 1 source.out
    echo ok >source.in
    finish source
    assert_equal "$status" 78
    wait_until prints 1 broker_backlog
}
