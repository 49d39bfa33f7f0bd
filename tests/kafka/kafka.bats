#!/usr/bin/env bats
# bats file_tags=heavy
# What is particular to Kafka, on librdkafka's mock cluster.

export BROKER=kafka
load ../transport/common

PRODUCE=0
JOIN_GROUP=11

# produce [KCAT-OPTION...]: a record in partition 0 for each line of stdin.
produce() {
    kcat -P -b "$KAFKA_ADDRESS" -t orders -p 0 "$@"
}

topics() {
    kcat -LJ -b "$KAFKA_ADDRESS" | jq -r '.topics[].topic'
}

@test "with no id in a header, the id is the topic, partition, offset and timestamp" {
    send '{"key":"customer 7","body":"1"}' '{"body":"2","headers":{"event":"e-2"}}'
    printf 'gone:\n\377\376:3\n' | produce -K : -Z
    ingest 4 id_header=event
    mapfile -t times < <(kcat -qCe -b "$KAFKA_ADDRESS" -t orders -p 0 -f '%T\n')
    run -0 sql "SELECT id, left(key, 10), headers->'kafka_key', headers->'kafka_tombstone',
        length(payload_bytes) FROM inbox.messages ORDER BY seq"
    assert_output - <<-END
		orders/0/0/${times[0]}|customer 7|||1
		e-2||||1
		orders/0/2/${times[2]}|gone||true|0
		orders/0/3/${times[3]}|$(printf '\377\376' | sha256sum | cut -c 1-10)|{"base64":"//4="}||1
	END
}

@test "offset_id=1 keeps records apart whose headers were copied from one message" {
    for key in a b; do
        echo "$key" | produce -k "$key" -H litebus-message-id=copied \
            -H 'inbox-envelope={"key":"old","supersede":true,"expires_at":"2020-01-01T00:00:00Z"}'
    done
    ingest 2 offset_id=1
    sql_is $'orders/0/0|a|copied|ready\norders/0/1|b|copied|ready' "SELECT left(id, 10), key,
        headers->>'litebus-message-id', state FROM inbox.messages ORDER BY seq"
    sql_is 0 'SELECT count(*) FROM inbox.messages WHERE supersede OR expires_at IS NOT NULL'
    run -64 ingest 1 'offset_id=1&id_header=event'
}

@test "a header MessageId is the id only in a record that MassTransit wrote" {
    printf '%s\n' 1 1 2 | produce -H messageId=same
    printf '%s\n' 3 3 | produce -H Message-ID=same
    printf '%s\n' 4 4 | produce -H MessageId=mt -H ConversationId=c \
        -H SourceAddress=loopback://h/ -H DestinationAddress=loopback://h/kafka/orders
    ingest 7
    sql_is $'mt|ready|1\norders|ready|5' "SELECT split_part(id, '/', 1), state, count(*)
        FROM inbox.messages GROUP BY 1, 2 ORDER BY 1"
}

@test "a relayed tombstone is a tombstone, and a binary key is its bytes" {
    printf '\377\376:\n' | produce -K : -Z -H content-type=application/cloudevents+json
    echo '{"seq":1,"id":"empty","key":"e","payload_text":""}' | publish
    echo kept | produce -k k -H kafka_tombstone=true
    ingest 3
    order_cluster create copy
    inbox-process --drain --to "${BROKER_URL/orders/copy}"
    kcat -qCe -b "$KAFKA_ADDRESS" -t copy -f '%k %S\n' | LC_ALL=C sort >got
    assert_equal "$(<got)" $'e 0\nk 4\n\377\376 -1'
    sql_is 1 "SELECT count(*) FROM inbox.messages WHERE headers->'kafka_tombstone' IS NOT NULL"
}

@test "a mistyped topic is not created: a one-off run is 78, and a service waits for it" {
    url=${BROKER_URL/orders/odrers}
    start service inbox-ingest --from "$url"
    run -78 publish "$url" < <(envelopes 1)
    assert_output --partial "no topic 'odrers'"
    wait_until grep -q "no topic 'odrers'" service.err
    prints orders topics
    order_cluster create odrers
    envelopes 1 | publish "$url"
    wait_until -t 60 prints 1 stored
}

@test "after retention has passed the group's offset, the rest is read and the loss is reported" {
    kafka commit "$KAFKA_ADDRESS" billing 0
    # The mock keeps 5 MiB of a partition.
    seq -f %0200000g 40 | produce -X batch.num.messages=1
    first=$(kcat -qC -c 1 -b "$KAFKA_ADDRESS" -t orders -p 0 -f %o)
    run -0 ingest $((40 - first)) auto.offset.reset=latest
    assert_output --partial "orders/0: Kafka deleted offsets 0 to $((first - 1)) "
    prints $((40 - first)) stored
}

@test "an offset past the end goes back for good, so what is written later is not skipped" {
    kafka commit "$KAFKA_ADDRESS" billing 48
    seq 10 | produce
    run -0 ingest 10
    assert_output --partial "orders/0: offset 48 is past the end"
    seq 11 110 | produce
    prints 100 broker_backlog
}

@test "auto.offset.reset=latest passes over only what was there before the group's first run" {
    seq 3 | produce
    run -0 inbox-ingest --from "$BROKER_URL&auto.offset.reset=latest" --idle-exit 100ms
    assert_output --partial "skips offsets 0 to 2"
    echo 4 | produce
    timeout 60 inbox-ingest --from "$BROKER_URL&auto.offset.reset=latest" --limit 1
    sql_is 4 "SELECT payload FROM inbox.messages"
}

@test "--idle-exit waits until the group is joined, by either protocol" {
    fill 3
    inbox-ingest --from "$BROKER_URL" --idle-exit 1s
    prints 3 stored
    inbox-ingest -i other --idle-exit 1s \
        --from "${BROKER_URL/billing/other}&partition.assignment.strategy=cooperative-sticky"
    sql_is 3 "SELECT count(*) FROM inbox.messages WHERE inbox = 'other'"
}

@test "a one-off run whose group never lets it in is 69" {
    COORDINATOR_LOAD_IN_PROGRESS=14
    order_cluster fail "$JOIN_GROUP" "$COORDINATOR_LOAD_IN_PROGRESS" 1000
    run -69 timeout 100 inbox-ingest --from "$BROKER_URL" --idle-exit 100ms
    assert_output --partial "the consumer group has not answered"
}

@test "a service outlasts a fatal error of the producer, and a refusal of the consumer" {
    FETCH=1 TOPIC_AUTHORIZATION_FAILED=29 CLUSTER_AUTHORIZATION_FAILED=31
    start worker inbox-process -i outbox --to "$BROKER_URL" --max-attempts 1 --retry-delay 200ms
    start ingest inbox-ingest --from "$BROKER_URL"
    envelopes 1 | inbox-ingest -i outbox
    wait_until -t 60 prints 1 stored
    order_cluster fail "$PRODUCE" "$CLUSTER_AUTHORIZATION_FAILED" 1
    order_cluster fail "$FETCH" "$TOPIC_AUTHORIZATION_FAILED" 1
    wait_until grep -q 'authorization failed.*trying again' ingest.err
    envelopes 2 | inbox-ingest -i outbox
    wait_until -t 90 prints 2 stored
    grep -q 'authorization failed.*trying again' worker.err
}

@test "with the insert blocked past a commit's turn, kill -9 leaves no offset ahead of the store" {
    fill 100
    block_store
    start ingest inbox-ingest --from "$BROKER_URL&auto.commit.interval.ms=50" --batch-size 10
    wait_until store_is_awaited
    wait_until has_passed $((SECONDS + 2))
    kill -KILL "$(source_of ingest)" "$(pid_of ingest)"
    prints 100 broker_backlog
}

@test "a rebalance commits nothing that has no receipt" {
    fill 90
    consume first
    wait_until prints 90 deliveries first.out
    receipts first 10
    wait_until prints 80 broker_backlog
    consume second
    wait_until -t 60 delivered 170 first.out second.out
    prints 80 broker_backlog
    # A member that is slow to join brings one more rebalance, and more deliveries.
    declare -A answered=([first]=10 [second]=0)
    answer_all() {
        for name in first second; do
            count=$(deliveries "$name.out" || true)
            receipts "$name" $((count - answered[$name]))
            answered[$name]=$count
        done
        prints 0 broker_backlog
    }
    wait_until -t 60 answer_all
}

@test "a source with no room keeps its place in the group, and goes on when there is" {
    fill 30
    consume source "$BROKER_URL&prefetch=10&max.poll.interval.ms=4000"
    wait_until prints 10 deliveries source.out
    wait_until has_passed $((SECONDS + 6))
    prints 10 deliveries source.out
    for count in 20 30; do
        receipts source 10
        wait_until prints "$count" deliveries source.out
    done
    assert_equal "$(jq -r '.id // empty' source.out | sort -u | wc -l)" 30
    refute grep -e ack_failed -e 'max.poll' source.out source.err
}

@test "a source fetches little of a large backlog ahead" {
    seq -f %0100g 120000 | kcat -P -b "$KAFKA_ADDRESS" -t orders -X sticky.partitioning.linger.ms=0
    consume source
    wait_until delivered 4000 source.out
    wait_until has_passed $((SECONDS + 1))
    stayed_below 40 "$(pid_of source)"
}

@test "a key's messages share a partition, and a retried request writes nothing twice" {
    NOT_ENOUGH_REPLICAS=19
    order_cluster fail "$PRODUCE" "$NOT_ENOUGH_REPLICAS" 2
    assert_equal "$(envelopes 20 | jq -c '.key = "k"' | publish | grep -c '"done"')" 20
    assert_equal "$(kcat -qCe -b "$KAFKA_ADDRESS" -t orders -f '%k %p\n' | uniq -c | cut -c 1-9)" "     20 k"
}

@test "a record that is too large fails alone" {
    envelopes 3 | jq -c 'if .seq == 2 then .payload = "x" * 1100000 else . end' | publish >verdicts
    prints "done dead done" outcomes <verdicts
}

@test "a batch that the broker refuses is sent again, a record at a time" {
    MESSAGE_TOO_LARGE=10
    order_cluster fail "$PRODUCE" "$MESSAGE_TOO_LARGE" 2
    envelopes 3 | jq -c '.key = "k"' >messages
    publish "$BROKER_URL&linger.ms=200" <messages >verdicts
    prints "retry done done" outcomes <verdicts
}

@test "a topic that may not be written is 78" {
    TOPIC_AUTHORIZATION_FAILED=29
    order_cluster fail "$PRODUCE" "$TOPIC_AUTHORIZATION_FAILED" 1
    run -78 publish < <(envelopes 1)
    assert_output --partial "Topic authorization failed"
    refute_output --partial outcome
}

@test "a login in the URL is PLAIN over TLS, which verifies the authority and the host name" {
    make_certificates .
    port=$(free_port)
    start sasl-proxy "$ROOT/tests/kafka/sasl-proxy" "$port" 'p@ss/w&rd'
    wait_until is_listening "$port"
    untrusting=${BROKER_URL/$KAFKA_ADDRESS/billing:p%40ss%2Fw%26rd@localhost:$port}
    BROKER_URL="$untrusting&ssl.ca.location=ca.pem"
    for wrong in "$untrusting" "${BROKER_URL/localhost/127.0.0.1}"; do
        run -78 publish "$wrong" < <(envelopes 1)
        assert_output --partial "certificate verify failed"
    done
    fill 3
    ingest 3
    prints 3 stored
    wait_until prints 0 broker_backlog
}
