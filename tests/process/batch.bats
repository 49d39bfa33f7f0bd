#!/usr/bin/env bats
# One process a batch.
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    script .report 'echo "$INBOX_BATCH_MODE $INBOX_BATCH_LENGTH" $(jq -r .id)'
}

@test "batches fill by size in the order accepted, and a drain forces the rest" {
    put 7
    run -0 drain --batch-size 3 --batch-wait 1h -- ./.report
    assert_output "size 3 m1 m2 m3
size 3 m4 m5 m6
forced 1 m7"
    assert_equal "$(depths)" done=7
}

@test "a batch fills across leases" {
    serve worker --batch-size 3 --batch-wait 1h -- ./.report
    put 2
    wait_until prints leased=2 depths
    put_one last
    wait_until prints "size 3 m1 m2 last" cat worker.out
}

@test "a batch is in the order accepted even when priorities chose it" {
    put 3 '"priority":&'
    run -0 drain --batch-size 3 -- ./.report
    assert_output "size 3 m1 m2 m3"
}

# bats test_tags=slow
@test "a partial batch runs at its time, which later messages never extend" {
    serve worker --batch-size 100000 --batch-wait 1s -- ./.report
    feed_until_run() {
        put_one "m$((++fed))"
        has_lines 1 worker.out
    }
    wait_until feed_until_run
    assert_regex "$(head -n 1 worker.out)" '^time [0-9]+ m1( |$)'
}

@test "shutdown does not wait for a batch to fill, and loses none of it" {
    put 2
    serve worker --batch-size 3 --batch-wait 1h -- ./.report
    wait_until prints leased=2 depths
    stop worker
    assert_equal "$status" 0
    drain --batch-size 3 -- each
    assert_equal "$(depths)" done=2
    assert_equal "$(messages | jq .attempt | sort -u)" 1
}

@test "the environment has the times of a batch's first and last messages" {
    put_one a
    put_one b
    run -0 drain --batch-size 2 -- sh -c 'echo "$INBOX_BATCH_FIRST_AT"; echo "$INBOX_BATCH_LAST_AT"'
    assert_line --index 0 "$(field a .accepted_at)"
    assert_line --index 1 "$(field b .accepted_at)"
}

# bats test_tags=slow
@test "leases are renewed while a batch fills" {
    put 2
    serve worker --batch-size 3 --batch-wait 5s --lease 2s -- each
    wait_until prints leased=2 depths
    serve rival --lease 2s -- touch stolen
    wait_until prints done=2 depths
    assert_equal "$(attempts_of m1) $(attempts_of m2)" "1 1"
    assert [ ! -e stolen ]
}

# bats test_tags=slow
@test "--group-by keeps a batch to one type, tenant or value in the payload" {
    for by in type tenant .shop.name /shop/name; do
        enter "by $by"
        for n in 1 2 3 4 5; do
            jq -nc --arg id "m$n" --arg group "g$((n % 2))" \
                '{id: $id, type: $group, tenant: $group, payload: {shop: {name: $group}}}'
        done | inbox-ingest
        put_one without
        run -0 drain --batch-size 3 --batch-wait 1h --group-by "$by" -- ./.report
        assert_equal "$(sort <<<"$output")" "forced 1 without
forced 2 m2 m4
size 3 m1 m3 m5"
    done
}

@test "many groups that never fill do not stall the worker" {
    put 60 '"type":"t&"'
    serve worker --batch-size 5 --batch-wait 100ms --group-by type -- true
    wait_until prints done=60 depths
}

@test "--stdin payload gives a body a line" {
    put 3
    run -0 drain --batch-size 3 --stdin payload -- cat
    assert_output $'1\n2\n3'
}

@test "a body that is not one line runs alone" {
    put_one a
    inbox-ingest <<<'{"id":"b","payload_text":"two\nlines"}'
    put_one c
    run -0 drain --batch-size 3 --stdin payload -- sh -c 'echo $INBOX_BATCH_LENGTH: $(cat)'
    assert_equal "$(sort <<<"$output")" $'1: two lines\n2: 0 0'
}

@test "when one message of a batch fails, only it is retried" {
    put 5
    drain --batch-size 5 -- each '[[ $id$attempt != m31 ]] || say \"error\":\"busy\"'
    assert_equal "$(ran)" "m1 m2 m3 m4 m5 m3"
    assert_equal "$(depths)" done=5
}

@test "verdicts apply at the exit, and messages without one follow its status" {
    put 3
    serve worker --batch-size 3 -- each 'case $id in
        m1) say \"outcome\":\"dead\" ;; m2) said=yes ;; m3) said=yes; await go ;; esac'
    wait_until has_lines 3 runs
    assert_equal "$(depths)" leased=3
    touch go
    wait_until prints "m1:rejected m2:done m3:done" fates
}

@test "a malformed line, a foreign seq or a missing one voids every verdict of the batch" {
    for bad in oops '{"seq":999999}' '{"outcome":"done"}'; do
        enter "void $bad"
        put 3
        BAD=$bad drain --batch-size 3 --max-attempts 1 -- each '((attempt > 1)) || case $id in
            m1) say \"outcome\":\"dead\" ;; m3) echo "$BAD" >&3 ;; esac'
        assert_equal "$(depths)" done=3
        assert_equal "$(messages | jq .attempt | sort -u)" 2
    done
}

@test "one key's messages never share a batch" {
    put 3 '"key":"k"'
    put_one other '"key":"j"'
    run -0 drain --batch-size 10 -- ./.report
    assert_output "forced 2 m1 other
forced 1 m2
forced 1 m3"
}

@test "--group-by follows a path into JSON that is held in a string" {
    for n in 1 2 3 4; do
        jq -nc --argjson n "$n" '{id: "m\($n)", payload: {Message: ({shop: ($n % 2)} | tojson)}}'
    done | inbox-ingest
    run -0 drain --batch-size 4 --group-by .Message.shop -- jq -sr 'map(.id) | join(" ")'
    assert_equal "$(sort <<<"$output")" $'m1 m3\nm2 m4'
}
