#!/usr/bin/env bats
# bats file_tags=heavy
# What every transport promises. Each TRANSPORT.bats is a link to this file.
# broker.bash has what only the transports for brokers promise.

BROKER=$(basename "$BATS_TEST_FILENAME" .bats)
load ../transport/common

# listing INBOX: every member of every message, but for the headers that it gained on its way.
listing() {
    sql "SELECT json_build_array(tenant, id, type, version, key, priority, correlation_id,
            causation_id, traceparent, tracestate, expires_at, supersede,
            nullif(content_type, 'application/json'),
            payload IS NULL, encode(payload_bytes, 'hex'), headers)
        FROM inbox.messages WHERE inbox = '$1' ORDER BY tenant, id" |
        jq -cS --arg added "$ADDED_HEADERS" \
            '.[-1] |= (. // {} | with_entries(select(.key | test($added) | not)))'
}

backlog_at_least() {
    local count
    count=$(broker_backlog) && ((count >= $1))
}

# An envelope with every member, and headers that no broker takes as they are.
full_envelope() {
    jq -nc '{id: "evt/é 1", type: "order.placed", version: "2", tenant: "acme", key: "käufer 7",
        priority: -3, content_type: "application/vnd.shop+json", correlation_id: "c-1",
        causation_id: "c-0", traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
        tracestate: "shop=1", ttl: "1h", supersede: true, payload: {order: 17},
        headers: ({text: "é\n\u0000", count: 7, price: 1.5, flag: true, none: null, empty: "",
            nested: {list: [1, "two", {}]}, "AWS.x": "y", "a b": "c", CC: "elsewhere",
            "tenant-id": "forged"} + ([range(12) | {"h\(.)": "v"}] | add))}'
}

# event ID [JQ]: a CloudEvent in the JSON format.
event() {
    jq -nc --arg id "$1" '{specversion: "1.0", source: "/shop", $id, type: "placed", data: {$id}} | '"${2:-.}"
}

# as CONTENT-TYPE: the other party's message, with stdin as its body.
as() {
    jq -cRs --arg content_type "$1" '{$content_type, body: .}'
}

# gzipped ID: likewise.
gzipped() {
    gzip | base64 -w0 | jq -cR --arg id "$1" '{$id, content_encoding: "gzip", body_base64: .}'
}

@test "from inbox to broker to inbox, bodies and members are unchanged" {
    broker_carry_members
    {
        full_envelope
        echo '{"id":"tokens","version":2,"payload":{"b":19.990,"a":1e400,"b":12345678901234567890}}'
        printf '%s\n' '{"id":"text","payload_text":"two\nlines\u0000 é"}'
        printf '%s\n' '{"id":"text that reads as JSON","payload_text":" {\"a\":1}\n"}'
        echo '{"id":"JSON called text","content_type":"text/plain","payload":"quoted"}'
        echo '{"id":"empty","payload_text":""}'
        echo '{"id":"bytes","payload_base64":"AP/+gA=="}'
        echo '{"id":"bytes that read as text","payload_base64":"aGk="}'
        echo '{"id":"wrapped","content_type":"application/cloudevents+json","payload":{"id":"x"}}'
        echo '{"id":"text","tenant":"acme","payload":"the same id, of another tenant"}'
        jq -nc '{id: ("long" * 256), key: ("key" * 300), payload_text: ("large " * 30000)}'
    } | inbox-ingest -i outbox
    inbox-process -i outbox --drain --to "$(publish_url)"
    sql_is 'done|11' "SELECT state, count(*) FROM inbox.messages GROUP BY 1"
    ingest 11 trust_headers=1
    assert_equal "$(listing default)" "$(listing outbox)"
    wait_until prints 0 broker_backlog
}

@test "a message supersedes and expires beyond the broker" {
    broker_carry_members
    inbox-ingest <<<'{"id":"old","key":"k","payload":0}'
    publish <<-END
		{"seq":1,"id":"new","key":"k","supersede":true,"payload":0}
		{"seq":2,"id":"late","expires_at":"2020-01-01T00:00:00Z","payload":0}
	END
    ingest 2
    inbox-process --drain -- true
    sql_is $'late|expired\nnew|done\nold|superseded' \
        "SELECT id, coalesce(reason, state) FROM inbox.messages ORDER BY id"
}

@test "another party's JSON, text and binary bodies arrive as they were sent" {
    send '{"id":"json","body":"{\"total\": 19.990}","headers":{"shop":"north"}}' \
        '{"id":"text","body":"42\n","content_type":"text/plain"}' \
        '{"id":"bytes","body_base64":"AP/+gA=="}'
    ingest 3
    sql_is 'bytes|\x00fffe80|' "SELECT id, payload_bytes, payload FROM inbox.messages WHERE id = 'bytes'"
    sql_is '\x34320a|' "SELECT payload_bytes, payload FROM inbox.messages WHERE id = 'text'"
    sql_is '{"total": 19.990}|north' "SELECT payload, headers->>'shop' FROM inbox.messages WHERE id = 'json'"
}

@test "another party reads what is published" {
    echo '{"seq":1,"id":"a","type":"order.placed","traceparent":"00-1-2-01",
        "payload":{"order":17}}' | jq -c . | publish
    receive 1 >got
    prints '["{\"order\":17}","a","order.placed","00-1-2-01"]' \
        jq -c "[.body, .headers[\"$ID_HEADER\", \"$TYPE_HEADER\", \"traceparent\"]]" got
}

@test "exact=1 keeps a JSON body byte for byte" {
    send '{"id":"signed","body":" {\"a\":\r\n1}\n"}'
    ingest 1 exact=1
    sql_is t "SELECT payload_bytes = E' {\"a\":\r\n1}\n'::bytea FROM inbox.messages"
}

@test "LiteBus's headers are read, and its tenant and idempotency key only when trusted" {
    message=$(jq -nc '{body: "{}", headers: {"litebus-message-id": "m-1", "tenant-id": "acme",
        "litebus-contract-name": "orders.ship", "litebus-contract-version": 2, "correlation-id": "c",
        "causation-id": "b", "litebus-trace-context": "{\"traceparent\":\"00-1-2-01\"}",
        "litebus-visible-after": "2099-01-01T00:00:00.0000000+00:00",
        "litebus-idempotency-key": "once"}}')
    send "$message"
    ingest 1
    send "$message"
    ingest 1 trust_headers=1
    sql_is $'|m-1\nacme|once' "SELECT tenant, id FROM inbox.messages ORDER BY seq"
    sql_is 'orders.ship|2|c|b|00-1-2-01|scheduled' "SELECT DISTINCT type, version, correlation_id,
        causation_id, traceparent, state FROM inbox.messages"
}

@test "MassTransit's envelope and CloudEvents are unwrapped, and source and id are the identity" {
    send "$(jq -nc '{content_type: "application/vnd.masstransit+json", body: ({messageId: "mt-1",
        messageType: ["urn:message:Shop:Placed"], message: {order: 1}} | tojson)}')"
    for source in /north /south; do
        send "$(jq -nc --arg source "$source" '{content_type: "application/cloudevents+json",
            body: ({specversion: "1.0", $source, id: "7", type: "placed", data: {order: 2}} | tojson)}')"
    done
    for source in /south /west; do
        send "$(jq -nc --arg source "$source" '{id: "7", body: "{\"order\":2}",
            headers: {ce_specversion: "1.0", ce_source: $source, ce_id: "7", ce_type: "placed"}}')"
    done
    ingest 5
    run -0 sql "SELECT id, type, payload FROM inbox.messages ORDER BY id"
    assert_output - <<-END
		/north 7|placed|{"order":2}
		/south 7|placed|{"order":2}
		/west 7|placed|{"order":2}
		mt-1|Shop:Placed|{"order":1}
	END
}

@test "a body is read as a file is, and headers as MassTransit and LiteBus spell them" {
    send "$(printf '\357\273\277{"order":\r\n1}\r\n' | as application/json | jq -c '.id = "marked"')" \
        "$(printf '\357\273\277%s' "$(event 1)" | as 'Application/CloudEvents+JSON; charset=UTF-8')" \
        "$(jq -nc '{headers: {"Content-Type": "application/vnd.masstransit+json"},
            body: ({messageId: "wrapped", messageType: ["urn:message:A:B"], message: 2} | tojson)}')" \
        '{"body":"3","headers":{"MessageId":"raw","MT-MessageType":"urn:message:A:C;urn:message:A:D"}}' \
        '{"id":"later","body":"4","headers":{"litebus-visible-after-delay":"1.02:00:00"}}'
    ingest 5
    run -0 sql "SELECT id, type, payload, state FROM inbox.messages ORDER BY id"
    assert_output - <<-END
		/shop 1|placed|{"id":"1"}|ready
		later||4|scheduled
		marked||{"order": 1}|ready
		raw|A:C|3|ready
		wrapped|A:B|2|ready
	END
}

@test "gzip is decoded within --max-bytes, and the message is relayed without the encoding" {
    send "$(echo '{"order":1}' | gzipped good)" "$(head -c 100000 /dev/zero | gzipped large)" \
        '{"id":"damaged","content_encoding":"gzip","body":"plain"}'
    run ingest 3 '' --max-bytes 10KiB
    run -0 sql "SELECT headers->>'inbox-claimed-id', encode(substr(payload_bytes, 1, 2), 'hex'),
        substring(error FROM 'not valid gzip|longer than --max-bytes')
        FROM inbox.messages WHERE state = 'dead' ORDER BY 1"
    assert_output $'damaged|706c|not valid gzip\nlarge|1f8b|longer than --max-bytes'
    wait_until prints 0 broker_backlog
    inbox-process --drain --to "$(publish_url)"
    receive 1 >got
    prints '{"order":1}' jq -r .body got
    refute grep gzip got
}

@test "a batch of CloudEvents is split, whole even past --limit, and a bad element fails alone" {
    batch=application/cloudevents-batch+json
    send "$(echo '[]' | as "$batch")" "$(echo "[$(event 1), 7, $(event 2)]" | as "$batch")"
    wait_until prints 2 broker_backlog
    run ingest 1
    sql_is $'/shop 1|{"id":"1"}\n/shop 2|{"id":"2"}' \
        "SELECT id, payload FROM inbox.messages WHERE state = 'ready' ORDER BY seq"
    sql_is 'invalid|7' "SELECT reason, convert_from(payload_bytes, 'UTF8') FROM inbox.messages
        WHERE state = 'dead'"
    wait_until prints 0 broker_backlog
}

@test "a batch is not acknowledged while one of its receipts is missing" {
    send "$(echo "[$(event 1), $(event 2)]" | as application/cloudevents-batch+json)"
    INBOX_URL=$BROKER_URL start source "inbox-$BROKER" consume < <(
        wait_until delivered 2 source.out && echo '{"outcome":"accepted"}'
    )
    finish source 60
    assert_equal "$status" 74
    prints 2 deliveries source.out
    wait_until prints 1 broker_backlog
}

@test "a relayed CloudEvent is still one for another party, and comes back as the same message" {
    broker_carry_events
    event 1 '. + {time: "2030-01-31T09:00:00Z", subject: "é 1", region: "north", partitionkey: "k",
        datacontenttype: "application/vnd.shop+json", expirytime: "2100-01-01T00:00:00Z"}' |
        inbox-ingest -i outbox --format cloudevents
    inbox-process -i outbox --drain --to "$(publish_url)"
    ingest 1
    assert_equal "$(listing default)" "$(listing outbox)"
    wait_until prints 0 broker_backlog
    inbox-process --drain --to "$(publish_url)"
    receive_event >event
    jq -r '[.datacontenttype, .data, .specversion, .id, .source, .type, .time, .subject]
        | join("|")' <event >got
    prints 'application/vnd.shop+json|{"id":"1"}|1.0|1|/shop|placed|2030-01-31T09:00:00Z|é 1' cat got
    # SQS has no room for more attributes.
    [[ $BROKER == sqs ]] || prints 2100-01-01T00:00:00.000000Z jq -r .expirytime event
}

@test "duplicates are stored once, and all are acknowledged" {
    fill 30
    fill 20
    ingest 50
    prints 30 stored
    wait_until prints 0 broker_backlog
}

@test "a poison message is quarantined whole, and its batch is stored and acknowledged" {
    send '{"id":"a","body":"1"}' \
        '{"id":"b","body":"not { an event","content_type":"application/cloudevents+json"}' \
        '{"id":"c","body":"3"}'
    run ingest 3 '' --batch-size 3 --batch-wait 1h
    sql_is $'a\nc' "SELECT id FROM inbox.messages WHERE state = 'ready' ORDER BY id"
    sql_is 'invalid|not { an event|t' "SELECT reason, convert_from(payload_bytes, 'UTF8'),
        error LIKE '%not a CloudEvent%' FROM inbox.messages WHERE state = 'dead'"
    wait_until prints 0 broker_backlog
}

@test "a long run of bad input is all quarantined and acknowledged, the first time that it comes" {
    fill 120
    run -65 ingest 120 '' --id-from .absent
    sql_is 'dead|invalid|120' "SELECT state, reason, count(*) FROM inbox.messages GROUP BY 1, 2"
    wait_until prints 0 broker_backlog
}

@test "a splitter's two messages with one id are one message and one conflict" {
    send '{"body":"1","headers":{"litebus-message-id":"split"}}' \
        '{"body":"2","headers":{"litebus-message-id":"split"}}'
    ingest 2
    sql_is 'split|ready conflict|2' "SELECT coalesce(headers->>'inbox-claimed-id', id),
            string_agg(coalesce(reason, state), ' ' ORDER BY seq), count(DISTINCT payload::text)
        FROM inbox.messages GROUP BY 1"
    wait_until prints 0 broker_backlog
}

@test "a partial batch is stored at its deadline" {
    fill 3
    start ingest inbox-ingest --from "$BROKER_URL" --batch-size 100 --batch-wait 1s
    wait_until prints 3 stored
}

@test "a partial batch is stored and acknowledged at shutdown" {
    fill 3
    # A source whose sender is waiting asks for a flush, which would end the batch early.
    INBOX_URL=$BROKER_URL start ingest inbox-ingest --batch-size 100 --batch-wait 1h -- \
        bash -c "exec inbox-$BROKER consume > >(tee printed | sed -u '/^{.event.:.flush/d')"
    wait_until delivered 3 printed
    run stored
    refute_output 3
    stop ingest
    assert_equal "$status" 0
    prints 3 stored
    wait_until prints 0 broker_backlog
}

@test "only what has a receipt is acknowledged" {
    fill 5
    INBOX_URL=$BROKER_URL start source "inbox-$BROKER" consume < <(
        wait_until delivered 5 source.out && printf '{"outcome":"%s"}\n' accepted quarantined
    )
    finish source 60
    assert_equal "$status" 74
    wait_until prints 3 broker_backlog
}

@test "nothing is lost when the source is killed with deliveries in hand" {
    broker_redeliver_soon
    fill 200
    block_store
    start ingest inbox-ingest --from "$BROKER_URL" --batch-size 20
    wait_until store_is_awaited
    kill -KILL "$(source_of ingest)"
    release_batches
    wait_until -t 90 prints 200 stored
}

@test "nothing is lost when inbox-ingest is killed while its insert is blocked" {
    broker_redeliver_soon
    fill 200
    block_store
    start ingest inbox-ingest --from "$BROKER_URL" --batch-size 20
    wait_until store_is_awaited
    source=$(source_of ingest)
    stop ingest KILL
    wait_until is_gone "$source"
    wait_until prints 200 broker_backlog
    release_batches
    start ingest inbox-ingest --from "$BROKER_URL"
    wait_until -t 90 prints 200 stored
}

@test "while the database is down nothing is acknowledged, and afterwards all is stored" {
    broker_redeliver_soon
    use_postgres private
    fill 1
    start ingest inbox-ingest --from "$BROKER_URL"
    wait_until prints 1 stored
    pg_stop private
    fill 50
    wait_until has_lines 1 ingest.err
    stop ingest KILL
    wait_until backlog_at_least 50
    start ingest inbox-ingest --from "$BROKER_URL"
    pg_start private
    wait_until -t 90 prints 50 stored
}

@test "an outage of the broker counts against no message, and leaves the backlog alone" {
    broker_use_relay
    start worker inbox-process -i outbox --to "$(publish_url)" --max-attempts 1 --retry-delay 200ms
    envelopes 1 | inbox-ingest -i outbox
    wait_until sql_is 1 "SELECT count(*) FROM inbox.messages WHERE state = 'done'"
    broker_cut
    envelopes 2 | inbox-ingest -i outbox
    wait_until -t 60 sql_is t "SELECT max(attempt) > 1 FROM inbox.messages"
    envelopes 50 | inbox-ingest -i outbox
    tried="SELECT count(error) FROM inbox.messages"
    wait_until sql_is t "SELECT ($tried) >= 3"
    assert [ "$(sql "$tried")" -lt 10 ]
    broker_restore
    wait_until -t 90 sql_is 'done|50' "SELECT state, count(*) FROM inbox.messages GROUP BY 1"
    wait_until backlog_at_least 50
}

@test "a worker that ends by itself gives up on an absent broker with 69" {
    envelopes 3 | inbox-ingest -i outbox
    broker_use_relay
    broker_cut
    run -69 timeout 60 inbox-process -i outbox --drain --max-attempts 1 --to "$(publish_url)"
    sql_is 'ready|3' "SELECT state, count(*) FROM inbox.messages GROUP BY 1"
}
