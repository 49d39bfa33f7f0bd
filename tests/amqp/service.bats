#!/usr/bin/env bats
# A service waits for whatever goes away, and for a queue that is not there yet.

export BROKER=amqp
load ../transport/common

# permit USER WRITE: the names that the user may write to, as a pattern.
permit() {
    rabbit_api PUT "permissions/$AMQP_VHOST/$1" "{\"configure\":\".*\",\"read\":\".*\",\"write\":\"$2\"}"
}

# set_password PASSWORD: of this test's own user.
set_password() {
    rabbit_api PUT "users/$TEST_ID" "{\"password\":\"$1\",\"tags\":\"\"}"
}

# A publisher that is a service, and reads the file `messages`.
start_publisher() {
    mkfifo messages
    INBOX_URL=$1 start publisher inbox-amqp publish <>messages
}

# Whether the last verdict is done. If it is not, the message is sent again, as a worker would.
is_published() {
    tail -n 1 publisher.out | grep -q '"done"' || { envelopes 1 >messages && false; }
}

# bats test_tags=slow
@test "a source waits for a virtual host and a queue that are declared after it has started" {
    rabbit_api DELETE "vhosts/$AMQP_VHOST"
    start ingest inbox-ingest --from "$BROKER_URL"
    wait_until grep -q 'not found; trying again until it exists' ingest.err
    rabbit_api PUT "vhosts/$AMQP_VHOST"
    rabbit_api DELETE "permissions/$AMQP_VHOST/guest" || true
    wait_until grep -q 'refused for user.*trying again' ingest.err
    broker_setup
    envelopes 3 | queue_publish orders
    wait_until prints 3 stored
    start late inbox-ingest --from "$AMQP_URL?queue=late"
    wait_until grep -q "no queue 'late'.*until it exists" late.err
    queue_declare late
    envelopes 4 | queue_publish late
    wait_until prints 4 stored
}

@test "a publisher waits for its exchange, and its snoozes say why" {
    start_publisher "$AMQP_URL?exchange=late"
    envelopes 1 >messages
    wait_until has_lines 1 publisher.out
    run -0 jq -r '.outcome + " " + .error' publisher.out
    assert_output --regexp "^snooze .*no exchange 'late'"
    rabbit_api PUT "exchanges/$AMQP_VHOST/late" '{"type":"fanout"}'
    rabbit_api POST "bindings/$AMQP_VHOST/e/late/q/orders" '{}'
    wait_until is_published
}

# bats test_tags=slow
@test "a source outlasts a password that is refused for a while" {
    set_password right
    permit "$TEST_ID" '.*'
    broker_use_relay
    consume source "${BROKER_URL/guest:guest/$TEST_ID:right}"
    wait_until prints 1 queue_consumers orders
    set_password other
    broker_cut
    broker_restore
    wait_until grep -q 'Login was refused.*trying again' source.err
    set_password right
    envelopes 1 | queue_publish orders
    wait_until delivered 1 source.out
}

@test "a publisher outlasts a permission that is revoked for a while" {
    permit guest '^$'
    start_publisher "$BROKER_URL"
    envelopes 1 >messages
    wait_until has_lines 1 publisher.out
    run -0 jq -r '.outcome + " " + .error' publisher.out
    assert_output --regexp '^snooze .*ACCESS_REFUSED'
    permit guest '.*'
    wait_until is_published
}
