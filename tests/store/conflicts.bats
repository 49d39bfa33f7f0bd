#!/usr/bin/env bats
# A known id that comes with another message: what is a conflict, and what is kept of one.
# shellcheck disable=SC2016

load ../process/helpers

# offer ENVELOPE...: the outcomes of the receipts, with "conflict" for a duplicate that is one.
offer() {
    printf '%s\n' "$@" | inbox-ingest --print receipts 2>>notes |
        jq -r 'if .conflict then "conflict" else .outcome end' | xargs
}

accept() {
    sql "SELECT inbox.accept('default', \$\$$1\$\$)"
}

letters() {
    sql "SELECT count(*) FROM inbox.messages WHERE headers::text LIKE '%inbox-claimed-id%'"
}

# bats test_tags=slow
@test "another payload, type or tenant-id header is a conflict, and nothing else is" {
    first='"type":"t","headers":{"tenant-id":"a"},"payload":{"note":"a b","q":"\\\" "}'
    assert prints accepted offer "{\"id\":\"1\",$first}"
    while read -r outcome members; do
        assert_equal "$members $(offer "{\"id\":\"1\",$members}")" "$members $outcome"
    done <<-'END'
		duplicate "type":"t","headers":{"tenant-id":"a"},"payload":{"note":"a b","q":"\\\" "}
		duplicate "type":"t","headers":{"tenant-id":"a"},"payload":{ "note" : "a b" , "q" : "\\\" " }
		duplicate "type":"t","headers":{"x":"\u0000","Tenant-Id":"a"},"key":"k","payload":{"note":"a b","q":"\\\" "}
		conflict "type":"t","headers":{"tenant-id":"a"},"payload":{"note":"ab","q":"\\\" "}
		conflict "type":"t","headers":{"tenant-id":"a"},"payload":{"note":"a b","q":"\\\""}
		conflict "type":"u","headers":{"tenant-id":"a"},"payload":{"note":"a b","q":"\\\" "}
		conflict "headers":{"tenant-id":"a"},"payload":{"note":"a b","q":"\\\" "}
		conflict "type":"t","headers":{"tenant-id":"b"},"payload":{"note":"a b","q":"\\\" "}
		conflict "type":"t","payload":{"note":"a b","q":"\\\" "}
	END
    assert prints 6 letters
    assert_equal "$(counter conflict) $(counter duplicate) $(counter accepted)" "6 9 1"
    assert_equal "$(inbox-dlq list | jq -r '.errors[0].error | sub(".* another "; "")' | xargs)" \
        "payload payload type type tenant-id header tenant-id header"
}

@test "payloads that differ in any token are different, and in layout alone are not" {
    cat >payloads <<-'END'
		{"a": null}
		{ }
		{"a": -0E-0}
		{"a": -0E-10}
		{"a": "null"}
		{"a": "-0E-0"}
		{"a": "\null"}
		{"a": "é"}
		{"a": "\u00e9"}
		{"a": "~u00e9"}
		{"a": "\\u00e9"}
		{"a": "\/"}
		{"a": "/"}
		{"a": "~e/"}
		{"a": "\u0000\ud800"}
		{"a": "\"", "b": 1}
		{"a": "~q", "b": 1}
		{"b": 1, "a": "\""}
		{"a": 1, "a": 1}
		{"a": 1}
		{"a": 1.0}
		[ 1e400 ]
	END
    sed 's/.*/{"id":"a","payload":&}/' payloads >loose
    tr -d ' ' <loose >tight
    inbox-ingest loose tight 2>/dev/null
    assert prints 21 letters
}

@test "erase finds a conflict by the id that it claimed, also once that is pruned" {
    offer '{"id":"a","key":"ada@example.org","payload":'{1,2}'}'
    inbox-dlq retry --reason conflict
    drain -- true
    inbox-ctl prune --payloads 0
    inbox-ctl erase --id a
    assert sql_is '2|0|0' 'SELECT count(*), count(key), (SELECT count(*) FROM inbox.conflict_claim)
                           FROM inbox.messages'
}

@test "a conflict is kept whole, under an id of its own, and holds no key" {
    rest='"tenant":"acme","type":"t","version":2,"key":"k","priority":3,"correlation_id":"c"'
    assert prints "accepted conflict conflict accepted" offer \
        "{\"id\":\"a\\\"b\",$rest,\"payload\":1}" \
        "{\"id\":\"a\\\"b\",$rest,\"headers\":{ \"h\":[1] },\"payload\":[19.990, \"\\u0000\"]}" \
        "{\"id\":\"a\\\"b\",$rest,\"headers\":{ },\"payload_base64\":\"AP8=\"}" \
        "{\"id\":\"next\",$rest,\"payload\":2}"
    inbox-dlq list >letters
    assert grep -qF '"payload":[19.990, "\u0000"]' letters
    assert_equal "$(jq -c '[.reason, .tenant, .type, .version, .key, .priority, .correlation_id,
                            .headers, .payload_base64, (.id | test("^conflict-[0-9a-f]{32}$"))]' letters)" \
        '["conflict","acme","t",2,"k",3,"c",{"inbox-claimed-id":"a\"b","h":[1]},null,true]
["conflict","acme","t",2,"k",3,"c",{"inbox-claimed-id":"a\"b"},"AP8=",true]'
    assert_equal "$(drain -- jq .payload | xargs)" "1 2"
}

@test "inbox.accept keeps a conflict, and still says duplicate" {
    inbox-ctl migrate
    assert prints accepted accept '{"id":"a","payload":1}'
    assert prints duplicate accept '{"id":"a","payload":2}'
    assert prints duplicate accept '{"id":"a","payload":3,"on_conflict":"drop"}'
    assert sql_is $'ready||1\ndead|conflict|2' 'SELECT state, reason, payload FROM inbox.messages ORDER BY seq'
}

# bats test_tags=slow
@test "the same conflict is the same letter, also once that is retried or purged" {
    again() {
        assert prints conflict offer '{"id":"a","payload":{ "n" : 2 }}'
        assert sql_is "$1" "SELECT string_agg(state, ' ' ORDER BY seq) FROM inbox.messages"
    }
    assert prints "accepted conflict conflict" offer '{"id":"a","payload":{"n":'{1,2,2}'}}'
    again "ready dead"
    inbox-dlq retry --reason conflict
    again "ready ready"
    drain -- sh -c '[ "$INBOX_MESSAGE_ID" = a ] || exit 65' 2>/dev/null
    inbox-dlq purge --all
    again "done removed"
    assert prints "accepted conflict" offer '{"id":"b","payload":{"n":'{1,2}'}}'
    assert prints 1 letters
}

@test "a conflict is still noticed when the first message was pruned or purged" {
    for id in pruned purged; do
        offer "{\"id\":\"$id\",\"type\":\"t\",\"headers\":{\"tenant-id\":\"a\"},\"payload\":[1, 2]}"
    done
    drain -- sh -c '[ "$INBOX_MESSAGE_ID" = pruned ] || exit 65' 2>/dev/null
    inbox-dlq purge --all
    inbox-ctl prune --payloads 0
    assert sql_is 0 'SELECT count(payload_bytes) FROM inbox.messages'
    for id in pruned purged; do
        assert prints "duplicate conflict conflict conflict" offer "{\"id\":\"$id\","{\
'"type":"t","headers":{"tenant-id":"a"},"payload":[1,2]}',\
'"type":"t","headers":{"tenant-id":"a"},"payload":[1,3]}',\
'"type":"t","headers":{"tenant-id":"b"},"payload":[1,2]}',\
'"type":"u","headers":{"tenant-id":"a"},"payload":[1,2]}'}
    done
    assert prints 6 letters
}

@test "a large payload's layout makes no conflict" {
    jq -nc '{id: "a", payload: [range(20000) | {n: ., text: "a \"b\" \\"}]}' >compact
    jq . compact >pretty
    jq '.payload[-1].text = "a  \"b\" \\"' compact >other
    assert_equal "$(inbox-ingest --print receipts compact pretty other 2>notes | jq -c '[.outcome, .conflict]' | xargs)" \
        '[accepted,null] [duplicate,null] [duplicate,true]'
    assert prints 1 letters
}

# bats test_tags=slow
@test "neither the first nor a later form of a repaired message is a conflict" {
    forms=('{"id":"a","type":"old","payload":1}' '{"id":"a","type":"new","payload":2}'
        '{"id":"a","type":"new","payload":3}')
    offer "${forms[0]}"
    for form in "${forms[@]:1}"; do
        drain -- sh -c 'exit 65' 2>/dev/null
        inbox-dlq list | jq -c ". + $form" | inbox-dlq retry --replace -
    done
    assert prints "duplicate duplicate duplicate" offer "${forms[@]}"
    drain -- true
    inbox-ctl prune --payloads 0
    assert prints "duplicate duplicate duplicate conflict" offer "${forms[@]}" '{"id":"a","payload":4}'
}

@test "under an erased id nothing is kept, and that is counted and warned of" {
    offer '{"id":"a","payload":"ada"}'
    inbox-ctl erase --id a
    assert prints "duplicate duplicate" offer '{"id":"a","payload":"'{ada,bob}'"}'
    assert sql_is '1|0|0' 'SELECT count(*), count(payload), count(digests) FROM inbox.message'
    assert prints 2 counter erased_id
    assert grep -q erased notes
}

@test "the inbox's setting, or the envelope, drops a conflict; the mark is not stored" {
    assert prints "accepted conflict" offer '{"id":"a","on_conflict":"drop","payload":'{1,2}'}'
    assert_equal "$(messages | grep -c on_conflict)" 0
    inbox-ctl set on-conflict=drop
    assert prints conflict offer '{"id":"a","payload":3}'
    assert prints duplicate accept '{"id":"a","payload":4}'
    assert_equal "$(fates) $(counter conflict) $(counter conflict_dropped)" "a:ready 3 3"
    inbox-ctl set on-conflict=keep
    assert prints conflict offer '{"id":"a","payload":3}'
    assert prints 1 letters
}

# bats test_tags=slow
@test "ingesters that race with different messages under the same ids keep each one once" {
    inbox-ctl migrate
    for n in 1 2 3; do
        seq 500 | shuf --random-source=<(yes "$n") | sed "s/.*/{\"id\":\"&\",\"key\":\"k$n\",\"payload\":[&,$n]}/" >"in$n"
    done
    for job in 1a 2a 3a 1b 2b 3b; do
        start "$job" inbox-ingest --batch-size 100 "in${job:0:1}"
    done
    for job in 1a 2a 3a 1b 2b 3b; do
        finish "$job" 120
        assert_equal "$status" 0
    done
    assert sql_is '1500|1500|1000' "SELECT count(*), count(DISTINCT payload::text),
                                           count(*) FILTER (WHERE reason = 'conflict') FROM inbox.messages"
}
