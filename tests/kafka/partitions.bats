#!/usr/bin/env bats
# bats file_tags=heavy
# partitions=, which spreads one topic over several databases.

export BROKER=kafka
load ../transport/common

OFFSET_COMMIT=8
JOIN_GROUP=11
UNKNOWN_MEMBER_ID=25
GROUP_AUTHORIZATION_FAILED=30

# produce PARTITION [TOPIC]: a record for each line of stdin.
produce() {
    kcat -P -b "$KAFKA_ADDRESS" -t "${2:-orders}" -p "$1"
}

# in_both STATEMENT: the rows of the two databases.
in_both() {
    sql_on "$FIRST_DB" "$1" && sql_on "$INBOX_DB" "$1"
}

has_in_all() {
    [[ $(in_both 'SELECT id FROM inbox.messages' | wc -l) == "$1" ]]
}

@test "two databases share a topic, and each id and key stays with one, through a crash" {
    FIRST_DB=$INBOX_DB
    use_postgres second
    order_cluster fail "$JOIN_GROUP" "$GROUP_AUTHORIZATION_FAILED" 100
    envelopes 200 | jq -c '.key = "customer \(.seq % 20)"' >messages
    INBOX_DB=$FIRST_DB start first inbox-ingest --from "$BROKER_URL&partitions=0,2"
    start second inbox-ingest --from "$BROKER_URL&partitions=1-1"
    head -n 100 messages | publish >/dev/null
    wait_until has_in_all 100
    wait_until prints 0 broker_backlog

    kill -KILL "$(source_of second)" "$(pid_of second)"
    publish <messages >/dev/null
    waiting=$(kcat -qCe -b "$KAFKA_ADDRESS" -t orders -p 1 -f '%o\n' | wc -l)
    wait_until prints $((waiting - $(stored))) broker_backlog
    start second inbox-ingest --from "$BROKER_URL&partitions=1"
    wait_until prints 0 broker_backlog

    has_in_all 200
    assert_equal "$(in_both 'SELECT DISTINCT id FROM inbox.messages' | sort -u | wc -l)" 200
    assert_equal "$(in_both 'SELECT DISTINCT key FROM inbox.messages' | wc -l)" 20
    prints $'0,2\n1' in_both "SELECT string_agg(DISTINCT headers->>'kafka_partition', ',')
        FROM inbox.messages"
    prints $'0\n0' in_both "SELECT count(*) FROM (SELECT (payload->>'order')::int
        - lag((payload->>'order')::int) OVER (PARTITION BY key ORDER BY seq) AS step
        FROM inbox.messages) steps WHERE step <> 20"
}

@test "an offset is committed only behind its receipt, and the next run goes on from it" {
    seq 10 | produce 1
    consume source "$BROKER_URL&partitions=0-1,1&auto.commit.interval.ms=50"
    wait_until prints 10 deliveries source.out
    receipts source 4
    wait_until prints 6 broker_backlog
    stop source KILL
    ingest 6 'partitions=0-1&auto.commit.interval.ms=600000'
    sql_is 5,6,7,8,9,10 "SELECT string_agg(payload::text, ',' ORDER BY seq) FROM inbox.messages"
    prints 0 broker_backlog
}

@test "the partitions are those of each topic, and publishing ignores them" {
    order_cluster create refunds
    echo 1 | produce 0
    echo 2 | produce 1
    echo 3 | produce 0 refunds
    inbox-ingest --from "${BROKER_URL/orders/orders,refunds}&partitions=0" --idle-exit 1s
    sql_is $'1\n3' 'SELECT payload::text FROM inbox.messages ORDER BY 1'
    BROKER_URL+='&partitions=7' fill 1
}

@test "a partition that does not exist is named, and a bad list is 64" {
    start service inbox-ingest --from "$BROKER_URL&partitions=0,8"
    run -78 ingest 1 partitions=1-2147483647
    assert_output --partial "topic 'orders' has no partition 3 (its last is 2)"
    for list in '' 3-1 -1 1- '0,' 0,,1 0-1-2 0..3 all +1 4294967296; do
        run -64 ingest 1 "partitions=$list"
        assert_output --partial 'such as 0-3 or 0-3,8'
    done
    wait_until grep -q 'no partition 8 .*until it exists' service.err
}

@test "a group with a member that subscribes refuses the offsets, and the error says why" {
    consume member
    wait_until grep -q ready member.out
    echo 1 | produce 0
    run -78 inbox-ingest --from "$BROKER_URL&partitions=0" --idle-exit 60s
    assert_output --partial 'while the group has members that subscribe'
}

@test "a service commits again once the group takes its offsets" {
    order_cluster fail "$OFFSET_COMMIT" "$UNKNOWN_MEMBER_ID" 1
    echo 1 | produce 0
    start ingest inbox-ingest --from "$BROKER_URL&partitions=0"
    wait_until grep -q 'members that subscribe' ingest.err
    echo 2 | produce 0
    wait_until prints 0 broker_backlog
    prints 2 stored
}

@test "a source with partitions goes on after the broker was away" {
    start ingest inbox-ingest --from "$BROKER_URL&partitions=2"
    echo 1 | produce 2
    wait_until prints 1 stored
    broker_cut
    wait_until grep -q 'trying again' ingest.err
    broker_restore
    echo 2 | produce 2
    wait_until -t 60 prints 0 broker_backlog
    prints 2 stored
}
