#!/usr/bin/env bats
# From the store to RabbitMQ.

export BROKER=amqp
load ../transport/common

bind_orders() {
    rabbit_api POST "bindings/$AMQP_VHOST/e/amq.topic/q/orders" "{\"routing_key\":\"$1\"}"
}

@test "an outbox is published persistently, routed by type, with its properties" {
    bind_orders 'order.*'
    jq -nc '{id: "a", type: "order.placed", correlation_id: "c", payload: {order: 17},
        headers: {n: 7, deep: {list: [1.5, null]}, amqp_reply_to: "back"}}' | inbox-ingest
    inbox-process --drain --to "$AMQP_URL?exchange=amq.topic"
    sql_is 'done' "SELECT state FROM inbox.messages"
    receive 1 >got
    prints '["a","order.placed","order.placed","c","application/json",2,"back","{\"order\":17}",7]' \
        jq -c '[.id, .type, .routing_key, .correlation_id, .content_type, .delivery_mode, .reply_to,
            .body, .headers.n]' got
    prints 2 jq '.headers.deep.list | length' got
}

@test "a returned message fails, and its neighbours are done" {
    bind_orders 'order.*'
    seq 600 | jq -c '{seq: ., id: "m\(. % 300)", tenant: "t\(. / 300 | floor)", payload: 1,
        type: (if . % 7 == 0 then "lost" else "order.placed" end)}' >messages
    publish "$AMQP_URL?exchange=amq.topic" <messages >verdicts
    prints 600 jq -s 'map(select(.outcome == if .seq % 7 == 0 then "retry" else "done" end)) | length' verdicts
    grep -q "NO_ROUTE from exchange 'amq.topic' with routing key 'lost'" verdicts
    prints 515 queue_count orders
}

@test "a message that a full queue refuses is snoozed, and holds nothing" {
    rabbit_api PUT "queues/$AMQP_VHOST/small" \
        '{"durable":true,"arguments":{"x-max-length":1,"x-overflow":"reject-publish"}}'
    envelopes 2 | publish "$AMQP_URL?queue=small" >verdicts
    prints "done snooze" outcomes <verdicts
    refute grep -q hold verdicts
}

@test "a message for which the broker closes the channel is the only one to fail" {
    bind_orders '#'
    rabbit_api PUT "topic-permissions/$AMQP_VHOST/guest" \
        '{"exchange":"amq.topic","write":"^order","read":".*"}'
    envelopes 5 | jq -c '.type = if .seq == 3 then "secret" else "order" end' >messages
    assert_equal "$(publish "$AMQP_URL?exchange=amq.topic" <messages | outcomes)" \
        "done done retry done done"
}

@test "an earlier outage does not keep a message that closes the channel from being found" {
    bind_orders '#'
    rabbit_api PUT "topic-permissions/$AMQP_VHOST/guest" \
        '{"exchange":"amq.topic","write":"^order","read":".*"}'
    envelopes 5 | jq -c '.type = if .seq == 3 then "secret" else "order" end' >messages
    broker_use_relay
    broker_cut
    mkfifo feed
    INBOX_URL="$BROKER_URL&exchange=amq.topic" start publisher inbox-amqp publish <>feed
    wait_until grep -q 'trying again' publisher.err
    broker_restore
    wait_until grep -q 'is back' publisher.err
    cat messages >feed
    wait_until has_lines 5 publisher.out
    prints "done done retry done done" outcomes <publisher.out
}

@test "headers too large for a frame make a dead letter, and nothing else" {
    envelopes 3 | jq -c 'if .seq == 2 then .headers.wide = "h" * 200000 else . end' >messages
    assert_equal "$(publish <messages | outcomes)" "done dead done"
    prints 2 queue_count orders
}

@test "a CC header sends the message nowhere else" {
    queue_declare other
    echo '{"seq":1,"id":"a","headers":{"CC":["other"],"BCC":"other"},"payload":1}' | publish
    prints 1 queue_count orders
    prints 0 queue_count other
}

@test "nothing is done until the broker confirms it, and an outage holds the worker" {
    broker_use_relay
    mkfifo messages
    INBOX_URL=$BROKER_URL start publisher inbox-amqp publish <>messages
    envelopes 1 >messages
    wait_until has_lines 1 publisher.out
    kill -STOP -- "-$(pid_of relay)"
    envelopes 3 | tail -n 2 >messages
    broker_cut
    wait_until has_lines 3 publisher.out
    prints "done snooze snooze" outcomes <publisher.out
    prints '[null,"worker","worker"]' jq -sc 'map(.hold)' publisher.out
}

@test "a missing exchange is 78, and spends no attempt" {
    envelopes 1 | inbox-ingest
    run -78 inbox-process --drain --max-attempts 1 --to "$AMQP_URL?exchange=evnets"
    assert_output --partial "no exchange 'evnets'"
    sql_is 'ready|' "SELECT state, error FROM inbox.messages"
}
