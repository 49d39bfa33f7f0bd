#!/usr/bin/env bats
# The routes for groups of dead letters, exact changes, repairs and waking.

load serve

INBOX=/inboxes/default

# post PATH JQ [CURL-OPTION...]
post() {
    ask 200 POST "$INBOX/$1" "${@:3}" >/dev/null && jq -cr "$2" body
}

# bats test_tags=slow
@test "the groups are those of inbox-dlq, and the manual's retry takes exactly one" {
    put_many 3
    reject '503 from billing for \(.id)'
    put customer
    reject 'customer 1503 not found'
    INBOX_NAME=other put a
    INBOX_NAME=other reject '503 from billing for m9'
    serve
    assert prints "$(inbox-dlq --json)" get /dead-letters '.groups[]'
    assert prints '[[3,1],0,null]' get $INBOX/dead-letters '[[.groups[].count], .others, .next]'
    sed -n '/^inbox=http/,/retry?/p' "$ROOT/man/inbox-serve.1" | sed "s|http://localhost:8080/inboxes/orders|$URL$INBOX|" >example
    no_proxy='*' run -0 bash -e example
    assert_output --partial '"changed":3'
    assert prints 'customer a' ids inbox-dlq list
}

@test "a change with the seqs and the time of a dry run leaves what has died since" {
    put_many 3
    reject
    serve
    ask 400 POST "$INBOX/dead-letters/retry?all=true&list=true"
    query=$(post 'dead-letters/purge?all=true&dry_run=true&list=true' '"seq=\(.seqs | join("&seq="))&until=\(.until)"')
    put late
    inbox-dlq retry --id m2
    reject
    assert prints 2 post "dead-letters/purge?$query" .changed
    assert prints 'm2 late' ids inbox-dlq list
}

@test "a repair stores the body as the payload, token for token, and keeps the rest of the letter" {
    put a '"type":"t","key":"k","priority":3,"headers":{"h":1},"version":2,"payload":{"n":1}'
    reject
    serve
    before=$(message a 'del(.payload, .state, .reason, .dead_at)')
    assert prints '["retried",1]' post 'dead-letters/repair?seq=1' '[.outcome, .seq]' \
        --data-binary $'{\n  "n": 12345678901234567890.0,\r\n  "n": "a b"\n}\n'
    run -0 inbox-stat --messages --state ready
    assert_output --partial '"payload":{"n":12345678901234567890.0,"n":"a b"},"original_payload":{"n":1}'
    assert prints "$before" message a 'del(.payload, .original_payload, .state)'
}

# bats test_tags=slow
@test "a repair that is refused leaves the letter as it was" {
    put a
    put text '"payload_text":"t"'
    reject
    put waiting
    before=$(inbox-stat --messages)
    INBOX_TOKEN=s3cret serve
    repair() {
        ask "$1" POST "$INBOX/dead-letters/repair?$2" -H 'Authorization: Bearer s3cret' "${@:3}"
    }
    ask 401 POST "$INBOX/dead-letters/repair?seq=1" -d 2
    repair 400 seq=1 -d '{"n":'
    repair 400 seq=1
    repair 400 seq=2 -d $'\xff'
    for query in '' all=true 'seq=1&seq=2' 'seq=1&id=other' 'seq=1&id=%ff'; do
        repair 400 "$query" -d 2
    done
    repair 404 seq=3 -d 2
    repair 404 'seq=1&until=1h' -d 2
    repair 411 seq=1 -d 2 -H 'Transfer-Encoding: chunked'
    printf '"%01048575d"' 0 >large
    repair 413 seq=1 --data-binary @large
    assert prints "$before" inbox-stat --messages
    printf '"%01048574d"' 0 >large
    repair 200 seq=1 --data-binary @large
    assert prints 1048574 message a '.payload | length'
}

@test "an invalid letter's repair is ingested afresh, and says if its id was known" {
    put known
    printf '%s\n' '{"id":"a","payload":' 'bad 2' 'bad 3' >input
    run -65 inbox-ingest input
    serve
    assert prints retried post 'dead-letters/repair?seq=2' .outcome -d '{"id":"a","payload":5}'
    assert prints "[$(jq .seq body),\"ready\",5]" message a '[.seq, .state, .payload]'
    assert prints '["duplicate",1]' post 'dead-letters/repair?seq=3&id=known' '[.outcome, .seq]' -d 1
    assert prints conflict post 'dead-letters/repair?seq=4&id=known' .outcome -d 2
    assert prints "$(jq .seq body)" jq .seq <(inbox-dlq list)
}

# bats test_tags=slow
@test "wake makes retries due and ends holds, or only those that are named" {
    put a '"tenant":"acme"'
    put b '"tenant":"globex"'
    answer '{outcome: "retry", after: "1h"}'
    put later '"delay":"1h"'
    store_hold tenant:acme a
    store_hold tenant:globex b
    serve
    ask 400 POST $INBOX/messages/wake
    assert prints '[[1,2],["tenant:acme","tenant:globex"]]' \
        post 'messages/wake?all=true&dry_run=true&list=true' '[.seqs, (.holds | sort)]'
    assert prints '[1,[]]' post 'messages/wake?seq=1&hold=none' '[.changed, .holds]'
    assert prints '[0,["tenant:acme"]]' post 'messages/wake?hold=tenant:acme' '[.changed, .holds]'
    assert prints '[1,1,"globex"]' figure '[.ready, .retrying, .holds[].tenant]'
    assert prints '[1,["tenant:globex"],true]' post 'messages/wake?all=true' '[.changed, .holds, .complete]'
    assert prints '[2,1,[]]' figure '[.ready, .scheduled, .holds]'
}
