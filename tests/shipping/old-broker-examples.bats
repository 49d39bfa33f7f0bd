#!/usr/bin/env bats
# The examples and service files of release 0.1 that need a broker, run with today's tools. Each URL
# is first changed to lead to a server of the test's own.
# bats file_tags=heavy

load old-examples
load services

# relays NAME: the example publishes a message of the inbox outbox.
relays() {
    INBOX_NAME=outbox put_one "$1" '"type":"order.placed"'
    start_example "$1"
    wait_until sql_is "done" "SELECT state FROM inbox.messages WHERE id = '$1'"
    stop_example "$1"
}

# consumes NAME COMMAND...: the example stores the message that the command publishes from stdin.
consumes() {
    echo "{\"id\":\"$1\",\"payload\":0}" | "${@:2}"
    start_example "$1"
    wait_until -t 60 sql_is 1 "SELECT count(*) FROM inbox.messages WHERE inbox = 'default' AND id = '$1'"
    stop_example "$1"
}

# publish_to URL
publish_to() {
    inbox-ingest -i publisher
    inbox-process -i publisher --drain --to "$1"
}

@test "RabbitMQ, by both of its protocols" {
    use_rabbitmq
    for name in README-5 inbox-amqp.1-1 inbox-amqp.1-2 inbox-ingest.1-5 inbox-ingest.help-4; do
        edit "$name" "s|amqp://localhost/?|$AMQP_URL|"
    done
    edit inbox-amqp.help-1 "s|amqp://user:password@host/vhost|$AMQP_URL|"
    edit inbox-amqp.help-2 "s|amqps://user:password@host\?|$AMQPS_URL?cacertfile=$AMQP_CA\&|"
    edit inbox-servicebus.1-2 "s|@localhost\?|@127.0.0.1:$AMQP_PORT?vhost=$AMQP_VHOST\&|"
    edit inbox-servicebus.help-3 \
        "s|user:password@host\?address=|guest:guest@localhost:$AMQPS_PORT?vhost=$AMQP_VHOST\&cacertfile=$AMQP_CA\&address=/amq/queue/|"

    start_example inbox-amqp.1-1
    wait_until prints 1 queue_consumers orders
    stop_example inbox-amqp.1-1
    for name in inbox-amqp.1-1 inbox-amqp.help-1 inbox-ingest.help-4; do
        consumes "$name" queue_publish orders
    done
    echo '{"id":"idle"}' | queue_publish orders
    edit inbox-ingest.1-5 's/5s$/1s/'
    example inbox-ingest.1-5
    assert sql_is ready "SELECT state FROM inbox.messages WHERE id = 'idle'"

    script handler 'jq -r .id'
    echo '{"id":"a"}' | queue_publish orders
    start ingester bash -c "$(head -n 1 .examples/README-5)"
    start worker bash -c "$(tail -n 1 .examples/README-5)"
    wait_until grep -qx a worker.out

    queue_declare events
    rabbit_api PUT "exchanges/$AMQP_VHOST/events" '{"type":"topic"}'
    rabbit_api POST "bindings/$AMQP_VHOST/e/events/q/events" '{"routing_key":"order.placed"}'
    for name in inbox-amqp.1-2 inbox-amqp.help-2 inbox-servicebus.1-2 inbox-servicebus.help-3; do
        relays "$name"
    done
    assert prints 4 queue_count events
}

@test "the service files' commands, with the variables that those files gave them" {
    prepare_orders 3
    ROOT=$OLD fill_in crontab >table
    mapfile -t variables < <(grep -E '^[A-Z_]+=' table)
    mapfile -t jobs < <(grep -oP '^[*0-9](\S* +){5}\K.*' table)
    assert_equal "${#jobs[@]}" 4
    for job in "${jobs[@]}"; do
        run -0 env "${variables[@]}" sh -c "$job" </dev/null
        assert_output ''
    done
    assert_each_handled_once 3

    mapfile -t variables < <(ROOT=$OLD fill_in orders.env | grep -E '^[A-Z_]+=')
    for unit in ingest process prune; do
        start "$unit" env "${variables[@]}" INBOX_NAME=orders sh -fc \
            "exec $(sed -n 's/^ExecStart=//p' "$OLD/share/service/inbox-$unit@.service")" </dev/null
    done
    echo '{"id":"order-4"}' | queue_publish orders
    wait_until has_lines 4 handled
    finish prune
    assert_equal "$status" 0
    stop_example ingest
    stop_example process

    printf '[supervisord]\nnodaemon=true\nchildlogdir=%s\n' "$TEST_DIR" >private.conf
    ROOT=$OLD fill_in supervisord.conf >>private.conf
    start supervisord supervisord -c private.conf
    echo '{"id":"order-5"}' | queue_publish orders
    wait_until has_lines 5 handled
    stop supervisord
    assert_each_handled_once 5
}

@test "Kafka" {
    load ../transport/kafka
    broker_setup
    port=$(free_port)
    make_certificates .
    start proxy "$ROOT/tests/kafka/sasl-proxy" "$port" secret
    wait_until is_listening "$port"
    edit inbox-kafka.1-1 "s|localhost|$KAFKA_ADDRESS|"
    edit inbox-kafka.help-1 "s|one:9092,two:9092|$KAFKA_ADDRESS,$KAFKA_ADDRESS|; s/billing/other/"
    for name in inbox-kafka.1-2 inbox-kafka.help-2; do
        # They publish to orders, so that the other two have something to read.
        edit "$name" "s|:\w+@host:9093\?topic=events|:secret@localhost:$port?ssl.ca.location=ca.pem\&topic=orders|"
        relays "$name"
    done
    start_example inbox-kafka.1-1
    INBOX_NAME=other start_example inbox-kafka.help-1
    for inbox in default other; do
        wait_until -t 60 sql_is 2 "SELECT count(*) FROM inbox.messages WHERE inbox = '$inbox'"
    done
}

@test "SQS" {
    load ../transport/sqs
    broker_setup
    inbox-ctl migrate
    assert cmp .examples/inbox-sqs.1-1 .examples/inbox-sqs.help-1
    edit inbox-sqs.1-1 "s|\?|?endpoint=$SQS_ADDRESS\&|"
    edit inbox-sqs.1-2 "s|\.fifo|&?endpoint=$SQS_ADDRESS|"
    edit inbox-sqs.help-2 "s|sqs.eu-west-1.amazonaws.com(.*)|127.0.0.1:$BROKER_PORT\1?endpoint=$SQS_ADDRESS|"
    consumes inbox-sqs.1-1 publish_to "$BROKER_URL"

    use_queue events.fifo '"FifoQueue":"true"'
    printf '[shop]\naws_access_key_id=testing\naws_secret_access_key=testing\n' >credentials
    INBOX_NAME=outbox put 1
    (unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY && example inbox-sqs.1-2)
    INBOX_NAME=outbox relays inbox-sqs.help-2
    assert prints 2 broker_backlog
}
