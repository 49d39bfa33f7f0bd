#!/usr/bin/env bats
# The permissions that inbox-amqp(1) lists are enough, also where a passive declaration needs more.
# bats file_tags=slow

export BROKER=amqp
load ../transport/common

# DIRECT and STRICT log in as this test's own user, the latter as if to RabbitMQ 4.2.6.
setup() {
    local port
    common_setup
    broker_setup quorum
    rabbit_api PUT "exchanges/$AMQP_VHOST/events" '{"type":"fanout","durable":true}'
    rabbit_api POST "bindings/$AMQP_VHOST/e/events/q/orders" '{}'
    rabbit_api PUT "users/$TEST_ID" '{"password":"hunter2","tags":""}'
    port=$(free_port)
    start relay "$ROOT/tests/amqp/strict-relay" "$port" "$AMQP_PORT"
    wait_until is_listening "$port"
    DIRECT=${AMQP_URL/guest:guest/$TEST_ID:hunter2}
    STRICT=${DIRECT/:$AMQP_PORT/:$port}
}

# permit CONFIGURE WRITE READ: patterns that must match a whole name.
permit() {
    rabbit_api PUT "permissions/$AMQP_VHOST/$TEST_ID" \
        "$(jq -nc '$ARGS.positional | map("^(\(.))$") | {configure: .[0], write: .[1], read: .[2]}' \
            --args "$@")"
}

# relay_one URL: a new message of the outbox, which may not spend an attempt.
relay_one() {
    echo "{\"id\":\"$SRANDOM\",\"payload\":1}" | inbox-ingest -i outbox
    inbox-process -i outbox --drain --max-attempts 1 --to "$1"
}

outbox_states() {
    sql "SELECT string_agg(DISTINCT state, ' ') FROM inbox.messages WHERE inbox = 'outbox'"
}

@test "consuming needs only to read the queue" {
    permit '' '' orders
    fill 4
    for url in {"$DIRECT","$STRICT"}"?queue=orders"{,'&exchange=events'}; do
        inbox-ingest --from "$url" --limit 1
    done
    prints 4 stored
    permit '' '' other
    run -78 inbox-ingest --from "$STRICT?queue=orders" --limit 1
    assert_output --regexp "ACCESS_REFUSED.*queue 'orders'"
    run -78 inbox-ingest --from "$STRICT?queue=other" --limit 1
    assert_output --partial "no queue 'other'"
}

@test "publishing needs only to write to the exchange, which for a queue is amq.default" {
    for url in "$DIRECT" "$STRICT"; do
        permit '' events ''
        relay_one "$url?exchange=events"
        relay_one "$url?exchange=events&queue=orders"
        permit '' 'amq\.default' ''
        relay_one "$url?queue=orders"
    done
    prints 'done' outbox_states
    wait_until prints 6 queue_count orders
    run -78 relay_one "$STRICT?exchange=events"
    assert_output --regexp "ACCESS_REFUSED.*exchange 'events'"
}

@test "a queue or exchange that the broker would not say is missing costs no attempt" {
    permit '' 'amq\.default|late' ''
    for kind in queue exchange; do
        run -78 relay_one "$STRICT?$kind=late"
        assert_output --partial "no $kind 'late'"
    done
    prints ready outbox_states
    start worker inbox-process -i outbox --max-attempts 1 --to "$STRICT?queue=late"
    wait_until grep -q "no queue 'late'; trying again until it exists" worker.err
    queue_declare late
    wait_until prints 'done' outbox_states
    prints 2 queue_count late
}

@test "declare=1 needs to configure what it creates, and to write and read what it binds" {
    permit 'mine|news' mine news
    publish "$DIRECT?declare=1&queue=mine&exchange=news" </dev/null
    permit '' mine events
    publish "$STRICT?declare=1&queue=mine&exchange=events&routing_key=a" </dev/null
    prints '["","events","news"]' jq -c 'map(.source) | sort' \
        <(rabbit_api GET "queues/$AMQP_VHOST/mine/bindings")
}

@test "a stream needs its two queues too, and amq.default" {
    queue_declare log stream
    envelopes 2 | queue_publish log
    permit 'log\.(epoch|position\..*)' 'amq\.default' 'log|log\.(epoch|position\..*)'
    inbox-ingest --from "$DIRECT?queue=log" --limit 1
    inbox-ingest --from "$STRICT?queue=log" --limit 1
    prints 2 stored
    permit '' '' log
    run -78 inbox-ingest --from "$DIRECT?queue=log" --limit 1
    assert_output --regexp "cannot save the position.*ACCESS_REFUSED"
}
