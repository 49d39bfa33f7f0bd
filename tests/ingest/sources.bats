#!/usr/bin/env bats
# The source protocol. The sources are scripts in single quotes.
# shellcheck disable=SC2016

load ingest

# Make ./inbox-amqp, which runs its arguments. --idle-exit does not count the time that a source of
# that name takes to start, which on a busy machine may be long.
make_transport() {
    printf '%s\n' '#!/bin/sh' 'exec "$@"' >inbox-amqp
    chmod +x inbox-amqp
}

@test "a source gets a receipt for each line, in order, and none for a blank one" {
    { envelopes 1 3000 && printf '\n \r\n' && envelopes 1 1; } >in
    run -0 inbox-ingest -- replay in
    assert_equal "$(jq -r .id receipts)" "$(seq -f m%g 3000 && echo m1)"
    assert_equal "$(jq -r .outcome receipts | uniq -c | xargs)" "3000 accepted 1 duplicate"
}

@test "a receipt comes only after the commit" {
    envelopes 1 1 >in
    lock_store
    start ingest inbox-ingest -- replay in
    wait_until commit_is_blocked
    assert_equal "$(cat receipts)" ""
    release_batches
    finish ingest
    assert prints accepted outcomes receipts
}

@test "--from runs the scheme's transport, with the URL and the sizes in its environment alone" {
    printf '%s\n' '#!/bin/sh' \
        'echo "$* $INBOX_URL $INBOX_BATCH_SIZE ${INBOX_LIMIT-none} ${INBOX_ONE_OFF-none}"  >&2' \
        >inbox-mine
    chmod +x inbox-mine
    PATH=$PWD:$PATH
    run -0 inbox-ingest --from mine://u:secret@queue --batch-size 7 --limit 3
    assert_output "consume mine://u:secret@queue 7 3 1"
    INBOX_FROM=mine://queue INBOX_LIMIT=9 run -0 inbox-ingest
    assert_output "consume mine://queue 1000 none none"
    envelopes 1 1 | INBOX_FROM=mine://queue inbox-ingest -
    assert holds 1
}

@test "a source that cannot be run is exit 78 before anything connects" {
    export INBOX_DB="host=$PWD"
    run -78 inbox-ingest -- ./absent
    run -78 inbox-ingest --from absent://u:secret@queue
    assert_output --partial inbox-absent
    refute_output --partial secret
}

@test "paths work on a source's bodies, also those carried as bytes" {
    printf '%s\n' '{"payload":{"n":1}}' "{\"payload_base64\":\"$(echo '{ "n": 2 }' | base64)\"}" >in
    inbox-ingest --id-from .n -- replay in
    assert prints $'1|j|7\n2|b|11' stored 'id, payload_kind, length(payload)'
}

@test "--format opens the foreign envelope in a source's body" {
    cat >in <<-'END'
		{"id":"broker","tenant":"x","payload":{"specversion":"1.0","source":"/s","id":"1","type":"t","data":7}}
		{"id":"/s 2","type":"opened","payload":8}
		{"payload":9}
	END
    run -65 inbox-ingest --format cloudevents -- replay in
    assert prints $'/s 1|t|x|7\n/s 2|opened||8' stored 'id, type, tenant, body'
    assert prints 9 letters body
}

@test "flush stores a partial batch at once, and gets no receipt" {
    { envelopes 1 2 && echo '{"event":"flush"}'; } >in
    start ingest inbox-ingest --batch-wait 1h -- replay in stay
    wait_until has_lines 2 receipts
    stop ingest
    assert prints "accepted accepted" outcomes receipts
}

@test "ack_failed is counted, and gets no receipt" {
    printf '{"event":"ack_failed"%s}\n' '' ',"id":"m1"' >in
    start ingest inbox-ingest -- replay in stay
    wait_until prints 2 counter ack_failed_after_accept
    stop ingest
    assert_equal "$(<receipts)" ""
    assert holds 0
}

@test "a source is told --max-bytes, and whether its bodies are CloudEvents" {
    tell='echo "$INBOX_MAX_BYTES ${INBOX_FORMAT-none}" >&2'
    run -0 inbox-ingest --max-bytes 1KiB --format cloudevents -- sh -c "$tell"
    assert_output "1024 cloudevents"
    INBOX_FORMAT=cloudevents run -0 inbox-ingest -- sh -c "$tell"
    assert_output "33554432 none"
}

@test "a source is told for whom it consumes, and a schema that is made again is another" {
    tell=(inbox-ingest -i orders -- sh -c 'echo "$INBOX_CONSUMER" >&2')
    run -0 "${tell[@]}"
    assert_output --regexp "^$(sql 'SELECT current_database()')/orders/[0-9a-f]{8}$"
    first=$output
    run -0 "${tell[@]}"
    assert_output "$first"
    sql 'DROP SCHEMA inbox CASCADE'
    run -0 "${tell[@]}"
    assert_output --partial "${first%/*}/"
    refute_output --partial "$first"
}

# bats test_tags=slow
@test "--idle-exit waits for our transports to be ready, and times any other from its start" {
    printf '%s\n' '#!/bin/sh' 'sleep 1; touch "$0.joined"' \
        "echo '{\"event\":\"ready\"}'; exec sleep 300" >inbox-amqp
    printf '%s\n' '#!/bin/sh' 'exec sleep 300' >inbox-mine
    chmod +x inbox-amqp inbox-mine
    run -0 inbox-ingest --idle-exit 1ms -- ./inbox-amqp
    assert [ -e inbox-amqp.joined ]
    run -0 inbox-ingest --idle-exit 1ms -- ./inbox-mine
}

# bats test_tags=slow
@test "--idle-exit does not count while a source is waiting, and counts once it is ready" {
    make_transport
    printf '{"event":"%s"}\n' ready waiting >lost
    run -0 inbox-ingest --idle-exit 1s -- ./inbox-amqp sh -c '
        cat lost; sleep 2; touch joined
        echo "{\"event\":\"ready\"}"; exec sleep 300'
    assert [ -e joined ]
    assert holds 0
}

@test "--limit does not stop inside a group of lines" {
    { envelopes 1 1 && echo '{"event":"group","count":3}' && envelopes 2 9; } >in
    run -0 inbox-ingest --limit 2 -- replay in stay
    assert_equal "$(jq -r .id receipts | xargs)" "m1 m2 m3 m4"
    assert holds 4
}

@test "a line that only looks like an event is not lost" {
    printf '%s\n' '{"event":"order.placed"}' '{"event":"flush","id":"a","payload":1}' >in
    run -65 inbox-ingest -- replay in
    assert prints "quarantined accepted" outcomes receipts
}

@test "a failed source is started again, and never gets the old one's receipts" {
    envelopes 1 2 >first
    envelopes 3 3 >second
    run -0 inbox-ingest -- bash -c '
        [[ -e died ]] && exec replay second
        touch died && cat first && printf %s "{\"id\":\"half" && kill -KILL $$'
    assert_output --partial "failed (killed by SIGKILL); starting it again"
    assert_equal "$(jq -r '.id, .outcome' receipts | xargs)" "m3 accepted"
    assert holds 3
}

@test "the last line of a source that ends well needs no newline, and is kept even if bad" {
    printf '{"id":"a","payload":1}' >in
    inbox-ingest -- replay in
    assert prints accepted outcomes receipts
    run -65 inbox-ingest -- printf '{"id":"half'
    assert prints '{"id":"half' letters body
}

@test "a source's exit 64 or 78 ends a one-off run, with what it printed stored" {
    for code in 64 78; do
        run "-$code" inbox-ingest --limit 9 -- sh -c 'echo "$1"; exit $0' "$code" \
            "$(envelopes "$code" "$code")"
    done
    assert holds 2
}

@test "an unreachable broker ends a one-off run with 69, while a service tries again" {
    run -69 inbox-ingest --limit 1 -- sh -c 'echo >>one-off; exit 69'
    assert_equal "$(wc -l <one-off)" 1
    start ingest inbox-ingest -- sh -c 'echo >>service; exit 69'
    wait_until has_lines 3 service
    stop ingest
    assert_equal "$status" 0
}

# bats test_tags=slow
@test "a one-off run does not take a source that keeps failing for an idle one" {
    run -69 inbox-ingest --idle-exit 1m -- false
    assert_output --partial "failed 5 times in a row"
}

@test "--limit stores and acknowledges exactly that many" {
    envelopes 1 50 >in
    run -0 inbox-ingest --limit 7 --batch-wait 1h -- replay in stay
    assert holds 7
    assert_equal "$(wc -l <receipts)" 7
}

@test "--limit stops a source that never ends" {
    run -0 inbox-ingest --limit 5 --missing-id random -- yes '{"payload":1}'
    assert holds 5
}

# bats test_tags=slow
@test "--idle-exit ends the run, with the partial batch acknowledged" {
    envelopes 1 2 >in
    make_transport
    run -0 inbox-ingest --idle-exit 1s --batch-wait 1h -- ./inbox-amqp replay in stay
    assert prints "accepted accepted" outcomes receipts
}

# bats test_tags=slow
@test "a source that waits for a slow store is not idle" {
    lock_store
    make_transport
    start ingest inbox-ingest --idle-exit 1500ms -- \
        ./inbox-amqp sh -c 'echo "$0"; read -r _; echo "$1"' "$(envelopes 1 1)" "$(envelopes 2 2)"
    wait_until sql_is 1 "SELECT count(*) FROM pg_locks WHERE waitstart < now() - interval '2s'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    release_batches
    finish ingest
    assert holds 2
}

# bats test_tags=slow
@test "a source that lets its receipts pile up ends the run with 78" {
    run -78 inbox-ingest -- yes "{\"id\":\"$(repeated 1000 i)\",\"payload\":1}"
    assert_output --regexp "does not read its receipts.*SOURCES in inbox-envelope\(5\)"
}

@test "a source that closes stdin needs no receipts" {
    seq -f "{\"id\":\"$(repeated 1000 i)%g\",\"payload\":1}" 6000 >in
    run -0 inbox-ingest -- sh -c 'exec cat in <&-'
    assert holds 6000
}

@test "a descendant that holds the source's stdout does not hold up the end" {
    run -0 inbox-ingest -- sh -c 'echo "$0"
        setsid sh -c "echo \$\$ >stray; exec sleep 300" 2>&- &
        until [ -s stray ]; do sleep 0.01; done' "$(envelopes 1 1)"
    kill "$(<stray)"
    assert holds 1
}

# bats test_tags=slow
@test "a source that ignores TERM is killed" {
    start ingest inbox-ingest -- sh -c 'trap "" TERM; echo $$ >pid; exec sleep 300'
    wait_until test -s pid
    stop ingest
    assert_equal "$status" 0
    assert is_gone "$(<pid)"
}

@test "a source does not outlive a killed inbox-ingest" {
    start ingest inbox-ingest -- sh -c 'echo $$ >pid; exec sleep 300'
    wait_until test -s pid
    stop ingest KILL
    wait_until is_gone "$(<pid)"
}

@test "a service names the fix for a delivery with no id while it runs" {
    start ingest inbox-ingest -- sh -c 'echo "{\"payload\":1}"; cat >receipts; exit'
    wait_until grep -q 'no id; quarantined as .*--id-from' ingest.err
}
