#!/usr/bin/env bats
# When a batch is stored, and what a stop does.

load ingest

stdin_position() {
    awk '/^pos:/ { print $2 }' "/proc/$(pid_of ingest)/fdinfo/0"
}

@test "a batch is stored when it is full, and the rest at the end" {
    envelopes 1 25 | inbox-ingest --batch-size 10 --batch-wait 1h
    assert prints "10 10 5" batch_sizes
}

@test "bytes bound a batch too" {
    for id in {1..9}; do
        echo "{\"id\":$id,\"payload\":\"$(repeated 1100000 x)\"}"
    done | inbox-ingest --batch-wait 1h
    assert prints "4 4 1" batch_sizes
}

@test "by default a partial batch is stored as soon as input pauses" {
    start_fed inbox-ingest --print receipts
    envelopes 1 2 | feed
    wait_until has_lines 2 ingest.out
    assert holds 2
}

# bats test_tags=slow
@test "a partial batch is stored at its deadline, which later messages do not move" {
    install_schema
    start_fed inbox-ingest --batch-wait 1s --batch-size 1000000 --print receipts
    began=$(sql 'SELECT clock_timestamp()')
    trickle() {
        ((++sent))
        envelopes "$sent" "$sent" | feed
        has_lines 1 ingest.out
    }
    wait_until trickle
    assert sql_is t "SELECT min(accepted_at) >= timestamptz '$began' + '990ms' FROM inbox.message"
}

@test "a full buffer holds the reader until the flush ends" {
    envelopes 1 30000 >in
    lock_store
    start ingest inbox-ingest --print receipts <in
    wait_until commit_is_blocked
    wait_until is_asleep ingest
    # Two batches, and the rest of the read that filled the second.
    assert [ "$(stdin_position)" -le $(($(head -n 2000 in | wc -c) + 65536)) ]
    assert_equal "$(<ingest.out)" ""
    release_batches
    finish ingest
    assert_equal "$status" 0
    assert holds 30000
}

@test "the next batch fills while the last one commits" {
    lock_store
    start_fed inbox-ingest
    envelopes 1 1 | feed
    wait_until commit_is_blocked
    echo '{"id":"b","payload":1,"parsed":true}' | feed
    wait_until grep -q parsed ingest.err
    release_batches
    wait_until holds 2
}

@test "a partial batch from a pipe is stored at shutdown" {
    start_fed inbox-ingest --batch-wait 1h --print receipts
    wait_until holds 0
    wait_until is_asleep ingest
    envelopes 1 3 | feed
    stop ingest
    assert_equal "$status" 0
    assert prints "accepted accepted accepted" outcomes ingest.out
}

@test "a partial batch from a source is stored and acknowledged at shutdown" {
    envelopes 1 3 >in
    start ingest inbox-ingest --batch-wait 1h -- replay in stay
    wait_until test -e printed
    wait_until is_asleep ingest
    assert holds 0
    stop ingest INT
    assert_equal "$status" 0
    assert prints "accepted accepted accepted" outcomes receipts
    assert [ -e settled ]
}

@test "a stop in mid-file is no success, and a second run stores the rest" {
    envelopes 1 20000 >in
    lock_store
    start ingest inbox-ingest in
    wait_until commit_is_blocked
    kill -TERM "$(pid_of ingest)"
    release_batches
    finish ingest
    assert_equal "$status" 74
    line=$(grep -oP 'stopped before the end of in: what follows line \K\d+' ingest.err)
    assert holds "$line"
    inbox-ingest in
    assert holds 20000
}

@test "--limit and --idle-exit end the reading of a pipe" {
    envelopes 1 10 | inbox-ingest --limit 4
    assert holds 4
    start_fed inbox-ingest --idle-exit 100ms
    finish ingest
    assert_equal "$status" 0
}

# bats test_tags=slow
@test "eight ingesters that overlap store each message once, and wake a listening worker" {
    start worker inbox-process --poll 1h --stream --verdict-fd 1 -- \
        sh -c 'tee handled | jq -c --unbuffered "{seq}"'
    for n in {1..8}; do
        envelopes 1 400 | shuf --random-source <(yes "$n") >"in$n"
        start "ingest$n" inbox-ingest --batch-size $((n % 2 ? 1 : 100)) --print accepted "in$n"
    done
    for n in {1..8}; do
        finish "ingest$n" 120
        assert_equal "$status" 0
    done
    assert_equal "$(jq -r .id ingest?.out | sort -V)" "$(seq -f m%g 400)"
    assert holds 400
    wait_until has_lines 400 handled
}
