#!/usr/bin/env bats
# bats file_tags=heavy
# What is particular to SQS, on moto.

export BROKER=sqs
load ../transport/common

@test "a message stays hidden for as long as its receipt is awaited" {
    broker_redeliver_soon
    fill 12
    consume source
    wait_until delivered 12 source.out
    wait_until has_passed $((SECONDS + 10))
    prints 12 count_messages ApproximateNumberOfMessagesNotVisible
    prints 12 deliveries source.out
    receipts source 12
    wait_until prints 0 broker_backlog
}

@test "deletes go in tens, and throttling and a partial failure are made good" {
    fill 25
    use_flaky_sqs fail-once
    consume source
    wait_until delivered 25 source.out
    receipts source 25
    wait_until prints 0 broker_backlog
    assert_equal "$(cut -d ' ' -f 2 flaky.out | sort -n | xargs)" "1 5 10 10"
    refute grep ack_failed source.out
}

@test "each entry of a batch that partly fails gets its own verdict" {
    use_flaky_sqs fail-once
    envelopes 3 | jq -c 'if .seq == 2 then {seq, id, payload_text: "fail InvalidMessageContents"} else . end' >messages
    assert_equal "$(publish <messages | outcomes)" "snooze retry done"
    prints 1 broker_backlog
}

@test "batches keep to the size limit, and a message past it is a dead letter" {
    jq -nc '[200000, 200000, 1048576, 200000, 200000, 200000, 200000] | to_entries[] |
        {seq: (.key + 1), id: "m\(.key)", payload_text: ("x" * .value)}' >messages
    assert_equal "$(publish <messages | outcomes)" "done done dead done done done done"
}

@test "a message has ten attributes at most, whatever its headers" {
    jq -nc '{seq: 1, id: "a", payload_base64: "AA==", headers: ([range(30) | {"h\(.)": "v"}] | add)}' |
        publish
    receive 1 >got
    prints '[10,"AA==","base64"]' jq -c '[(.headers | length), .body, .headers["litebus-content-encoding"]]' got
}

@test "a FIFO queue's groups are keys, both ways, and never wait for a batch" {
    use_queue orders.fifo '"FifoQueue":"true"'
    send '{"id":"theirs","key":"customer-7","body":"1"}'
    jq -nc '{id: "plain", key: "customer-7"}, {id: "odd", key: "käufer 8"}, {id: "free"},
        {id: "free", tenant: "other"} | .payload = 1' | publish
    start ingest inbox-ingest --from "$BROKER_URL&trust_headers=1" --batch-wait 1h
    wait_until prints 5 stored
    sql_is $'free|\nfree|\nodd|käufer 8\nplain|customer-7\ntheirs|customer-7' \
        "SELECT id, key FROM inbox.messages ORDER BY id"
    sql_is $'theirs\nplain' "SELECT id FROM inbox.messages WHERE key = 'customer-7' ORDER BY seq"
}

@test "a FIFO queue drops a message that is sent again, but no other with its id" {
    use_queue orders.fifo '"FifoQueue":"true"'
    for inbox in mail billing; do
        echo '{"id":"a","payload":1}' | inbox-ingest -i "$inbox"
        inbox-process -i "$inbox" --drain --to "$BROKER_URL"
    done
    prints 2 broker_backlog
    jq -nc '{}, {payload: 2}, {type: "deleted"}, {tenant: "north"}, {accepted_at: "2026-01-01T00:00:00Z"},
        {seq: 9, attempt: 2, traceparent: "00-1-2-01"} |
        {inbox: "default", id: "a", payload: 1} + .' | publish
    prints 7 broker_backlog
}

@test "SNS's wrapper is opened by paths, and a notification that comes twice is stored once" {
    topic=$(aws sns -d 'Action=CreateTopic&Name=events' | grep -oP '<TopicArn>\K[^<]+')
    aws sns -d "Action=Subscribe&TopicArn=$topic&Protocol=sqs&Endpoint=arn:aws:sqs:eu-west-1:123456789012:orders"
    id=$(aws sns -d "Action=Publish&TopicArn=$topic" --data-urlencode 'Message={"type":"placed","total":19.990}' |
        grep -oP '<MessageId>\K[^<]+')
    send "$(sqs ReceiveMessage "{\"QueueUrl\":\"$SQS_QUEUE_URL\",\"VisibilityTimeout\":0}" |
        jq -c '{body: .Messages[0].Body}')"
    ingest 2 '' --payload-from .Message --id-from .MessageId --type-from .Message.type
    sql_is "$id"'|placed|{"type":"placed","total":19.990}' "SELECT id, type, payload FROM inbox.messages"
    wait_until prints 0 broker_backlog
}

@test "with no id in an attribute, the id is SQS's own" {
    send '{"body":"1"}'
    ingest 1
    sql_is t "SELECT id = headers->>'sqs_message_id' FROM inbox.messages"
}

@test "requests are signed with the keys of the environment, or of a profile" {
    make_user
    check_signatures
    AWS_ACCESS_KEY_ID=$KEY_ID AWS_SECRET_ACCESS_KEY=$SECRET BROKER_URL=sqs://orders fill 1
    AWS_ACCESS_KEY_ID=$KEY_ID AWS_SECRET_ACCESS_KEY=hunter2 run -78 publish < <(envelopes 1)
    assert_output --partial SignatureDoesNotMatch
    unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_REGION
    printf '\357\273\277; keys\r\n[work] # mine\r\naws_access_key_id = %s \r\naws_secret_access_key=%s\r\n' \
        "$KEY_ID" "$SECRET" >credentials
    printf '[profile work]\nregion = eu-west-1\ns3 =\n  max_queue_size = 1\n' >config
    AWS_PROFILE=work fill 1
    BROKER_URL="sqs://127.0.0.1:$BROKER_PORT/123456789012/orders?profile=work" fill 1
}

@test "missing credentials, profiles, regions and queues are 78, with the cause" {
    run -78 publish "${BROKER_URL/orders/odrers}" < <(envelopes 1)
    assert_output --regexp "odrers.*(QueueDoesNotExist|NonExistentQueue)"
    AWS_REGION='' run -78 publish </dev/null
    assert_output --partial "no AWS region"
    AWS_PROFILE=none run -78 publish </dev/null
    assert_output --partial "no profile 'none'"
    AWS_ACCESS_KEY_ID='' run -78 publish </dev/null
    assert_output --partial "no AWS credentials"
    printf '[default]\naws_secret_access_key hunter2\n' >credentials
    run -78 publish </dev/null
    refute_output --partial hunter2
}
