#!/usr/bin/env bats
# Input that is no valid message.

load ingest

# Have the database refuse the rows that meet a condition.
refuse_rows() {
    install_schema
    sql "ALTER TABLE inbox.message ADD CHECK (($1) IS NOT TRUE)"
}

@test "a bad line becomes a dead letter with its bytes, its place and its cause" {
    { envelopes 1 1 && printf '\nnot \xff json\r\n' && envelopes 2 2; } >in
    run -65 --separate-stderr inbox-ingest --print receipts in
    assert prints "accepted quarantined accepted" outcomes <<<"$output"
    digest=$(printf 'not \xff json' | sha256sum)
    assert prints "invalid-${digest%% *}|b|not \\377 json" letters 'id, payload_kind, body'
    assert_regex "$(letters error)" "^in:3: not JSON"
    assert prints 1 counter quarantined
    assert prints 2 counter accepted
}

@test "a dead letter keeps what is known of its message" {
    line='{"id":"a","type":"t","tenant":"x","headers":{"h":1},"priority":"high","payload":1}'
    run -65 inbox-ingest --print receipts <<<"$line"
    assert_line '{"id":"a","outcome":"quarantined","inbox":"default","tenant":"x","seq":1}'
    assert prints "t|x|j|$line" letters 'type, tenant, payload_kind, body'
    assert prints '{"h":1,"inbox-claimed-id":"a","inbox-input-format":"envelope"}' letters headers
}

@test "a dead letter does not use up the id that it claimed" {
    run -65 inbox-ingest <<<'{"id":"m1"}'
    envelopes 1 1 | inbox-ingest
    assert prints m1 stored
}

@test "the same bad line from a file twice is one dead letter" {
    echo rubbish >in
    run -65 inbox-ingest in in
    run -65 inbox-ingest in
    assert_output --partial "quarantined earlier as invalid-"
    assert holds 1
}

@test "the same bad delivery twice is two dead letters, each with its body" {
    printf '{"type":"t","headers":{"h":1},"payload_text":"%s"}\n' body body >in
    run -65 inbox-ingest -- replay in
    assert prints "quarantined quarantined" outcomes receipts
    assert_equal "$(letters 'type, headers, body, error' | uniq -c | tr -s ' ')" \
        ' 2 t|{"h":1}|body|no id'
}

@test "a source can ask for quarantine" {
    echo '{"id":"a","headers":{"h":1},"quarantine":"bad signature","payload":7}' >in
    run -65 inbox-ingest -- replay in
    assert prints '7|bad signature|{"h":1,"inbox-claimed-id":"a","inbox-objection":"bad signature"}' \
        letters 'body, error, headers'
}

@test "a delivery with two payloads is kept whole, whatever else is wrong with it" {
    echo '{"id":"a","priority":"high","payload":1,"payload_text":"2"}' >in
    run -65 inbox-ingest -- replay in
    assert prints "$(<in)" letters body
}

@test "one bad delivery leaves the rest of its batch stored and acknowledged" {
    { envelopes 1 2 && echo '{"id":"bad","payload":1 oops' && envelopes 3 4; } >in
    run -65 inbox-ingest --batch-wait 1h -- replay in
    assert prints "accepted accepted quarantined accepted accepted" outcomes receipts
    assert prints 5 batch_sizes
    assert prints '{"id":"bad","payload":1 oops' letters body
}

@test "NUL, half a surrogate and bad UTF-8 settle anywhere, and spare their neighbours" {
    for poison in '\\u0000' '\\ud800' '\xff' '\x00'; do
        printf '{"id":"p%d","payload":"%b"}\n' $((++n)) "$poison"
        printf '{"id":"h%d","headers":{"%b":"%b"},"payload":1}\n' "$n" "$poison" "$poison"
        printf '{"id":"%b","payload":1}\n' "$poison"
        envelopes "$n" "$n"
    done >in
    run -65 inbox-ingest in
    assert_equal "$(stored | xargs)" "p1 h1 m1 p2 h2 m2 m3 m4"
    assert holds 16
    assert prints 0 counter batch_fallback
}

@test "a message that the database refuses is quarantined, and the rest keep their order" {
    refuse_rows "type = 'poison'"
    { envelopes 1 70 && echo '{"id":"bad","type":"poison","payload":1}' && envelopes 71 99; } >in
    run -65 inbox-ingest --batch-wait 1h -- replay in
    assert_equal "$(stored)" "$(seq -f m%g 99)"
    assert_equal "$(sed -n 71p receipts | jq -r '.id, .outcome, .seq' | xargs)" \
        "bad quarantined $(letters seq)"
    assert has_lines 100 receipts
    assert prints '{"id":"bad","type":"poison","payload":1}' letters body
    assert_regex "$(letters error)" "check constraint"
    assert prints 1 counter batch_fallback
}

@test "a message that the database refuses in every form is never acknowledged" {
    refuse_rows "position('poison' IN payload) > 0"
    { envelopes 1 1 && echo '{"id":"bad","payload":"poison"}' && envelopes 2 2; } >in
    run -65 --separate-stderr inbox-ingest --print receipts in
    assert prints "accepted refused accepted" outcomes <<<"$output"
    run -65 inbox-ingest -- sh -c 'trap "" TERM; cat in; cat >receipts'
    assert prints duplicate outcomes receipts
}

@test "a wrong flag stops the run with its cure, and leaves no dead letters" {
    seq -f '{"order":%g}' 100 >in
    run -78 inbox-ingest --batch-size 10 in
    assert_equal "${#lines[@]}" 1
    assert_output --partial "use --raw"
    run -78 inbox-ingest --raw in
    assert_output --partial "--id-from PATH, or use --missing-id hash"
    run -78 inbox-ingest --raw --id-from .id in
    assert_output --partial "check --id-from"
    run -78 inbox-ingest --format cloudevents in
    assert_output --partial "check --format"
    assert holds 0
}

@test "--keep-going quarantines them all, without a note for each" {
    seq -f '{"order":%g}' 500 >in
    run -65 inbox-ingest --keep-going in
    assert [ "${#lines[@]}" -lt 25 ]
    assert_line --partial "500 quarantined"
    assert holds 500
}

@test "one good input, or a second cause, shows that no flag is wrong" {
    { seq -f '{"payload":%g}' 99 && envelopes 1 1 && seq -f '{"payload":%g}' 100 300; } >good
    { seq -f '{"payload":%g}' 99 && seq -f '{"id":%g}' 100; } >mixed
    run -65 inbox-ingest -i good good
    run -65 inbox-ingest -i mixed mixed
    assert holds 500
}

@test "bad inputs that were held back are stored once input pauses" {
    start_fed inbox-ingest --print receipts
    echo '{"payload":1}' | feed
    wait_until prints quarantined outcomes ingest.out
}

@test "a service that has quarantined a delivery exits 0 when it is stopped" {
    echo '{"payload":1}' >in
    start ingest inbox-ingest -- replay in stay
    wait_until prints quarantined outcomes receipts
    stop ingest
    assert_equal "$status" 0
}

@test "a note shows a message's control characters as text" {
    run -65 inbox-ingest <<<'{"id":"a","delay":"\u001b[2J","payload":1}'
    assert_output --partial '\x1b[2J'
}
