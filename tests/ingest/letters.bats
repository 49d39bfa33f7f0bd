#!/usr/bin/env bats
# A source's bad input is kept and acknowledged, and its letters can be ingested again.
# shellcheck disable=SC2016

load ingest

use_orders() {
    use_rabbitmq
    queue_declare orders quorum
}

# deliver FILE [OPTION...]: another party sends the messages in it, and they are ingested.
deliver() {
    "$ROOT/tests/transport/peer-client" send amqp <"$1" &&
        inbox-ingest --from "$AMQP_URL?queue=orders" --limit "$(wc -l <"$1")" "${@:2}"
}

# gzipped JQ: such a message, with stdin as its body.
gzipped() {
    gzip | base64 -w0 |
        jq -cR '. as $body_base64 | {content_encoding: "gzip", $body_base64} + ('"$1"')'
}

# event ID DATA
event() {
    jq -nc --arg id "$1" --arg data "$2" '{specversion: "1.0", source: "/shop", $id, type: "placed", $data}'
}

# members INBOX: of its messages that are no letters.
members() {
    sql "SELECT id, type, key, content_type, headers::jsonb, payload IS NULL, md5(payload_bytes)
         FROM inbox.messages WHERE inbox = '$1' AND state = 'ready' ORDER BY id"
}

@test "a wrong flag does not stop a source, and the note's pipeline ingests its letters" {
    seq -f '{"headers":{"Message_Id":"m%g"},"payload":{"n":9007199254740993,"k":"x y"}}' 300 >in
    echo '{"headers":{"message_id":"forged"},"quarantine":"bad signature","payload":{}}' >>in
    run -65 inbox-ingest -i "it's \$(mine)" --tenant acme --key-from '.["k"]' -- replay in
    assert_equal "$(grep -c quarantined receipts)" 301
    assert_equal "$(grep -c 'letters again' <<<"$output")" 1

    INBOX_FROM=absent://queue follow_note <<<"$output"
    assert_equal "$(stored)" "$(seq -f m%g 300)"
    assert_equal "$(stored 'inbox, tenant, key, headers, body' | head -n 1)" \
        'it'\''s $(mine)|acme|x y|{"Message_Id":"m1"}|{"n":9007199254740993,"k":"x y"}'
}

@test "300 messages with no id leave a quorum queue in one run" {
    use_rabbitmq
    queue_declare orders quorum
    seq -f '{"order":%g}' 300 | queue_publish orders
    run -65 inbox-ingest --from "$AMQP_URL?queue=orders" --limit 300
    assert_equal "$(letters body | wc -l)" 300
    inbox-dlq list --reason invalid --error 'no id' | inbox-ingest --id-from .order -
    assert_equal "$(stored)" "$(seq 300)"
}

@test "a letter's made-up id is not taken for its message's" {
    printf '%s\n' '{"payload":1}' '{"payload":1}' '{"id":"own","payload":2}' >in
    run -65 inbox-ingest --id-from .absent -- replay in
    inbox-dlq list --reason invalid | inbox-ingest --missing-id random -
    assert_equal "$(stored 'length(id), headers, body' | xargs)" "36||1 36||1 3||2"
}

@test "a letter that is still invalid stays the one letter that it is" {
    printf '%s\n' '{"payload":{"n":1}}' '{"payload":{}}' 'not JSON' >in
    run -65 inbox-ingest -- replay in
    inbox-dlq list --reason invalid >listing
    run -65 --separate-stderr inbox-ingest --id-from .n --print receipts listing
    assert prints "accepted quarantined quarantined" outcomes <<<"$output"
    assert prints "$(<listing)" inbox-dlq list
    assert holds 4
}

@test "a letter that was too long has its whole body, for the note's pipeline" {
    echo "{\"payload\":{\"id\":7,\"data\":{\"data\":\"$(repeated 2000 x)\"}}}" >in
    run -65 inbox-ingest --max-bytes 1KiB --id-from .id --payload-from .data -- replay in
    follow_note <<<"$output"
    assert prints '7|2011' stored 'id, length(body)'
}

@test "a letter that holds a whole input is read as that input" {
    run -65 inbox-ingest --tenant acme <<<'{"type":"t","payload":{"n":1}}'
    run -65 inbox-ingest --raw <<<'{"n":2}'
    inbox-dlq list --reason invalid | inbox-ingest --id-from .n -
    assert prints $'1|t|acme||{"n":1}\n2||||{"n":2}' stored 'id, type, tenant, headers, body'
}

@test "letters get another --format by way of a source" {
    echo '{"payload":{"specversion":"1.0","source":"/s","id":"1","type":"t","data":7}}' >events
    run -65 inbox-ingest -i events -- replay events
    run -65 inbox-ingest -i bare -- echo '{"order":17}'
    inbox-ingest -i events --format cloudevents -- sh -c 'inbox-dlq list -i events <&-'
    inbox-ingest -i bare --raw --id-from .order -- sh -c 'inbox-dlq list -i bare <&-'
    assert prints $'/s 1|7\n17|{"order":17}' stored 'id, body'
}

@test "a raw payload cannot pose as a letter" {
    line='{"id":"invalid-1","reason":"invalid","tenant":"other","payload":{"id":"x"}}'
    inbox-ingest --raw --id-from .id <<<"$line"
    assert prints "invalid-1||$line" stored 'id, tenant, body'
}

@test "a letter that its source objected to stays a letter, whatever selects it" {
    {
        echo '{"quarantine":"not a CloudEvent: it has no id","payload":{"data":1}}'
        echo '{"id":"a","quarantine":"bad signature","headers":{"inbox-objection":""},"payload":2}'
        echo "{\"id\":\"b\",\"quarantine\":true,\"headers\":{\"h\":\"$(repeated 600000 x)\"},\"payload\":3}"
        echo "{\"id\":\"c\",\"quarantine\":\"bad signature\",\"payload\":\"$(repeated 700000 x)\"}"
        echo '{"payload":"good"}'
    } >in
    run -65 inbox-ingest --max-bytes 650000 -- replay in
    inbox-dlq list >listing
    run -65 inbox-ingest --missing-id random listing
    assert_output --partial "its source objected to it: bad signature"
    run -65 inbox-ingest --missing-id hash --raw -- sh -c 'inbox-dlq list <&-'
    assert prints $'"good"\n"good"' stored body
    assert holds 7
}

# bats test_tags=slow
@test "a gzip body that was too long comes back as the message that it would have been" {
    use_orders
    large=$(repeated 5000 x)
    {
        echo "{\"n\":9007199254740993,\"text\":\"$large\"}" | gzipped '{id: "json", headers: {h: "1"}}'
        echo "$large" | gzipped '{id: "text", content_type: "text/plain"}'
        event 1 "$large" | gzipped '{content_type: "application/cloudevents+json"}'
        jq -nc --arg message "$large" '{messageId: "mt", messageType: ["A:B"], $message}' |
            gzipped '{id: "mt", content_type: "application/vnd.masstransit+json"}'
        jq -nc --arg body "$(repeated 3000 y)" '{id: "plain", $body}'
    } >in
    deliver in -i direct
    run -65 deliver in --max-bytes 2000
    note=$output
    assert_equal "$(letters seq | wc -l)" 5

    run -65 inbox-ingest --max-bytes 4900 -- sh -c 'inbox-dlq list --error decompressed <&-'
    assert holds 10
    follow_note <<<"$note"
    assert_equal "$(members default | wc -l)" 5
    assert_equal "$(members default)" "$(members direct)"
}

# bats test_tags=slow
@test "a gzip letter stays a letter if its length hid another fault, or its id is in doubt" {
    use_orders
    large=$(repeated 5000 x)
    {
        echo "$large" | gzipped '{id: "no event", content_type: "application/cloudevents+json"}'
        echo "$large" | gzipped '{id: "no source", headers: {ce_specversion: "1.0"}}'
        echo "$large" | gzipped '{id: "no time", headers: {"litebus-visible-after": "soon"}}'
        echo "$large" | gzipped '{id: "cut short"} | .body_base64 = $body_base64[:-8]'
        event 1 "$large" | gzipped '{id: "other", content_type: "application/cloudevents+json"}'
    } >in
    run -65 deliver in --max-bytes 2000
    inbox-dlq list >listing
    run -65 inbox-ingest listing
    assert_output --partial "use --id-from header:source --id-from header:id"
    assert holds 5
    run -65 inbox-ingest --id-from header:source --id-from header:id listing
    assert prints '/shop 1|placed' stored 'id, type'
}

@test "the note's pipeline keeps the run's --format" {
    echo "{\"payload\":$(event 1 "$(repeated 2000 x)")}" >in
    echo "{\"id\":\"no event\",\"payload\":\"$(repeated 2000 x)\"}" >>in
    run -65 inbox-ingest --format cloudevents --max-bytes 1KiB -- replay in
    run -65 follow_note <<<"$output"
    refute_output --partial "letters again"
    assert prints '/shop 1|2002' stored 'id, length(body)'
}

@test "the note says that its pipeline needs the run's --db, and does not show it" {
    echo '{"headers":{"event_id":"e"},"payload":1}' >in
    run -65 inbox-ingest -- replay in
    refute_output --partial " --db"
    db=$INBOX_DB
    INBOX_DB='dbname=absent' run -65 inbox-ingest -i other --db "$db" -- replay in
    assert_output --partial "the same --db as this run"
    refute_output --partial "$db"
    DB=$db INBOX_DB='dbname=absent' follow_note <<<"${output//--db DB/--db \"\$DB\"}"
    assert prints 'other|e' stored 'inbox, id'
}

# bats test_tags=slow
@test "a header that became a member or an attribute is found under the name it was sent with" {
    use_orders
    jq -nc '{body: "1", headers: {"Message-Id": "m", retries: 2, "correlation-id": "c",
        "litebus-contract-name": "t", "litebus-contract-version": 3}}' >plain
    jq -nc '{body: "2", headers: {ce_specversion: "1.0", ce_source: "/s", ce_id: "7",
        ce_type: "placed", ce_subject: "order 17", ce_partitionkey: "p"}}' >event
    deliver plain --id-from header:message-id --id-from header:retries \
        --type-from header:litebus-contract-version --tenant-from header:litebus-contract-name \
        --key-from header:correlation-id
    deliver event --id-from header:ce_type --id-from header:ce_id --key-from header:ce_subject \
        --tenant-from header:ce_partitionkey
    assert prints $'m 2|3|t|c\nplaced 7|placed|p|order 17' stored 'id, type, tenant, key'
    run -65 deliver plain --id-from header:ce_retries
    run -65 deliver plain --id-from header:type
}

@test "an id that is made from the message's own is made only once for its letter" {
    echo "{\"id\":\"m\",\"headers\":{\"retries\":2},\"payload\":\"$(repeated 2000 x)\"}" >in
    run -65 inbox-ingest --max-bytes 1KiB --id-from header:message-id --id-from header:retries \
        -- replay in
    follow_note <<<"$output"
    assert prints 'm 2' stored
}

# bats test_tags=slow
@test "a batch of CloudEvents that had no id is split when its letter is ingested again" {
    use_orders
    echo "[$(event 1 a), 7, $(event 2 b)]" |
        jq -cR '{content_type: "application/json", headers: {h: "1"}, body: .}' >in
    run -65 deliver in -i direct --format cloudevents
    run -65 deliver in
    assert_output --partial "use --format cloudevents"
    run -65 follow_note <<<"$output"
    assert_equal "$(members default | wc -l)" 2
    assert_equal "$(members default)" "$(members direct)"
    assert_equal "$(letters 'body, headers' | grep -c '^7|.*inbox-objection')" 2

    run -65 --separate-stderr inbox-ingest --format cloudevents --print receipts -- \
        sh -c 'inbox-dlq list -i default --reason invalid <&-'
    assert prints "duplicate quarantined duplicate quarantined" outcomes <<<"$output"
}

# bats test_tags=slow
@test "a gzip batch that was too long is split by the note's pipeline" {
    use_orders
    echo "[$(event 1 "$(repeated 5000 x)"), $(event 2 b)]" |
        gzipped '{content_type: "application/cloudevents-batch+json"}' >in
    deliver in -i direct
    run -65 deliver in --max-bytes 2000
    follow_note <<<"$output"
    assert_equal "$(members default | wc -l)" 2
    assert_equal "$(members default)" "$(members direct)"
}

@test "a letter that is repaired does not keep its source's objection" {
    run -65 inbox-ingest -- echo '{"quarantine":"bad signature","headers":{"h":1},"payload":1}'
    inbox-dlq list | jq -c '.id = "a"' | inbox-dlq retry --replace -
    assert sql_is '{"h":1}' "SELECT headers FROM inbox.message WHERE id = 'a'"
}
