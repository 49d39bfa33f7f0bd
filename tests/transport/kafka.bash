# librdkafka's mock cluster, as common.bash describes.
# shellcheck shell=bash disable=SC2034

EVENT_PREFIX=ce_

broker_setup() {
    mkfifo cluster.in
    start cluster kafka cluster <>cluster.in
    wait_until has_lines 1 cluster.out
    KAFKA_ADDRESS=$(head -n 1 cluster.out)
    export KAFKA_ADDRESS
    # The mock waits most of a session's timeout before every rebalance.
    BROKER_URL="kafka://$KAFKA_ADDRESS?topic=orders&group=billing&session.timeout.ms=4000"
    BROKER_URL+="&heartbeat.interval.ms=500"
}

# order_cluster ORDER: helpers/kafka.c lists them.
order_cluster() {
    local answers
    answers=$(wc -l <cluster.out)
    echo "$*" >cluster.in
    wait_until has_lines $((answers + 1)) cluster.out
}

broker_backlog() {
    kafka lag "$KAFKA_ADDRESS" billing
}

broker_use_relay() {
    :
}

broker_cut() {
    order_cluster down
}

broker_restore() {
    order_cluster up
}

broker_freeze() {
    kill -STOP "$(pid_of cluster)"
}

# The mock has no SASL.
broker_refuse() {
    local port
    port=$(free_port)
    start sasl-proxy "$ROOT/tests/kafka/sasl-proxy" "$port"
    wait_until is_listening "$port"
    BROKER_URL="kafka://billing:$1@127.0.0.1:$port?topic=orders&group=billing"
    BROKER_URL+="&security.protocol=sasl_plaintext"
}
