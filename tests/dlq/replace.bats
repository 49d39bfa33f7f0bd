#!/usr/bin/env bats
# inbox-dlq retry --replace.

load ../helpers/common
load ../helpers/operator

# repair JQ [OPTION...]: of every dead letter.
repair() {
    inbox-dlq list | jq -c "$1" | inbox-dlq retry --replace - "${@:2}"
}

# quarantine LINE [OPTION...]
quarantine() {
    run -65 inbox-ingest "${@:2}" <<<"$1"
}

# bats test_tags=slow
@test "the handler gets the edited message, which keeps its history and its first payload" {
    put a '"type":"old","headers":{"h":1},"payload":{"currency":"XXX"}'
    reject
    repair '.payload.currency = "USD"'
    reject
    repair '.payload.currency = "EUR" | .type = "new" | del(.headers)' --priority 5
    assert prints '["new",null,5,{"currency":"EUR"}]' \
        inbox-process --drain -- jq -c '[.type, .headers, .priority, .payload]'
    assert prints '["XXX",2]' message a '[.original_payload.currency, (.errors | length)]'
}

@test "an unchanged payload leaves no first payload, and a binary one survives the trip" {
    put a '"payload_base64":"AP8K"'
    reject
    repair '.type = "t"'
    assert prints '["AP8K",null]' message a '[.payload_base64, .original_payload_base64]'
}

@test "a letter's id and tenant cannot change, and one refusal does not stop the rest" {
    put_many 4
    reject
    run -65 repair 'if .seq == 1 then .id = "x" elif .seq == 2 then .tenant = "t"
                    elif .seq == 3 then del(.payload) else .payload = 0 end'
    assert_line --partial "stdin:1: the id and tenant of 'm1' cannot change"
    assert_line --partial "stdin:3: no payload"
    assert prints "m1 m2 m3" ids inbox-dlq list
    assert prints 0 message m4 .payload
}

@test "an edit of a message that is not dead is reported, and not made" {
    put a
    run -1 eval 'inbox-stat --messages | jq -c ".payload = 2" | inbox-dlq retry --replace -'
    assert_output --partial "not a dead letter"
    assert prints 1 message a .payload
}

@test "an edit of a letter that someone takes meanwhile is reported too" {
    put a '"key":"k"'
    reject
    lock 'key IN SHARE MODE'
    start repair repair '.payload = 2'
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event = 'relation'"
    sql "DELETE FROM inbox.dead"
    unlock
    finish repair
    assert_equal "$status" 1
    assert grep -q "did not replace 1" repair.err
}

@test "a misspelt member goes to the headers, with one warning" {
    put_many 2
    reject
    run -0 repair '.paylod = 0'
    assert_output 'inbox-dlq: "paylod" is not an envelope member, so it is kept in headers'
    assert prints '{"paylod":0}' message m2 .headers
}

@test "a new key frees the one that the letter held, and waits its turn in the other" {
    put a '"key":"k"'
    put b '"key":"k"'
    reject no --hold-key
    put c '"key":"other"'
    repair '.key = "other"'
    assert prints "b c" ids inbox-stat --messages --state ready
    answer '{}'
    assert prints 3 figure .done
    assert sql_is 0 "SELECT count(*) FROM inbox.key"
}

@test "more edits than one batch, of several inboxes, are all made and can be spread" {
    put_many 700
    INBOX_NAME=other put_many 600
    inbox-ctl cancel --all --all-inboxes
    repair '.payload = -.payload' --all-inboxes --spread 10h
    assert sql_is "1300|10" "
        SELECT count(*), count(DISTINCT floor(extract(epoch FROM
            due_at - (SELECT min(due_at) FROM inbox.messages)) / 3600))
        FROM inbox.messages WHERE payload::text = '-' || substr(id, 2) AND state <> 'dead'"
}

@test "an invalid letter is never retried as it is" {
    quarantine '{"id":"a","priority":"high","payload":1}'
    put b
    reject
    run -0 inbox-dlq retry --limit 1
    assert_output --partial "1 invalid"
    run -1 inbox-dlq retry --id a
    refute_output --partial "no such"
    run -65 repair .
    assert_output --partial "still invalid: priority"
    assert prints '[1,1]' figure '[.ready, .dead]'
}

@test "an invalid letter's input, once mended, is ingested afresh, and the bad line stays known" {
    bad='{"id":"a","type":"t","key":"k","payload":{"order":17}'
    quarantine "$bad"
    repair '.payload_text += "}"'
    assert prints '["a","t","k",null,{"order":17}]' \
        inbox-process --drain -- jq -c '[.id, .type, .key, .headers, .payload]'
    assert prints "$bad" message a .original_payload_text
    assert prints 1 message a '.errors | length'
    run inbox-ingest <<<"$bad"
    assert prints '[0,1]' figure '[.dead, .counters.accepted]'
}

@test "an invalid letter takes the id, tenant and payload that it is given" {
    quarantine '{"type":"t","payload":{"order":17}}'
    run -65 repair .
    assert_output --partial "no id of its own"
    repair '.id = "a" | .tenant = "acme"'
    assert prints '["acme","t",{"order":17}]' message a '[.tenant, .type, .payload]'
    quarantine 'not even JSON'
    repair '{seq, id: "b", payload: {order: 18}}'
    assert prints '{"order":18}' message b .payload
}

@test "a raw body and a CloudEvent are repaired in their own formats" {
    quarantine '{"order":17}' --raw --id-from .id --type order
    repair '.id = "a"'
    assert prints '["order",{"order":17}]' message a '[.type, .payload]'
    quarantine '{"specversion":"1.0","id":"7","type":"t","data":{"n":1}}' --format cloudevents
    repair '.payload.source = "/shop"'
    assert prints '{"n":1}' message '/shop 7' .payload
}

@test "a repair to an id that is known is a duplicate, or else a conflict that is kept" {
    put a
    quarantine '{"payload":1}'
    run -0 repair '.id = "a"'
    assert_output --partial "purged 1 dead letter as a duplicate"
    assert prints '[1,0,1]' figure '[.ready, .dead, .counters.duplicate]'
    quarantine '{"payload":2}'
    run -0 repair '.id = "a"'
    assert_output --regexp "will not run: conflict: .* kept as a dead letter"
    refute_output --regexp "as (a )?duplicate"
    assert prints $'["ready",1]\n["conflict",2]' message a '[.reason // .state, .payload]'
}

@test "edits from jq without -c are refused in one line that names the cure" {
    put_many 2
    reject
    run -65 eval 'inbox-dlq list | jq ".payload = 0" | inbox-dlq retry --replace -'
    assert_equal "${#lines[@]}" 1
    assert_output --partial "jq needs -c"
    assert prints 2 figure .dead
}

# bats test_tags=slow
@test "without --replace an edit is not made, and one warning says so" {
    put_many 700 '"type":"t"'
    inbox-ctl cancel --all
    inbox-dlq list >listed
    for edit in '.payload = 0' '.type = "u"' 'del(.type)' '.priority = 1' '.note = 1'; do
        jq -c "if .seq > 600 then $edit else . end" listed >edited
        run -0 inbox-dlq retry - --dry-run <edited
        assert_output --regexp "^inbox-dlq: stdin:601: 'm601' differs .* --replace .*stored.700$"
    done
    run -0 eval "jq -c '.payload = 0' listed | inbox-dlq retry -"
    assert_output --partial "stdin:1: 'm1' differs"
    assert_equal "${#lines[@]}" 1
    assert prints '["ready",1]' message m1 '[.state, .payload]'
}

# bats test_tags=slow
@test "what jq only spells anew, or trims to a selection, is not taken for an edit" {
    put a '"version":2,"headers":{"b":1.0,"a":"\u00e9"},"visible_at":"2020-01-01T00:00:00.5Z",'"$(
        )"'"priority":3,"payload":{"z": 19.990,"a":12345678901234567890,"a":"\/\u0000"}'
    put b '"payload":[1e400,"\udc00"]'
    put c '"payload_base64":"AP8K"'
    put d '"payload_text":"x\ty"'
    reject
    for filter in . '{seq}' '{seq, id}' 'del(.errors, .attempt, .inbox)'; do
        run -0 eval "inbox-dlq list | jq -cS '$filter' | inbox-dlq retry - --dry-run"
        assert_output 4
    done
}
