#!/usr/bin/env bats
# bats file_tags=heavy
# How SQS's refusals and the lack of keys are met, and that no delivery is spent needlessly.

export BROKER=sqs
load ../transport/common

# save_key ID
save_key() {
    printf '[default]\naws_access_key_id=%s\naws_secret_access_key=s\n' "$1" >credentials.new
    mv -T credentials.new credentials
}

# logged COUNT PATTERN: flaky-sqs has printed at least so many such lines.
logged() {
    (($(grep -c "$2" flaky.out) >= $1))
}

EXPIRED='Signature expired: 20260101T000000Z is now earlier than 20260101T001000Z'

@test "a signature that came too late is tried again, at the start too" {
    fill 1
    use_flaky_sqs
    refuse GetQueueUrl 403 SignatureDoesNotMatch "$EXPIRED" once
    start ingest inbox-ingest --from "$BROKER_URL"
    wait_until prints 1 stored
    refuse SendMessage 400 InvalidSignatureException "$EXPIRED" once
    fill 2
    wait_until prints 2 stored
    assert_equal "$(grep -c refused flaky.out)" 2
}

@test "a rotated key is read again, and what was received with the old one is deleted with the new" {
    fill 3
    unset AWS_ACCESS_KEY_ID
    save_key OLD
    use_flaky_sqs
    consume source
    wait_until delivered 3 source.out
    refuse Credential=OLD 403 InvalidClientTokenId
    wait_until logged 3 refused
    save_key NEW
    receipts source 3
    wait_until prints 0 broker_backlog
    refute grep ack_failed source.out
    fill 4
    wait_until delivered 7 source.out
}

@test "a service waits for keys that have expired or cannot be read, and a run that ends by itself does not" {
    fill 1
    unset AWS_ACCESS_KEY_ID
    use_flaky_sqs
    refuse Credential=OLD 400 ExpiredTokenException
    mkdir folder
    ln -s folder credentials
    run -78 publish </dev/null
    assert_output --regexp 'no AWS credentials.*/credentials'
    start ingest inbox-ingest --from "$BROKER_URL"
    wait_until grep -q 'no AWS credentials.*trying again' ingest.err
    save_key OLD
    wait_until logged 1 refused
    run -78 publish < <(envelopes 1)
    assert_output --partial ExpiredToken
    save_key NEW
    wait_until prints 1 stored
}

@test "files that cannot be read do not matter when the environment has what is needed" {
    mkdir credentials config
    AWS_PROFILE=work fill 1
}

@test "messages stay hidden through a failure of SQS, and are not received again" {
    broker_redeliver_soon
    fill 3
    use_flaky_sqs
    consume source
    wait_until delivered 3 source.out
    refuse ReceiveMessage 503 ServiceUnavailable
    wait_until logged 3 refused
    wait_until logged $(($(grep -c ChangeMessageVisibility flaky.out) + 2)) ChangeMessageVisibility
    receipts source 3
    wait_until prints 0 broker_backlog
    refute grep ack_failed source.out
    wait_until grep -q ServiceUnavailable source.err
}

@test "a FIFO queue is asked again for the answer that may have been lost" {
    use_queue orders.fifo '"FifoQueue":"true"'
    use_flaky_sqs
    refuse ReceiveMessage 504 GatewayTimeout
    consume source
    wait_until logged 4 refused
    assert_equal "$(head -4 flaky.out | uniq -c | awk '{print $1}' | xargs)" "3 1"
}

@test "a limit receives no more than it stores, and a stop stores what is on its way" {
    fill 25
    ingest 13
    prints 0 count_messages ApproximateNumberOfMessagesNotVisible
    use_flaky_sqs
    touch hold
    consume source
    wait_until logged 1 held
    kill -TERM "$(pid_of source)"
    rm hold
    wait_until delivered 10 source.out
    receipts source 10
    finish source
    assert_equal "$status" 0
    prints 2 count_messages ApproximateNumberOfMessages
    prints 2 broker_backlog
}

@test "a refusal of the message spends an attempt, and one of the queue's key or policy does not" {
    use_flaky_sqs
    printf 'fail %s\n' InvalidParameterValue SomethingNew KMS.DisabledException AccessDenied RequestThrottled |
        jq -Rc '{seq: input_line_number, id: "a", payload_text: .}' | publish >verdicts
    prints "retry retry snooze snooze snooze" outcomes <verdicts
    refuse SendMessage 400 com.amazon.coral.validate#ValidationException
    assert_equal "$(envelopes 2 | publish | outcomes)" "retry retry"
}
