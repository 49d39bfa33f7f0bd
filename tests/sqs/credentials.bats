#!/usr/bin/env bats
# bats file_tags=heavy
# Credentials that expire. Every issuer is a stub on loopback, and AWS_ENDPOINT_URL keeps STS there.

export BROKER=sqs
load ../transport/common
load ../transport/renewal

ROLE=arn:aws:iam::123456789012:role/billing

# accept_only ID: SQS takes that key with its session token, and calls any other expired.
accept_only() {
    refuse "^(?!.*Credential=$1/.* token/$1\$)" 400 ExpiredTokenException
}

use_process() {
    unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
    printf '[default]\ncredential_process = %s\n' "${1:-\"$ROOT/tests/sqs/issuer\"}" >config
}

start_issuer() {
    local port
    port=$(free_port)
    unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
    start issuer "$ROOT/tests/sqs/issuer" "$port"
    wait_until is_listening "$port"
    ISSUER=http://127.0.0.1:$port
}

use_container() {
    start_issuer
    export AWS_CONTAINER_CREDENTIALS_FULL_URI=$ISSUER/v1/credentials
    export AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=$TEST_DIR/expected-token
    put expected-token first+token
}

use_web_identity() {
    start_issuer
    export AWS_ENDPOINT_URL_STS=$ISSUER AWS_ROLE_ARN=$ROLE
    export AWS_WEB_IDENTITY_TOKEN_FILE=$TEST_DIR/expected-token
    put expected-token first+token
}

# With no refusal to prompt them, both get a second key before the first expires, and sign with it.
renews_in_time() {
    put key 'OLD 12'
    use_flaky_sqs
    accept_only '(OLD|NEW)'
    start_both_ways
    carries 1
    put expected-token second+token
    put key 'NEW 3600'
    wait_until asked_for 2 NEW
    wait_until both_say 2 'got credentials'
    expiry=$(awk '{ print $3; exit }' asked)
    assert [ "$(awk '$2 == "NEW" { print $1; exit }' asked)" -le "$expiry" ]
    refute grep refused flaky.out
    accept_only NEW
    carries 2
    refute grep -e 'trying again' -e hunter2 -e token/ -e +token worker.err ingest.err
}

# asked_for COUNT WORD: the issuer has noted it so many times.
asked_for() {
    (($(grep -c " $2 " asked) >= $1))
}

@test "a credential_process is run again before its keys expire" {
    use_process
    renews_in_time
}

@test "a container's endpoint is asked again, with the token that its file has by then" {
    use_container
    AWS_CONTAINER_AUTHORIZATION_TOKEN=outranked renews_in_time
    grep -q ' /v1/credentials$' asked
}

@test "a web identity is exchanged again, with the token that its file has by then" {
    use_web_identity
    AWS_ROLE_SESSION_NAME=me@shop renews_in_time
    grep -q " $ROLE me@shop$" asked
}

@test "moto's STS takes the request for a profile's web identity, and its keys are used" {
    unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
    printf '\357\273\277a.b.c\r\n' >identity
    printf '[profile ci]\nrole_arn = %s\nweb_identity_token_file = identity\n' "$ROLE" >config
    use_flaky_sqs
    refuse '^(?!.*Credential=ASIA.* \S{100,}$)' 403 InvalidClientTokenId
    AWS_PROFILE=ci fill 1
}

@test "a command's keys make a valid signature, and with no expiry it runs once" {
    make_user
    printf '\357\273\277{"Version":1,"AccessKeyId":"%s",\r\n"SecretAccessKey":"%s"}\r\n' \
        "$KEY_ID" "$SECRET" >'my keys'
    use_process "sh -c 'env >>environment; cat \"my keys\"'"
    check_signatures
    fill 30
    prints 1 grep -c ^AWS_REGION= environment
    refute grep ^INBOX_ environment
}

@test "while renewal fails or hangs the old keys serve, and a stop ends the command" {
    use_process
    put key 'OLD 3600'
    use_flaky_sqs
    start_both_ways
    carries 1
    put trouble 500
    refuse SendMessage 403 InvalidClientTokenId '' once
    carries 2
    grep -q 'exit status 1): the vault is sealed; trying again, while the old ones last' worker.err
    put trouble hang
    wait_until asked_for 1 hang
    carries 3
    command=$(awk '$2 == "hang" { print $3 }' asked)
    is_running "$command"
    stop worker
    assert_equal "$status" 0
    is_gone "$command"
    refute grep 'in time' worker.err
}

@test "a service outlasts keys that expire while their issuer is down, and loses nothing" {
    use_container
    put trouble 503
    put key 'OLD 4'
    use_flaky_sqs
    start_both_ways
    wait_until both_say 1 'HTTP 503: the agent is unwell; trying again$'
    rm trouble
    carries 1
    put trouble 503
    accept_only NEW
    envelopes 2 | inbox-ingest -i outbox
    wait_until grep -q 'm2 put the worker on hold.*no credentials' worker.err
    wait_until grep -q 'refused ReceiveMessage' flaky.out
    put key 'NEW 3600'
    rm trouble
    wait_until -t 90 prints 2 stored
    sql_is 0 "SELECT count(*) FROM inbox.messages WHERE state = 'dead'"
}

@test "keys that are revoked early are replaced at once" {
    use_process
    put key 'OLD 3600'
    use_flaky_sqs
    start_both_ways
    carries 1
    put key 'NEW 3600'
    refuse Credential=OLD 403 InvalidClientTokenId
    carries 2
    refute grep 'trying again' worker.err ingest.err
}

@test "a command or an endpoint that hangs is given up, with the command's children" {
    use_container
    put trouble hang
    envelopes 1 >message
    start endpoint publish <message
    wait_until asked_for 1 hang
    use_process "sh -c 'sleep 600 & echo \$! >child; wait'"
    run -69 publish <message
    assert_output --partial 'did not finish in time, and was killed'
    wait_until is_gone "$(<child)"
    finish endpoint
    assert_equal "$status" 69
    grep -q "container's endpoint: it did not answer in time" endpoint.err
}

# fails CAUSE: a run that ends by itself is 78, and shows no secret.
fails() {
    run -78 publish </dev/null
    assert_output --partial "$1"
    refute_output --partial hunter
}

@test "what a command gets wrong is named, and its output is never shown" {
    use_process './absent --password hunter2'
    fails "credential_process of the profile 'default': cannot run ./absent"
    use_process "cat 'hunter2"
    fails 'unmatched quote'
    use_process 'yes hunter2'
    fails 'printed more than 65536 bytes'
    use_process "sh -c 'echo hunter2; echo no login with password=hunter2 >&2; exit 3'"
    fails 'failed (exit status 3): no login with password=*'
    use_process 'cat output'
    keys='"Version":1,"AccessKeyId":"A","SecretAccessKey":"hunter2"'
    while IFS='|' read -r text cause; do
        echo "$text" >output
        fails "$cause"
    done <<-END
		hunter2|not a JSON object
		{${keys/1/2}}|"Version": 1
		{${keys/Secret/}}|SecretAccessKey is missing
		{$keys,"SessionToken":"hunter2\r\nX: y"}|session token is missing, or is not one word
		{$keys,"Expiration":"tomorrow"}|Expiration is not a time
		{$keys,"Expiration":"2020-01-01T00:00:00.5+01:00"}|already expired
	END
}

@test "what an endpoint or STS refuses is named, and no proxy sees a container's keys" {
    use_container
    put key 'OLD 3600'
    unset AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE
    AWS_CONTAINER_AUTHORIZATION_TOKEN=hunter2 fails 'HTTP 401'
    AWS_CONTAINER_AUTHORIZATION_TOKEN=$'hunter2\nX: y' fails 'line break'
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=absent fails absent
    AWS_CONTAINER_AUTHORIZATION_TOKEN=first+token http_proxy=http://127.0.0.1:$(free_port) \
        AWS_CONTAINER_CREDENTIALS_FULL_URI=${ISSUER/127.0.0.1/localhost} fill 1
    export AWS_ENDPOINT_URL_STS=$ISSUER AWS_WEB_IDENTITY_TOKEN_FILE=identity
    fails 'set AWS_ROLE_ARN'
    export AWS_ROLE_ARN=$ROLE
    : >identity
    fails 'identity is empty'
    echo hunter2 >identity
    fails 'HTTP 400: ExpiredTokenException'
    put trouble 403
    run -78 inbox-ingest --from "$BROKER_URL"
    assert_output --partial 'STS for the web identity: it answered HTTP 403: AccessDenied'
}
