#!/usr/bin/env bats
# A URL that is wrong is refused before anything connects, and its password is never shown.

load ../helpers/common

# refuses TRANSPORT URL CAUSE
refuses() {
    INBOX_URL=$2 run -64 "inbox-$1" consume <>receipts
    assert_output --partial "$3"
    refute_output --partial hunter
}

setup() {
    common_setup
    mkfifo receipts
    NOWHERE=127.0.0.1:$(free_port)
}

@test "a password with a raw /, ? or % is refused with the cure" {
    refuses amqp "amqp://me:hunter/hunter@$NOWHERE?queue=q" 'write / as %2F'
    refuses amqp "amqp://me:hunter?hunter@$NOWHERE?queue=q" '? as %3F'
    refuses amqp "amqp://me:hunter?hunter=2@$NOWHERE?queue=q" '? as %3F'
    refuses amqp "amqp://me:hunter%@$NOWHERE?queue=q" 'write it as %25'
    refuses kafka "kafka://$NOWHERE?topic=t&group=g&sasl.password=hunter&hunter" 'write & as %26'
}

@test "no piece of a password is shown, wherever its raw characters make it end up" {
    for password in 'hunter@hunter/hunter' 'hunter@hunter?hunter=1' '12?hunter=hunter' '?hunter=1' \
        '12/hunter?hunter=1' '12?hunter=1&hunter=2' 'hunter#hunter/?hunter' '[hunter]?hunter=1'; do
        refuses amqp "amqp://me:$password@$NOWHERE?queue=q" '? as %3F'
        refuses kafka "kafka://me:$password@$NOWHERE?topic=t&group=g" 'URL'
        refuses sqs "sqs://me:$password@$NOWHERE/q?endpoint=http://$NOWHERE" '? as %3F'
        refuses servicebus "amqp1://me:$password@$NOWHERE?queue=q" '? as %3F'
    done
    refuses kafka "kafka://$NOWHERE?topic=t&group=g&sasl.password=a&hunter=b" '& as %26'
    refuses kafka "kafka://127.0.0.1:hunter?topic=t&group=g" 'USER:PASSWORD@HOST'
}

# bats test_tags=slow
@test "a raw @ or # in a password, and an @ in a parameter, stand for themselves" {
    INBOX_ONE_OFF=1 run -69 inbox-amqp publish "amqp://me:hunter@hunter#hunter@$NOWHERE?queue=a@b" \
        <<<'{"seq":1,"id":"a","payload":1}'
    assert_output --partial "the broker at $NOWHERE"
    refute_output --partial hunter
}

@test "an unknown, repeated or unfit parameter is named" {
    refuses amqp "amqp://me:hunter@$NOWHERE?qeueu=q" "unknown parameter 'qeueu'"
    refuses amqp "amqp://$NOWHERE?queue=a&queue=b" "queue twice"
    refuses amqp "amqp://$NOWHERE?queue=a&prefetch=0" "prefetch must be a number from 1 to 65535"
    refuses amqp "amqp://$NOWHERE?queue=a&heartbeat=soon" "heartbeat must be whole seconds"
    refuses amqp "amqp://$NOWHERE?queue=a&exact=maybe" "exact must be 1 or 0"
    refuses amqp "amqp://$NOWHERE?queue=a&cacertfile=ca.pem" "need amqps://"
    refuses kafka "kafka://$NOWHERE?topic=t&group=g&no.such=1" "no.such"
    refuses sqs "sqs://orders?endpoint=http://$NOWHERE&wait=21" "from 0 to 20"
}

@test "a URL that lacks its queue, topic or group says so" {
    refuses amqp "amqp://$NOWHERE" "names no queue"
    refuses amqp "kafka://$NOWHERE" "must begin with amqp://"
    refuses amqp "" "set INBOX_URL"
    refuses kafka "kafka://$NOWHERE?group=g" "topic=NAME"
    refuses kafka "kafka://$NOWHERE?topic=t" "names no group"
    refuses sqs "sqs://?endpoint=http://$NOWHERE" "sqs://QUEUE"
    refuses servicebus "amqp1://$NOWHERE" "names no queue"
}

@test "Kafka's settings that the promises rest on cannot be changed" {
    refuses kafka "kafka://$NOWHERE?topic=t&group=g&enable.auto.offset.store=1" "could be lost"
    for setting in acks=1 enable.idempotence=false; do
        run -64 inbox-kafka publish "kafka://$NOWHERE?topic=t&$setting" </dev/null
        assert_output --partial "could be lost"
    done
}

@test "a URL whose transport was not built names the package" {
    cp "$BIN/inbox-ingest" .
    run -78 env PATH="$TEST_DIR" ./inbox-ingest --from "kafka://$NOWHERE?topic=t&group=g"
    assert_output --partial librdkafka-dev
}

@test "a list of hosts is checked whole, before its first host is tried" {
    refuses amqp "amqp://me:hunter@$NOWHERE,,$NOWHERE?queue=q" 'hosts is empty'
    refuses amqp "amqp://me:hunter@$NOWHERE,?queue=q" 'hosts is empty'
    refuses amqp "amqp://me:hunter@$NOWHERE,localhost:70000?queue=q" 'a port up to 65535'
    refuses amqp "amqp://me:hunter@$NOWHERE,fe80::1?queue=q" 'IPv6 address in brackets'
    refuses amqp "amqp://me:hunter@localhost;$NOWHERE?queue=q" 'separated by commas'
    refuses amqp "amqp://me:hunter@$NOWHERE/,amqp://me:hunter@$NOWHERE?queue=q" 'give one URL'
    refuses amqp "amqp://me:hunter,$NOWHERE?queue=q" 'USER:PASSWORD@HOST'
    refuses amqp "amqp://me:12,hunter?hunter=1@$NOWHERE?queue=q" '? as %3F'
    refuses amqp "amqp://$NOWHERE,localhost,[::1]" 'names no queue'
}
