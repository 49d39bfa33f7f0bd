#!/usr/bin/env bats
# Each row of the table of senders, signed by the sender's own library where it has one.
# shellcheck disable=SC2030,SC2031

load http

EVENT='{"id":"evt_1","type":"charge.paid",
  "data":{"object":{"customer":"cus_é","amount":19.990}}}'

# bats test_tags=slow
@test "standard: the library's signature is accepted, under Svix's names too, and nothing else" {
    receive verify=standard
    signed 200 standard msg_1 "$EVENT"
    sed 's/^webhook-/Svix-/; s/ v1,/ v1a,AAAA v1,c2hvcnQ= v1,/' signature >svix
    answers 200 "$EVENT" -H @svix
    sed s/msg_1/msg_2/ signature >other-id
    answers 401 "$EVENT" -H @other-id
    answers 401 "$EVENT " -H @signature
    answers 401 "$EVENT"
    SECRET=whsec_b3RoZXI= signed 401 standard msg_3 "$EVENT"
    prints 'msg_1 charge.paid' messages '"\(.id) \(.type)"'
    prints 1 counter duplicate
}

@test "stripe: the event is stored token for token, with its id, type and key" {
    receive verify=stripe --key-from .data.object.customer
    signed 200 stripe - "$EVENT" -H 'Content-Type: application/json; charset=utf-8'
    assert [ ! -s answer ]
    sed 's/,v1=/,v1=00,v0=00,v1=/' signature >rolling
    answers 200 "$EVENT" -H @rolling
    sed 's/,v1=/,v0=/' signature >downgraded
    answers 401 "$EVENT" -H @downgraded
    sql_is "evt_1|charge.paid|cus_é|${EVENT/$'\n'/ }" 'SELECT id, type, key, payload FROM inbox.messages'
}

# bats test_tags=slow
@test "a signed time must be within five minutes, either way" {
    for sender in standard stripe; do
        PORT=$(free_port)
        JOB=$sender receive "verify=$sender" -i "$sender"
        AGE=200 signed 200 "$sender" a "$EVENT"
        AGE=-200 signed 200 "$sender" a "$EVENT"
        AGE=400 signed 401 "$sender" a "$EVENT"
        grep -q "behind this host's clock" answer
        AGE=-400 signed 401 "$sender" a "$EVENT"
    done
}

# bats test_tags=slow
@test "github: JSON and its default form give the same message" {
    receive verify=github
    signed 200 github d-1 '{"zen":"a b+c"}' -H 'X-GitHub-Event: ping' -H 'Content-Type: application/json'
    signed 200 github d-2 'payload=%7B%22zen%22%3A%22a+b%2Bc%22%7D' -H 'X-GitHub-Event: ping'
    answers 401 '{"zen":"other"}' -H @signature
    run messages '[.id, .type, .content_type, .payload.zen]'
    assert_output $'["d-1","ping","application/json","a b+c"]\n["d-2","ping","application/json","a b+c"]'
}

@test "shopify: with either spelling of its headers" {
    receive verify=shopify
    for x in X- ''; do
        answers 200 "$EVENT" -H "${x}Shopify-Hmac-Sha256: $(hmac_base64 "$EVENT")" \
            -H "${x}Shopify-Webhook-Id: w${x}1" -H "${x}Shopify-Topic: orders/paid"
    done
    answers 401 "$EVENT" -H "X-Shopify-Hmac-Sha256: $(hmac "$EVENT")" -H 'X-Shopify-Webhook-Id: w2'
    prints $'wX-1 orders/paid\nw1 orders/paid' messages '"\(.id) \(.type)"'
}

# slack STATUS BODY [SIGNED-BODY]
slack() {
    local now=$EPOCHSECONDS
    answers "$1" "$2" -H "X-Slack-Request-Timestamp: $now" \
        -H "X-Slack-Signature: v0=$(hmac "v0:$now:${3-$2}")"
}

@test "slack: a challenge is answered only if it is signed, and is not stored" {
    receive verify=slack
    slack 200 '{"type":"url_verification","challenge":"<b>3eZ"}'
    prints '<b>3eZ' cat answer
    grep -qi '^content-type: text/plain' head
    slack 401 '{"type":"url_verification","challenge":"3eZ"}' other
    refute grep 3eZ answer
    slack 200 '{"type":"event_callback","event_id":"Ev1","event":{"type":"message","text":"url_verification"}}'
    prints 'Ev1 message' messages '"\(.id) \(.type)"'
}

@test "hmac: the parameters give the header, prefix, hash and encoding" {
    receive 'verify=hmac&header=X-Mac&prefix=mac%3D&hash=sha512&encoding=base64' --id-from .id
    answers 200 "$EVENT" -H "X-Mac: mac=$(hmac_base64 "$EVENT" sha512)"
    answers 401 "$EVENT" -H "X-Mac: mac=$(hmac_base64 "$EVENT")"
    answers 401 "$EVENT" -H "X-Mac: $(hmac_base64 "$EVENT" sha512)"
    PORT=$(free_port)
    JOB=plain receive 'verify=hmac&header=X-Mac' --id-from .type
    answers 200 "$EVENT" -H "X-Mac: $(hmac "$EVENT" | tr a-f A-F)"
    prints $'evt_1 null\ncharge.paid null' messages '"\(.id) \(.headers["x-mac"])"'
}

@test "token: a bearer or a named header, with Idempotency-Key as the id, quoted or not" {
    receive verify=token
    answers 200 1 -H "Authorization: bearer $SECRET" -H 'Idempotency-Key: a'
    answers 200 1 -H "Authorization: Bearer $SECRET" -H 'Idempotency-Key: "a"'
    for wrong in "Bearer ${SECRET}x" "Bearer ${SECRET%?}" 'Bearer ' "$SECRET"; do
        answers 401 1 -H "Authorization: $wrong" -H 'Idempotency-Key: b'
    done
    PORT=$(free_port)
    JOB=gitlab receive 'verify=token&header=X-Gitlab-Token' --type-from header:X-Gitlab-Event
    answers 200 1 -H "X-Gitlab-Token: $SECRET" -H 'Idempotency-Key: c' -H 'X-Gitlab-Event: Push Hook'
    answers 401 1 -H "Authorization: Bearer $SECRET" -H 'Idempotency-Key: d'
    prints $'a null\nc Push Hook' messages '"\(.id) \(.type)"'
}

@test "none: it takes no request from a web page" {
    receive verify=none
    answers 200 1 -H 'Idempotency-Key: a'
    answers 401 1 -H 'Idempotency-Key: b' -H 'Origin: https://elsewhere.example'
    prints a messages .id
}

# bats test_tags=slow
@test "only a signed id drops a conflict, and not one that --id-from has replaced" {
    receive verify=stripe
    signed 200 stripe - '{"id":"evt_1","pending_webhooks":2}'
    signed 200 stripe - '{"id":"evt_1","pending_webhooks":1}'
    prints ready messages .state
    prints 1 counter conflict_dropped
    PORT=$(free_port)
    JOB=replaced receive verify=stripe -i replaced --id-from .order
    signed 200 stripe - '{"id":"evt_1","order":7}'
    signed 200 stripe - '{"id":"evt_2","order":7}'
    PORT=$(free_port)
    JOB=unsigned receive verify=github -i unsigned
    signed 200 github d-1 1
    signed 200 github d-1 2
    sql_is $'replaced\nunsigned' "SELECT inbox FROM inbox.messages WHERE reason = 'conflict' ORDER BY 1"
}

@test "headers that nobody signed change nothing of a signed event, and leave a copy a duplicate" {
    receive verify=stripe
    signed 200 stripe - "$EVENT" -H 'inbox-envelope: {"id":"x","type":"forged","priority":9}' \
        -H 'litebus-visible-after: 2099-01-01T00:00:00Z' -H 'litebus-contract-name: forged' \
        -H ce-specversion:1.0 -H ce-id:1 -H ce-source:x -H ce-type:forged -H ce-partitionkey:k
    for header in 'litebus-message-id: again' 'tenant-id: other' 'Content-Encoding: gzip' \
        'litebus-visible-after: never' 'Content-Type: application/cloudevents+json' 'ce-specversion: 0'; do
        answers 200 "$EVENT" -H @signature -H "$header"
    done
    prints '["evt_1","charge.paid",null,null,"ready","forged"]' \
        messages '[.id, .type, .key, .priority, .state, .headers["ce-type"]]'
}

# bats test_tags=slow
@test "standard: a CloudEvent is read under the signed id, but LiteBus's headers only if trusted" {
    event='{"specversion":"1.0","source":"/shop","id":"7","type":"placed","data":1}'
    receive verify=standard
    signed 200 standard a "$event" -H 'Content-Type: application/cloudevents+json' -H 'correlation-id: c'
    signed 200 standard b "[$event]" -H 'Content-Type: application/cloudevents-batch+json'
    signed 200 standard c 1 -H ce-specversion:1.0 -H ce-id:7 -H ce-source:/shop -H ce-type:placed
    PORT=$(free_port)
    JOB=trusting receive 'verify=standard&trust_headers=1'
    signed 200 standard d 1 -H 'correlation-id: c' -H 'tenant-id: acme'
    run messages '[.id, .type, .payload // .payload_text, .correlation_id, .tenant] | join(" ") | rtrimstr("  ")'
    assert_output $'a placed 1\nb/0 placed 1\nc placed 1\nd  1 c acme'
}

@test "the headers are kept, but no credential, and no secret reaches a log or ps" {
    receive verify=standard
    signed 200 standard a '{}' -H 'X-Shop: north' -H 'x-shop: south' -H $'X-Latin: \xe9' \
        -H 'Authorization: Basic c2VjcmV0' -H 'Cookie: s=1' -H 'X-Api-Key: k' -H 'X-Auth-Token: t' \
        -H 'X-Hub-Signature: sha1=00' -H 'Proxy-Authorization: p' -H "X-Copy: $SECRET" \
        -H User-Agent: -H Accept:
    run messages '.headers | del(.host, .["content-length", "webhook-timestamp"])'
    assert_output '{"webhook-id":"a","x-shop":"north, south","x-latin":{"base64":"6Q=="}}'
    PORT=$(free_port)
    JOB=token receive verify=token -i token
    answers 200 1 -H "Authorization: Bearer $SECRET" -H "X-Copy: of $SECRET" -H 'Idempotency-Key: b'
    answers 401 1 -H "Authorization: Bearer ${SECRET}x"
    inbox-stat -i token --messages >stored
    ps -o args= -p "$(pid_of token),$(transport_of token)" >shown
    refute grep -F "${SECRET#whsec_}" stored shown ./*.err answer
}

# bats test_tags=slow
@test "secret_file takes any of its secrets, as people save them, and is read again" {
    printf '\357\273\277# the old one\r\n  old-secret \r\n\r\n#retired\r\nnew-secret' >secrets
    receive 'verify=github&secret_file=secrets'
    SECRET=old-secret signed 200 github a 1
    SECRET=new-secret signed 200 github b 1
    for wrong in "$SECRET" '#retired' '# the old one'; do
        SECRET=$wrong signed 401 github c 1
    done
    printf 1 | SECRET=newest sdk github d >rotated
    echo newest >secrets
    wait_until prints 200 post 1 -H @rotated
    SECRET=old-secret signed 401 github e 1
    rm secrets
    wait_until grep -q 'stay in use' ingest.err
    answers 200 1 -H @rotated
}

# refused STATUS TEXT URL
refused() {
    run "-$1" timeout 60 inbox-ingest --from "$3"
    assert_output --partial "$2"
    refute_output --partial hunter2
}

# bats test_tags=slow
@test "a receiver that could not be safe does not start, and says why" {
    at=webhook://127.0.0.1:$PORT/in
    refused 64 'verify= and one of standard, github' "$at"
    refused 64 'verify must be one of' "$at?verify=paypal"
    refused 64 'only for loopback' "webhook://0.0.0.0:$PORT/?verify=none"
    refused 64 'only for loopback' "webhook://0:$PORT/?verify=none"
    refused 64 'an address and a port' 'webhook://127.0.0.1/in?verify=none'
    refused 64 'needs header=NAME' "$at?verify=hmac"
    refused 64 'hash must be one of' "$at?verify=hmac&header=X&hash=md5"
    refused 64 'header cannot be used with verify=stripe' "$at?verify=stripe&header=X"
    refused 64 "unknown parameter 'secret'" "$at?verify=stripe&secret=hunter2"
    refused 64 'to receive, give webhook://' "http://127.0.0.1:$PORT/in"
    INBOX_WEBHOOK_SECRET=' ' refused 78 'set INBOX_WEBHOOK_SECRET' "$at?verify=stripe"
    INBOX_WEBHOOK_SECRET=whsec_hunter2! refused 78 'is not base64' "$at?verify=standard"
    refused 78 'No such file' "$at?verify=stripe&secret_file=hunter2"
    echo '# nothing' >empty
    refused 78 'has no secret' "$at?verify=stripe&secret_file=empty"
    echo hunter2 | iconv -t UTF-16 >wide
    refused 78 'is not UTF-8' "$at?verify=stripe&secret_file=wide"
    refused 78 'longer than 64 KiB' "$at?verify=stripe&secret_file=/dev/zero"
}
