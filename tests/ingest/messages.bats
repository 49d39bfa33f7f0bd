#!/usr/bin/env bats
# What a message is, and when two are one.

load ingest

@test "a file is stored in order, in silence" {
    envelopes 1 2500 >in
    run -0 inbox-ingest in
    assert_output ""
    assert_equal "$(stored)" "$(seq -f m%g 2500)"
    assert prints 2500 counter accepted
}

@test "files and stdin are read in the order named" {
    envelopes 1 1 >a
    envelopes 3 3 >b
    envelopes 2 2 | inbox-ingest a - b <(envelopes 4 4)
    assert_equal "$(stored | xargs)" "m1 m2 m3 m4"
}

@test "an id is stored once, within a batch and across runs" {
    { envelopes 1 2 && envelopes 1 1; } | inbox-ingest --print receipts >first
    envelopes 2 3 | inbox-ingest --print receipts >second
    assert prints "accepted accepted duplicate" outcomes first
    assert_equal "$(jq -r '.id, .outcome' second | xargs)" "m2 duplicate m3 accepted"
    assert holds 3
    assert prints 2 counter duplicate
}

@test "the same id is a message in each inbox and each tenant" {
    envelopes 1 1 >in
    inbox-ingest -i one in
    INBOX_NAME=two inbox-ingest in
    inbox-ingest -i one --tenant acme in
    assert_equal "$(stored 'inbox, tenant' | xargs)" "one| two| one|acme"
}

@test "a numeric id is its text, however large" {
    printf '{"id":%s,"payload":0}\n' 9007199254740992 9007199254740993 1.50 '"1.50"' | inbox-ingest
    assert_equal "$(stored | xargs)" "9007199254740992 9007199254740993 1.50"
}

@test "every token of a payload is stored as it came" {
    payload='{"b":19.990,"a":1e400, "a":12345678901234567890,"z":"\u0000\ud800\/é","n":-0}'
    echo "{\"id\":\"a\",\"payload\":$payload}" | inbox-ingest
    assert prints "$payload" stored body
}

@test "text and bytes are stored byte for byte" {
    inbox-ingest <<-'END'
		{"id":"t","payload_text":"a\r\n\u0000é"}
		{"id":"b","payload_base64":"/wAK"}
		{"id":"e","payload_text":""}
	END
    run sql 'SELECT payload_kind, payload FROM inbox.message ORDER BY seq'
    assert_output $'t|\\x610d0a00c3a9\nb|\\xff000a\nt|\\x'
}

@test "--print accepted gives each new envelope, which can be ingested again" {
    echo '{"id":"a","type":"t","version":2,"tenant":"x","key":"k","priority":-3,"headers":{"h":1},
           "correlation_id":"c","visible_at":"2040-01-01T00:00:00.000000Z","payload":null}' >in
    inbox-ingest --print accepted in in >first
    inbox-ingest -i copy --print accepted first >second 2>warnings
    assert_equal "$(jq -S 'del(.inbox, .seq, .attempt, .accepted_at)' second)" "$(jq -S . in)"
    assert_equal "$(jq -r '"\(.inbox) \(.seq > 0)"' first second | xargs)" "default true copy true"
    assert_equal "$(<warnings)" ""
}

@test "unknown members join the headers, with one warning a name" {
    run -0 inbox-ingest <<-'END'
		{"id":"a","payload":1,"colour":"red","headers":{"h":1}}
		{"id":"b","payload":1,"colour":"blue","type":null}
	END
    assert_output 'inbox-ingest: "colour" is not an envelope member, so it is kept in headers'
    assert prints $'{"h":1,"colour":"red"}\n{"colour":"blue"}' stored headers
}

@test "defaults fill only what a message lacks" {
    inbox-ingest --type t --tenant x --priority 5 --delay 1h <<-'END'
		{"id":"a","payload":1}
		{"id":"b","payload":1,"type":"u","tenant":"y","priority":0,"delay":0}
	END
    run stored "type, tenant, priority, visible_at - accepted_at"
    assert_output $'t|x|5|01:00:00\nu|y|0|'
}

@test "--raw makes each value a payload, an array too" {
    printf '%s\n' '[{"a":1},{"a":2}]' '"a, b" 17' 'null {}' | inbox-ingest --raw --missing-id random
    assert prints $'[{"a":1},{"a":2}]\n"a, b"\n17\nnull\n{}' stored body
}

@test "paths see the payload as it arrived" {
    echo '{"meta":{"id":7,"a/b":"t"},"for":["acme"],"data":{"order":1.10}}' |
        inbox-ingest --raw --payload-from .data --id-from .meta.id --type-from /meta/a~1b \
            --tenant-from '.for[0]' --key-from /data/order
    assert prints '7|t|acme|1.10|{"order":1.10}' stored 'id, type, tenant, key, body'
}

@test "a path overrides the envelope, and a missing id never falls back on it" {
    run -65 inbox-ingest --id-from .n --type-from .t <<-'END'
		{"id":"a","type":"kept","payload":{"n":1}}
		{"id":"b","payload":{"t":"x"}}
		{"id":"c","payload":{"n":[1]}}
	END
    assert prints "1|kept" stored 'id, type'
    assert prints $'stdin:2: no id at .n\nstdin:3: the id at .n must be a string or a number' \
        letters error
}

@test "a path that no payload has draws a warning" {
    run -0 inbox-ingest --key-from .custmer <<<'{"id":"a","payload":{"customer":1}}'
    assert_output --partial "--key-from: no payload had anything at .custmer"
}

@test "--missing-id hash makes one message of equal tokens, and random makes two" {
    printf '%s\n' '{"a":[1,"x y"]}' $'{\n  "a": [1, "x y"]\n}' '{"a":[1,"xy"]}' >in
    run -0 outcomes <(inbox-ingest --raw --missing-id hash --print receipts in)
    assert_output "accepted duplicate accepted"
    assert_equal "$(stored | head -n 1)  -" "$(printf '{"a":[1,"x y"]}' | sha256sum)"
    inbox-ingest --raw --missing-id random in in
    assert holds 8
}

@test "CloudEvents are told apart by source and id, one by one or as a batch" {
    jq -n '["/a", "/b", "/a"] | map({specversion: "1.0", source: ., id: "1", type: "t", data: 7})' |
        inbox-ingest --format cloudevents
    assert prints $'/a 1|t|7\n/b 1|t|7' stored 'id, type, body'
}

@test "a MassTransit envelope gives its id, type and message" {
    echo '{"messageId":"m","messageType":["urn:message:Shop:Order"],"message":{"n":1}}' |
        inbox-ingest --format masstransit
    assert prints 'm|Shop:Order|{"n":1}' stored 'id, type, body'
}

@test "--dry-run prints envelopes and names bad input, with no database" {
    printf '%s\n' '{"n":1}' '{}' >in
    run -65 inbox-ingest --dry-run --raw --id-from .n --type t --db "host=$PWD" in
    assert_line '{"id":"1","type":"t","payload":{"n":1}}'
    assert_line --partial "in:2: no id at .n"
}

@test "-v gives a summary, and --log-format json names its event" {
    envelopes 1 2 >in
    run -0 inbox-ingest -v --log-format json in in
    assert_line --regexp '"event":"summary","message":"2 accepted, 2 duplicate'
}

@test "bad usage is exit 64 before anything connects" {
    export INBOX_DB="host=$PWD"
    while read -ra words; do
        run -64 inbox-ingest "${words[@]}" </dev/null
    done <<-END
		--batch-size 0
		--batch-wait soon
		--max-bytes 0
		--max-bytes 1GiB
		--limit 0
		--idle-exit 0
		--id-from id
		--raw --format cloudevents
		--type $(repeated 256 t)
		--dry-run -- true
		--dry-run --print receipts
		--from queue
		--from none://queue file
		none://queue
		file -- true
		--
	END
}

@test "a file that cannot be read is named before any is stored" {
    install_schema
    envelopes 1 1 >in
    run -1 inbox-ingest in absent
    assert_output --partial "cannot read absent"
    run -74 inbox-ingest in .
    assert holds 0
}
