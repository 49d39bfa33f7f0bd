#!/usr/bin/env bats
# When an ingester tells inbox-stat that its source is being read.
# shellcheck disable=SC2016

load ingest

READY='echo "{\"event\":\"ready\"}"'
WAITING='echo "{\"event\":\"waiting\"}"'

# The transport for sh://, which runs the rest of its URL.
setup() {
    common_setup
    printf '%s\n' '#!/bin/sh' 'eval "${INBOX_URL#sh://}"' >inbox-sh
    chmod +x inbox-sh
    PATH=$PWD:$PATH
    install_schema
}

# seen [SINCE]: the inboxes that have had a check-in.
seen() {
    sql "SELECT inbox FROM inbox.source_check_in WHERE seen_at > '${1--infinity}' ORDER BY 1" | xargs
}

@test "a one-off run checks in if its broker is ready or delivers, however briefly" {
    envelopes 1 1 >in
    inbox-ingest -i ready --idle-exit 1h --from "sh://$READY"
    inbox-ingest -i delivered --limit 1 --from 'sh://cat in'
    run -69 inbox-ingest -i failed --idle-exit 1h --from "sh://$WAITING; exit 69"
    inbox-ingest -i typed -- sh -c "$READY; cat in"
    assert prints "delivered ready" seen
}

@test "a service that never connects gets a first check-in, and none when it is started again" {
    start first inbox-ingest --from 'sh://echo >>starts; exit 1'
    wait_until has_lines 1 starts
    stop first
    assert prints default seen
    since=$(sql 'SELECT clock_timestamp()')
    start second inbox-ingest --from 'sh://echo >>restarts; exit 1'
    wait_until has_lines 2 restarts
    assert prints "" seen "$since"
}

# bats test_tags=slow
@test "check-ins go on only while the source is ready, and --idle-exit still ends the run" {
    envelopes 1 1 >in
    inbox-ingest -i lost --idle-exit 1h --from "sh://$READY"
    since=$(sql 'SELECT clock_timestamp()')
    start lost inbox-ingest -i lost --from "sh://$READY; $WAITING; exec sleep 300"
    wait_until prints lost seen "$since"
    start failing inbox-ingest -i failing --from 'sh://exit 1'
    start waiting inbox-ingest -i waiting -- sh -c "$WAITING; exec sleep 300"
    start ready inbox-ingest -i ready --from "sh://$READY; exec sleep 300"
    wait_until prints "failing lost ready" seen
    since=$(sql 'SELECT clock_timestamp()')
    start idle inbox-ingest -i idle --idle-exit 12s -- sleep 300
    start filling inbox-ingest -i filling --batch-wait 1h -- replay in stay
    finish idle
    assert_equal "$status" 0
    wait_until prints "filling idle ready" seen "$since"
    assert holds 0
}
