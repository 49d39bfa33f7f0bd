#!/usr/bin/env bats
# A URL with several hosts. Here they are ways to one broker; cluster.bats has a real cluster.
# bats file_tags=slow

export BROKER=amqp
load ../transport/common

setup() {
    common_setup
    broker_setup
    UP=127.0.0.1:$AMQP_PORT
    DOWN=127.0.0.1:$(free_port)
}

# via HOSTS [LOGIN]: the queue's URL.
via() {
    echo "amqp://${2:-guest:guest}@$1/$AMQP_VHOST?queue=orders"
}

# outlasts_silence FEEDER: a run that ends by itself is fed messages after its node has frozen.
outlasts_silence() {
    broker_use_relay
    start publisher publish "$(via "127.0.0.1:$RELAY_PORT,$UP")&heartbeat=2" < <(
        envelopes 1 && wait_until test -e frozen && "$1"
    )
    wait_until has_lines 1 publisher.out
    kill -STOP -- "-$(pid_of relay)"
    touch frozen
    finish publisher 60
    assert_equal "$status" 0
    grep -q ":$RELAY_PORT: .*heartbeat" publisher.err
    refute grep -v '"done"' publisher.out
    has_lines 3 publisher.out
    assert [ "$(queue_count orders)" -ge "$(wc -l <publisher.out)" ]
}

@test "both directions start with the first nodes down, and say which they skipped" {
    hosts="$DOWN,[::1]:$(free_port), $UP"
    envelopes 3 | inbox-ingest -i outbox
    run -0 inbox-process -i outbox --drain --to "$(via "$hosts")"
    assert_output --regexp "$DOWN: cannot connect; the broker at \[::1\]:.*; using the broker at $UP"
    inbox-ingest --from "$(via "$hosts")" --limit 3
    prints 3 stored
}

@test "a node is reached by an IPv6 address" {
    port=$(free_port)
    start relay socat "TCP6-LISTEN:$port,bind=[::1],fork" "TCP4:$UP"
    wait_until is_listening "$port"
    envelopes 1 | publish "$(via "$DOWN,[::1]:$port")"
    prints 1 queue_count orders
}

@test "a run that ends by itself gets past a silent node, though that takes longer than it waits" {
    broker_freeze
    url=$(via "127.0.0.1:$RELAY_PORT,$UP")
    envelopes 1 | inbox-ingest -i outbox
    start worker inbox-process -i outbox --drain --to "$url"
    run -0 inbox-ingest --from "$url" --limit 1
    assert_output --regexp ":$RELAY_PORT: .*timed out; using the broker at $UP"
    finish worker
    assert_equal "$status" 0
    prints 1 stored
}

@test "both directions leave a node that falls silent" {
    broker_use_relay
    url="$(via "127.0.0.1:$RELAY_PORT,$UP")&heartbeat=2"
    start ingest inbox-ingest --from "$url"
    start worker inbox-process -i outbox --max-attempts 1 --to "$url"
    envelopes 1 | inbox-ingest -i outbox
    wait_until prints 1 stored
    kill -STOP -- "-$(pid_of relay)"
    envelopes 5 | inbox-ingest -i outbox
    wait_until -t 60 prints 5 stored
    for name in ingest worker; do
        grep -q ":$RELAY_PORT: .*heartbeat" "$name.err"
        grep -q "connected to the broker at $UP" "$name.err"
        refute grep -q '; using' "$name.err"
    done
}

@test "a publisher leaves a silent node although a message is due just when a heartbeat is missed" {
    trickle() {
        envelopes 2000 | while read -r line && ! grep -q heartbeat publisher.err; do
            echo "$line" && sleep 0.01
        done
    }
    outlasts_silence trickle
}

@test "a publisher leaves a silent node although its socket is full" {
    flood() {
        envelopes 2 | pad 1 7000000
    }
    outlasts_silence flood
}

@test "the error names every node and no password, and a refusal outweighs a node that is down" {
    other=127.0.0.1:$(free_port)
    run -69 inbox-ingest --from "$(via "$DOWN,$other" me:hunter2)" --limit 1
    assert_output --regexp "$DOWN: cannot connect"
    assert_output --regexp "$other: cannot connect; the broker at $DOWN|$DOWN: cannot connect; the broker at $other"
    refute_output --partial hunter2
    run -78 inbox-ingest --from "$(via "$DOWN,$UP,$other" me:hunter2)"
    assert_output --regexp "$DOWN: cannot connect; .*$UP says: ACCESS_REFUSED.*$other: cannot connect"
    refute_output --partial hunter2
}

@test "a service waits for its queue while another node is down" {
    start ingest inbox-ingest --from "$(via "$UP,$DOWN")-late"
    wait_until grep -q "no queue 'orders-late'.*until it exists" ingest.err
    queue_declare orders-late
    wait_until prints 1 queue_consumers orders-late
}

@test "TLS verifies the name of each node that it reaches, and of no other in the list" {
    tls() {
        inbox-ingest --limit 1 --from "amqps://$1/$AMQP_VHOST?queue=orders&cacertfile=$AMQP_CA"
    }
    fill 1
    run -78 tls "localhost:$(free_port),127.0.0.1:$AMQPS_PORT"
    assert_output --partial "127.0.0.1:$AMQPS_PORT: its certificate is for another host name"
    run -0 tls "127.0.0.1:$AMQPS_PORT,localhost:$AMQPS_PORT"
    assert_output --partial "another host name; using the broker at localhost:$AMQPS_PORT"
    prints 1 stored
}
