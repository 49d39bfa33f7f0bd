#!/usr/bin/env bats
# A different message under a known id.
# shellcheck disable=SC2016

load ingest

# conflicts FILTER: what jq makes of each letter, on one line.
conflicts() {
    inbox-dlq list --reason conflict | jq -r "$1" | xargs
}

@test "five orders with the all-zero GUID are all kept, however often they come" {
    zero=00000000-0000-0000-0000-000000000000
    seq -f "{\"id\":\"$zero\",\"payload\":{\"order\":%g}}" 5 >in
    run -0 inbox-ingest -- replay in
    assert_equal "$(jq -r '.id + " " + .outcome + " \(.conflict)"' receipts | uniq -c | xargs)" \
        "1 $zero accepted null 4 $zero duplicate true"
    run -0 inbox-ingest in
    assert prints '{"order":1}' stored body
    assert prints "2 3 4 5" conflicts .payload.order
    assert prints "$zero $zero $zero $zero" conflicts '.headers["inbox-claimed-id"]'
    assert_regex "$(conflicts .id)" '^(conflict-[0-9a-f]{32} ?){4}$'
}

@test "a delete and a create with one CloudEvent id are both kept" {
    jq -n '["d", "c"] | map({specversion: "1.0", source: "/db", id: "lsn:7", type: "change",
                             data: {op: .}})' | inbox-ingest --format cloudevents
    assert prints '/db lsn:7|d' stored "id, body::json->>'op'"
    assert prints c conflicts .payload.op
}

@test "one payload under two types is a conflict, under --missing-id hash too" {
    printf '{"id":"a","type":"%s","payload":17}\n' charge refund | inbox-ingest
    printf '{"type":"%s","payload":17}\n' charge email charge |
        inbox-ingest --missing-id hash --print receipts >printed
    assert_equal "$(jq .conflict printed | xargs)" "null true null"
    assert_equal "$(stored type | xargs)" "charge charge"
    assert prints "refund email" conflicts .type
}

@test "the commands in the warning show the letter and drop later conflicts, whatever the id" {
    id='a'\''; touch hacked; $(touch hacked) "b'
    order() {
        jq -nc --arg id "$id" "{\$id, type: \"t\", payload: $1}" |
            inbox-ingest -i 'my shop' --tenant acme "${@:2}"
    }
    order 1
    order 2 --log-format json 2>note
    assert_equal "$(jq -r '[.event, .inbox, .id, .tenant, .type] | join("|")' note)" \
        "conflict|my shop|$id|acme|t"
    see=$(jq -r .message note | grep -oP 'inbox-dlq list .*(?=; to drop)')
    assert_equal "$(sh -c "$see" | jq .payload)" 2
    sh -c "$(jq -r .message note | grep -oP 'inbox-ctl set .*on-conflict=drop')"
    run -0 order 3 --print receipts
    assert_equal "$(jq -c '[.outcome, .conflict]' <<<"$output")" '["duplicate",true]'
    assert holds 2
    assert [ ! -e hacked ]
}

@test "an envelope can have its conflict dropped, which is only a verbose note" {
    printf '{"id":"a","on_conflict":"drop","payload":%s}\n' 1 2 >in
    run -0 inbox-ingest in
    assert_output ""
    run -0 inbox-ingest -v --log-format json in
    assert_line --partial '"event":"conflict_dropped"'
    assert holds 1
    assert prints "" stored headers
}

@test "a message under an erased id is warned of, and not kept" {
    echo '{"id":"a","payload":"secret"}' | inbox-ingest
    inbox-ctl erase --id a
    run -0 inbox-ingest --print receipts <<<'{"id":"a","payload":"other"}'
    assert_line '{"id":"a","outcome":"duplicate","inbox":"default","seq":1}'
    assert_line --regexp "stdin:1: .* was erased"
    assert prints "" conflicts .id
}
