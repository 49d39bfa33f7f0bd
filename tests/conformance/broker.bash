#!/usr/bin/env bats
# bats file_tags=heavy
# What a transport promises beyond suite.bash if it logs in to a broker, connects to it to consume,
# and publishes members as headers. Each BROKER-broker.bats is a link to this file.

BROKER=$(basename "$BATS_TEST_FILENAME" -broker.bats)
load ../transport/common

@test "another party reads the correlation id and the headers of what is published" {
    publish <<<'{"seq":1,"id":"a","correlation_id":"c","headers":{"shop":"north"},"payload":17}'
    receive 1 >got
    prints '["c","north"]' jq -c '[.headers["correlation-id", "shop"]]' got
}

@test "two tenants' messages with one id are one message and one conflict" {
    printf '{"id":"1001","tenant":"%s","payload":{}}\n' north south | inbox-ingest -i outbox
    inbox-process -i outbox --drain --to "$BROKER_URL"
    ingest 2
    sql_is '1001|ready conflict|2' "SELECT coalesce(headers->>'inbox-claimed-id', id),
            string_agg(coalesce(reason, state), ' ' ORDER BY seq),
            count(DISTINCT headers->>'tenant-id')
        FROM inbox.messages WHERE inbox = 'default' GROUP BY 1"
    wait_until prints 0 broker_backlog
}

@test "wrong credentials end the run with one message and no password" {
    echo '{"id":"a","payload":1}' | inbox-ingest -i outbox
    broker_refuse hunter2hunter2
    for command in "inbox-ingest --from" "inbox-process -i outbox --to"; do
        # shellcheck disable=SC2086
        run -78 timeout 60 $command "$BROKER_URL"
        refute_output --partial hunter2
        assert_equal "$(grep -c "^inbox-$BROKER: " <<<"$output")" 1
        assert_output --regexp 'ACCESS_REFUSED|[Aa]uthentication failed|InvalidClientTokenId'
    done
    sql_is 'ready|' "SELECT state, error FROM inbox.messages"
}

@test "a source outlasts an outage of its broker" {
    broker_redeliver_soon
    direct=$BROKER_URL
    broker_use_relay
    fill 1
    start ingest inbox-ingest --from "$BROKER_URL" --log-format json
    wait_until prints 1 stored
    broker_cut
    wait_until grep -q broker_unavailable ingest.err
    broker_restore
    BROKER_URL=$direct wait_until fill 5
    wait_until -t 90 prints 5 stored
    grep -q broker_reconnected ingest.err
}

@test "an ingester that ends by itself gives up on an absent broker with 69" {
    broker_use_relay
    broker_cut
    run -69 ingest 1
    run -69 inbox-ingest --from "$BROKER_URL" --idle-exit 1s
}

@test "a run with --idle-exit gives up with 69 on a broker that never answers" {
    broker_freeze
    run -69 timeout 100 inbox-ingest --from "$BROKER_URL" --idle-exit 100ms
}
