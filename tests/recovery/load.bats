#!/usr/bin/env bats
# bats file_tags=heavy
# Large runs with kills, and backlogs that must not slow other work.
# shellcheck disable=SC2016

load ../process/helpers

export BATS_TEST_TIMEOUT=900

stored_at_least() {
    (($(counter accepted) >= $1))
}

is_settled() {
    [[ $(depths) =~ ^(dead=[0-9]+ )?done=[0-9]+$ ]]
}

drain_quickly() {
    drain --stream "$@" --verdict-fd 1 -- jq -c --unbuffered '{seq}'
}

@test "100,000 messages from RabbitMQ, a tenth of them twice, all reach a stream handler through kills" {
    use_rabbitmq
    queue_declare orders
    { seq 100000; seq 1 10 100000; } | shuf --random-source=<(seq 1000000) |
        sed 's/.*/{"id":"m&"}/' | queue_publish orders
    ingest() {
        start ingest inbox-ingest --from "$AMQP_URL?queue=orders" --batch-size 200
    }
    # work N: its handler answers N messages and then only reads.
    work() {
        serve worker --stream --lease 3s -- sh -c '
            jq -nc --unbuffered "limit($0; inputs) | {seq, id}" | tee /dev/fd/3 >>runs
            cat >/dev/null' "$1"
    }
    # A worker that had caught up would die with nothing in hand, so none is let catch up.
    for step in 1 2 3; do
        ingest
        work 12000
        wait_until -t 120 stored_at_least $((step * 15000))
        stop ingest KILL
        wait_until -t 120 has_lines $((step * 10000)) runs
        stop worker KILL
    done
    ingest
    work infinite
    wait_until -t 600 prints done=100000 depths
    wait_until prints 0 queue_count orders
    stop ingest
    assert_equal "$(queue_count orders)" 0
    diff <(grep -oP '"\Km\d+(?=")' runs | sort -u) <(seq -f m%g 100000 | sort)
    sql_is '100000|100000' 'SELECT count(*), count(DISTINCT id) FROM inbox.messages'
    assert [ "$(counter duplicate)" -ge 10000 ]
    was_redelivered
}

@test "four workers over 20,000 messages on 100 keys, with failures and kills, keep each key in order" {
    awk 'BEGIN {
        srand(1)
        for (n = 1; n <= 20000; n++) {
            luck = rand()
            act = luck < 0.001 ? "poison" : luck < 0.005 ? "reject" : luck < 0.05 ? "flaky" : "ok"
            printf "{\"id\":\"default:%d\",\"key\":\"k%d\",\"ordered\":true,\"act\":\"%s\",\"ms\":%d}\n",
                n, rand() * 100, act, rand() * 4
        }
    }' >published
    inbox-ingest --raw --id-from .id --key-from .key published
    flags=("--jobs=4" "--batch-size=10 --batch-wait=10ms" "--stream" "--stream --jobs=2")
    work() {
        # shellcheck disable=SC2086
        serve "worker$1" ${flags[$1]} --lease 2s --no-hold-key -- witness runs
    }
    for worker in 0 1 2 3; do
        work "$worker"
    done
    RANDOM=1
    for step in {1..16}; do
        wait_until -t 120 has_lines $((step * 2200)) runs
        worker=$((RANDOM % 4))
        stop "worker$worker" KILL
        work "$worker"
    done
    wait_until -t 300 is_settled
    env -u INBOX_NAME inbox-stat --messages >stored
    run "$BATS_TEST_DIRNAME/chaos/check"
    assert_success
    assert_line --partial '20000 stored'
}

@test "100,000 messages behind one retrying key cost other keys nothing" {
    others() {
        seq 2000 | awk -v round="$1" '{ printf "{\"id\":\"%s%d\",\"key\":\"k%d\",\"payload\":0}\n",
            round, $1, $1 % 100 }' | inbox-ingest
        growth_of rows_read drain_quickly --lease-size 100
    }
    use_quiet_postgres
    alone=$(others a)
    put 100000 '"key":"stuck"'
    drain --retry-delay 1h -- false
    beside=$(others b)
    assert_equal "$(depths)" "blocked=99999 done=4000 retrying=1"
    assert [ "$beside" -lt $((alone * 2)) ]
}

# Its speed is for the benchmark to measure. What a snapshot slows is the walk past dead rows.
@test "200,000 messages drain under a held snapshot, and leave dead rows by the set" {
    use_postgres own
    start snapshot psql -X "$(pg_super_url own postgres)" \
        -c 'BEGIN; SELECT pg_current_xact_id(); SELECT pg_sleep(1000)'
    wait_until sql_is 1 'SELECT count(*) FROM pg_stat_activity WHERE backend_xid IS NOT NULL'
    put 200000
    drain_quickly --lease-size 500
    assert_equal "$(depths)" done=200000
    await_statistics
    sql_is t 'SELECT sum(n_tup_upd + n_tup_del) BETWEEN 400 AND 20000 FROM pg_stat_user_tables'
}
