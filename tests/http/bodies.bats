#!/usr/bin/env bats
# What a receiver makes of a request's body.

load http

EVENT='{"specversion":"1.0","source":"/shop","id":"€ 1","type":"placed","data":{"order":1}}'

@test "JSON, text and bytes are stored as they came, and a body with no id is quarantined" {
    receive verify=none
    printf '\0\377' >bytes
    echo '{"packed":1}' | gzip >packed
    answers 200 '{"a":1e400}' -H 'Idempotency-Key: json' -H 'Transfer-Encoding: chunked'
    answers 200 'a=1&b=2' -H 'Idempotency-Key: text'
    answers 200 @bytes -H 'Idempotency-Key: bytes'
    answers 200 '' -H 'Idempotency-Key: empty'
    answers 200 @packed -H 'Idempotency-Key: gzip' -H 'Content-Encoding: gzip'
    answers 200 '{"no":"id"}'
    run sql "SELECT coalesce(reason, id), encode(payload_bytes, 'escape') FROM inbox.messages ORDER BY seq"
    assert_output - <<-'END'
		json|{"a":1e400}
		text|a=1&b=2
		bytes|\000\377
		empty|
		gzip|{"packed":1}
		invalid|{"no":"id"}
	END
}

@test "a CloudEvent is the same message in all three modes" {
    receive verify=none
    answers 200 '{"order":1}' -H 'Content-Type: application/json' -H 'Ce-Specversion: 1.0' \
        -H 'ce-source: "/sh\op"' -H 'ce-id: %e2%82%AC%201' -H 'ce-type: placed' -H 'ce-token: 100%'
    answers 200 "$EVENT" -H 'Content-Type: application/cloudevents+json; charset=utf-8'
    answers 200 "[$EVENT, ${EVENT/€/2}]" -H 'Content-Type: application/cloudevents-batch+json'
    answers 200 '[]' -H 'Content-Type: application/cloudevents-batch+json'
    run messages '[.id, .type, .payload.order, .headers.token]'
    assert_output $'["/shop € 1","placed",1,"100%"]\n["/shop 2 1","placed",1,null]'
    prints 0 counter conflict
}

# bats test_tags=slow
@test "format=envelope answers with a receipt for each, however the envelopes are laid out" {
    receive 'verify=none&format=envelope'
    printf '{"id":"%s","tenant":"acme","payload":19.990}\n' a b a >lines
    printf '\357\273\277' | cat - lines | sed 's/$/\r\n/' >windows
    sed 's/,/,\n  /g' lines >pretty
    tr -d '\n' <lines >joined
    echo "[$(paste -sd, lines)]" >array
    gzip <lines >packed
    answers 200 @lines
    prints 'a accepted b accepted a duplicate' jq -sr 'map(.id, .outcome) | join(" ")' answer
    for layout in windows pretty joined array packed; do
        answers 200 "@$layout"
        prints 'a duplicate b duplicate a duplicate' jq -sr 'map(.id, .outcome) | join(" ")' answer
    done
    answers 200 ''
    assert [ ! -s answer ]
    sql_is $'acme|a|19.990\nacme|b|19.990' 'SELECT tenant, id, payload FROM inbox.messages ORDER BY seq'
}

@test "no line of a body of envelopes can put the receipts out of step" {
    # Given to inbox-ingest, the listing of this letter would be two inputs.
    run -65 inbox-ingest -i letters -- echo "{\"payload\":[$EVENT,$EVENT]}"
    inbox-dlq list -i letters >letter
    receive 'verify=none&format=envelope' --format cloudevents
    printf '%s\n' '{"event":"flush"}' '{"event":"refused","count":5}' '{"id":' "$(<letter)" 7 \
        "{\"payload\":$EVENT}" >body
    answers 200 @body
    prints 'quarantined quarantined quarantined quarantined quarantined accepted' \
        jq -sr 'map(.outcome) | join(" ")' answer
    answers 200 "{\"payload\":$EVENT}"
    prints duplicate jq -r .outcome answer
}

@test "a body of more than 10,000 envelopes is refused whole" {
    receive 'verify=none&format=envelope'
    seq 10001 | sed 's/.*/{"id":&,"payload":0}/' >body
    answers 413 @body
    sql_is 0 'SELECT count(*) FROM inbox.messages'
}

@test "a batch of more than 10,000 events is one dead letter" {
    receive verify=none
    jq -nc '[range(10001)]' >body
    wait_until prints 200 post @body -H 'Content-Type: application/cloudevents-batch+json'
    prints 'the batch has more than 10000 events' jq -sr 'map(.errors[0].error) | unique[]' < <(inbox-dlq list)
}

@test "a message goes from inbox to inbox whole, signed on the way" {
    receive 'verify=standard&format=envelope' -i there
    jq -nc '{id: "é 1", type: "t", version: 2, tenant: "acme", key: "k", priority: 3, ttl: "1h",
        headers: {n: [1]}, payload_base64: "AP8="}' | inbox-ingest
    INBOX_HTTP_SECRET=$SECRET APP=http://127.0.0.1:$PORT/in deliver format=envelope
    sql_is '2|1' "SELECT count(*), count(DISTINCT (id, type, version, tenant, key, priority,
        expires_at, headers::text, payload_bytes)) FROM inbox.messages"
}
