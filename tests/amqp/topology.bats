#!/usr/bin/env bats
# What declare=1 creates and binds.

export BROKER=amqp
load ../transport/common

# prepare PARAMETERS: declare what they name, and publish nothing.
prepare() {
    publish "$AMQP_URL?declare=1&$1" </dev/null
}

# exchange_declare NAME TYPE [ARGUMENTS]
exchange_declare() {
    rabbit_api PUT "exchanges/$AMQP_VHOST/$1" "{\"type\":\"$2\",\"durable\":true,\"arguments\":{${3-}}}"
}

# The keys by which an exchange is bound to `orders`.
keys_of() {
    rabbit_api GET "bindings/$AMQP_VHOST/e/$1/q/orders" | jq -c 'map(.routing_key)'
}

# bats test_tags=slow
@test "declare=1 creates and binds what is missing, and accepts what exists" {
    url="$AMQP_URL?queue=new&exchange=events&routing_key=order.#&declare=1"
    start ingest inbox-ingest --from "$url&queue_type=quorum"
    wait_until prints 1 queue_consumers new
    send '{"exchange":"events","routing_key":"order.placed","id":"a","body":"1"}'
    wait_until prints 1 stored
    stop ingest
    assert_equal "$(rabbit_api GET "queues/$AMQP_VHOST/new" | jq -r .type)" quorum
    send '{"routing_key":"new","id":"b","body":"1"}'
    inbox-ingest --from "$url" --limit 1
}

# bats test_tags=slow
@test "with no key, a topic, fanout or headers exchange passes on everything" {
    exchange_declare spare fanout
    for type in topic fanout headers; do
        exchange_declare "old-$type" "$type" '"alternate-exchange":"spare"'
        prepare "queue=orders&exchange=old-$type"
        prepare "queue=orders&exchange=new-$type&exchange_type=$type"
        for exchange in "old-$type" "new-$type"; do
            send "{\"exchange\":\"$exchange\",\"routing_key\":\"a.b\",\"body\":\"1\"}"
        done
    done
    wait_until prints 6 queue_count orders
}

@test "a direct exchange is never bound by a wildcard, whatever type the URL expects" {
    exchange_declare old direct
    for wrong in exchange=old exchange=amq.direct 'exchange=old&exchange_type=topic' \
        'exchange=old&routing_key=order.*' 'exchange=new&exchange_type=direct'; do
        run -64 prepare "queue=orders&$wrong"
        assert_output --regexp 'is direct.*routing_key=KEY'
    done
    prints '[]' keys_of old
    run ! rabbit_api GET "exchanges/$AMQP_VHOST/new"
    prepare 'queue=orders&exchange=old&routing_key=placed'
    prepare 'queue=orders&exchange=amq.direct&routing_key='
    prints '["placed"]' keys_of old
    prints '[""]' keys_of amq.direct
}

@test "an exchange whose type cannot be learnt needs a key or exchange_type" {
    exchange_declare old direct '"alternate-exchange":"spare"'
    exchange_declare events topic
    rabbit_api PUT "permissions/$AMQP_VHOST/guest" '{"configure":"^orders$","write":".*","read":".*"}'
    run -64 prepare 'queue=orders&exchange=old'
    assert_output --partial routing_key=KEY
    prints '[]' keys_of old
    prepare 'queue=orders&exchange=events&exchange_type=topic'
    prints '["#"]' keys_of events
}

# bats test_tags=slow
@test "a quorum queue that we declare keeps a message that is returned again and again" {
    prepare 'queue=votes&queue_type=quorum'
    envelopes 1 | queue_publish votes
    for _ in {1..23}; do
        wait_until prints 1 queue_count votes
        queue_return votes
    done
    wait_until prints 1 queue_count votes
}

@test "a queue of the broker's default type is declared, and one that exists is left as it is" {
    queue_declare votes quorum
    prepare 'queue=votes&queue_type=quorum'
    prepare queue=plain
    prints classic jq -r .type <(rabbit_api GET "queues/$AMQP_VHOST/plain")
}
