#!/usr/bin/env bats
# Input past a limit, and a stdout that fails.
# shellcheck disable=SC2016

load ingest

# big ID BYTES: an envelope with a payload of that many bytes.
big() {
    printf '{"id":"%s","payload":"' "$1"
    repeated $(($2 - 2)) x
    echo '"}'
}

# nested ID DEPTH
nested() {
    echo "{\"id\":\"$1\",\"payload\":$(repeated "$2" '[')$(repeated "$2" ']')}"
}

@test "an input at --max-bytes is stored, and one byte more is refused" {
    { big a 79 && big b 80 && big c 79; } | sed 's/$/\r/' >in
    run -65 inbox-ingest --max-bytes 100 --print receipts in
    assert_line --partial "in:2: longer than --max-bytes (100 bytes)"
    assert prints "accepted refused accepted" outcomes <(grep '^{' <<<"$output")
    assert holds 2
}

@test "an input far past the limit is refused without being held" {
    run -65 with_memory_limit 150 inbox-ingest <(envelopes 1 1 && big huge 160000000 && envelopes 2 2)
    assert_output --partial ":2: longer than --max-bytes (33554432 bytes)"
    assert_equal "$(stored | xargs)" "m1 m2"
}

@test "an endless line is refused at once, and what came before it is stored" {
    start ingest with_memory_limit 150 inbox-ingest --max-bytes 1MiB \
        < <(envelopes 1 1 && tr '\0' x </dev/zero)
    wait_until grep -q "stdin:2: longer than --max-bytes" ingest.err
    wait_until holds 1
    assert is_running "$(pid_of ingest)"
}

# bats test_tags=slow
@test "a long file takes no more memory than a short one" {
    payload=$(repeated 2000 x)
    seq -f "{\"id\":%g,\"payload\":\"$payload\"}" 100000 |
        with_memory_limit 150 inbox-ingest --dry-run | wc -l >count
    assert_equal "$(<count)" 100000
}

@test "a 5 MB line with a 200 KB header arrives whole" {
    big a 5000000 | jq -c '.headers.h = "h" * 200000' >in
    inbox-ingest in
    inbox-ingest -i source -- replay in
    run stored 'length(headers), length(payload)'
    assert_output $'200008|5000000\n200008|5000000'
}

@test "nesting, ids, names and headers are stored up to their limits, and quarantined past them" {
    for extra in 0 1; do
        nested "deep$extra" $((1000 + extra))
        echo "{\"id\":\"$(repeated $((1024 + extra)) i)\",\"payload\":1}"
        echo "{\"id\":\"type$extra\",\"type\":\"$(repeated $((255 + extra)) t)\",\"payload\":1}"
        header=$(repeated $((1048568 + extra)) h)
        echo "{\"id\":\"h$extra\",\"headers\":{\"h\":\"$header\"},\"payload\":1}"
    done >in
    nested abyss 1000000 >>in
    run -65 with_memory_limit 150 inbox-ingest in
    assert_equal "$(stored | wc -l)" 4
    run letters error
    assert_line -n 0 --partial "in:5: nested deeper than the limit of 1000"
    assert_line -n 1 "in:6: id is longer than the limit of 1024 bytes"
    assert_line -n 2 "in:7: type is longer than the limit of 255 bytes"
    assert_line -n 3 "in:8: headers is longer than the limit of 1048576 bytes"
    assert_line -n 4 --partial "in:9: nested deeper"
}

@test "a source's message past --max-bytes is quarantined whole" {
    { big a 5000 && envelopes 1 1; } >in
    run -65 inbox-ingest --max-bytes 1KiB -- replay in
    assert prints "quarantined accepted" outcomes receipts
    assert prints "5000|longer than --max-bytes (1024 bytes)" letters 'length(payload), error'
}

# bats test_tags=slow
@test "a source's line past the hard limit ends the run; what follows is stored, with no receipt" {
    run -65 with_memory_limit 450 inbox-ingest -- \
        bash -c 'trap "" TERM
                 echo "$1"; head -c 257M /dev/zero; echo; echo "$2"; cat >receipts' \
        - "$(envelopes 1 1)" "$(envelopes 2 2)"
    assert_output --partial "hard limit of 256 MiB"
    assert_equal "$(jq -r '.id, .outcome' receipts | xargs)" "m1 accepted"
    assert holds 2
}

@test "a full stdout is an error that loses no message" {
    envelopes 1 1500 >in
    run -74 bash -c 'inbox-ingest --print receipts in >/dev/full'
    assert_output --partial "cannot write to stdout: No space left"
    assert holds 1500
}

@test "a closed stdout is an error only when there is something to print" {
    envelopes 1 2 >in
    run -74 bash -c 'inbox-ingest --print accepted in >&-'
    assert holds 2
    run -0 bash -c 'inbox-ingest in >&- 2>&-'
}

# bats test_tags=slow
@test "a reader that leaves ends an endless run" {
    run -74 bash -c 'yes 1 | inbox-ingest --raw --missing-id random --print receipts | head -n 1
                     exit "${PIPESTATUS[1]}"'
    assert_output --partial "cannot write to stdout: Broken pipe"
}

# bats test_tags=slow
@test "a reader that never reads cannot hold up a stop" {
    envelopes 1 5000 >in
    mkfifo deaf
    exec {deaf}<>deaf
    start ingest bash -c 'exec inbox-ingest --print accepted in >deaf'
    wait_until holds 1000
    stop ingest
    exec {deaf}>&-
    assert_equal "$status" 74
    assert grep -q "nothing is reading it" ingest.err
}

# bats test_tags=slow
@test "a reader that is slow gets all its output after a stop" {
    jq -nc '{id: "a", payload: ("x" * 300000)}' >in
    mkfifo slow
    start reader bash -c 'exec <slow
                          until [[ -e stopped ]]; do sleep 0.1; done
                          for _ in 1 2 3 4 5 6; do sleep 1; head -c 4096; done
                          cat'
    start ingest bash -c 'exec inbox-ingest --print accepted in >slow'
    wait_until holds 1
    kill -TERM "$(pid_of ingest)"
    touch stopped
    finish ingest
    assert_equal "$status" 0
    finish reader
    assert prints 300000 jq '.payload | length' reader.out
}
