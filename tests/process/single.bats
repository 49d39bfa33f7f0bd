#!/usr/bin/env bats
# One process a message: what it is given, and what its exit means.
# shellcheck disable=SC2016

load helpers

@test "each message gets a process, and a good run prints nothing of its own" {
    put 3
    run -0 drain -- each
    assert_output ""
    assert_equal "$(ran)" "m1 m2 m3"
    assert_equal "$(count_lines processes)" 3
    assert_equal "$(depths)" done=3
}

@test "a handler gets every member of the envelope" {
    given='{"id":"é","type":"t","version":2,"tenant":"acme","key":"k","priority":3,
        "content_type":"a/b","correlation_id":"c","causation_id":"d","headers":{"h":[1]},"payload":{}}'
    for way in "${WAYS[@]}"; do
        enter "$way"
        inbox-ingest <<<"$given"
        LC_ALL=C drain -- each 'echo "$line"' >got
        jq -e --argjson given "$given" --arg inbox "$way" '
            del(.seq, .accepted_at) == $given + {inbox: $inbox, attempt: 1}
            and (.seq | type) == "number" and (.accepted_at | test("^20.*T.*Z$"))' got
    done
}

@test "every token of a payload reaches the handler unchanged" {
    payload='{"b":19.99,"a":1e400,"a":12345678901234567890, "z":"\u0000\ud800é\/","n":-0.0}'
    for way in "${WAYS[@]}"; do
        enter "$way"
        echo "{\"id\":\"a\",\"payload\":$payload}" | inbox-ingest
        run -0 drain -- each 'echo "$line"'
        assert_output --partial "\"payload\":$payload"
    done
}

@test "--stdin payload gives the bare body, byte for byte" {
    printf 'a\0\377\r\n\n' >bytes
    inbox-ingest <<-END
		{"id":"bytes","payload_base64":"$(base64 bytes)"}
		{"id":"text","payload_text":"two\nlines"}
		{"id":"json","payload":{"n": 1.10}}
	END
    drain --stdin payload -- sh -c 'cat >"got-$INBOX_MESSAGE_ID"'
    cmp bytes got-bytes
    cmp <(printf 'two\nlines') got-text
    assert_equal "$(<got-json)" '{"n": 1.10}'
}

@test "the environment describes the message, and nothing is left from another" {
    put_one '$(touch x); a' '"type":"t","tenant":"acme","key":"k"'
    put_one bare
    INBOX_MESSAGE_KEY=stale INBOX_BATCH_MODE=stale OTHER=kept run -0 drain -- sh -c '
        echo "$INBOX_NAME|$INBOX_MESSAGE_ID|$INBOX_MESSAGE_TYPE|$INBOX_MESSAGE_TENANT|$INBOX_MESSAGE_KEY|$INBOX_ATTEMPT|$INBOX_BATCH_MODE|$OTHER"'
    assert_line 'default|$(touch x); a|t|acme|k|1||kept'
    assert_line 'default|bare||||1||kept'
}

@test "a handler's arguments are passed as they are, in any locale" {
    put 1
    LC_ALL=C run -0 drain -- printf '[%s]' é '' 'a b' --help --
    assert_output '[é][][a b][--help][--]'
}

@test "a handler starts with four descriptors and no signal blocked or ignored" {
    put 1
    run -0 drain -- sh -c 'ls /proc/$$/fd; true'
    assert_output "$(seq 0 3)"
    put_one signals
    run -0 drain -- env --list-signal-handling true
    assert_output ""
}

@test "exit 0 is done, 65 is dead, and any other status or a signal is a retry" {
    put 5
    drain --retry-delay 1h -- each 'case $id in
        m1) exit 0 ;; m2) exit 65 ;; m3) exit 1 ;; m4) kill -KILL $$ ;; m5) exit 127 ;; esac'
    assert_equal "$(fates)" "m1:done m2:rejected m3:retrying m4:retrying m5:retrying"
    assert_regex "$(field m3 '.errors[0].error')" 'status 1'
    assert_regex "$(field m4 '.errors[0].error')" KILL
}

@test "--dead-on names more statuses that are dead at once" {
    put 4
    drain --retry-delay 1h --dead-on 2,4 -- each 'exit ${id#m}'
    assert_equal "$(fates)" "m1:retrying m2:rejected m3:retrying m4:rejected"
    put_one still
    drain --dead-on 2,4 -- each 'exit 65'
    assert_equal "$(field still .reason)" rejected
}

# bats test_tags=slow
@test "the end of stderr is kept as the error, and all of it passes through" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain --max-attempts 1 -- each 'seq 20000 >&2; echo the cause >&2; exit 1' 2>err
        assert_equal "$(grep -cxE '[0-9]+|the cause' err)" 20001
        field m1 '.errors[-1].error' >error
        grep -q 'the cause' error
        assert [ "$(wc -c <error)" -le 4097 ]
    done
}

# bats test_tags=slow
@test "the output of several handlers is never mixed within a line" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 24
        drain -j 4 -- each 'for fd in 1 2; do
            printf "<$id" >&$fd; sleep 0.01; printf "%070000d" 0 >&$fd; echo "$id>" >&$fd; done' >out 2>err
        assert_equal "$(tr -s 0 <out | grep -cxE '<(m[0-9]+)0?\1>')" 24
        assert_equal "$(tr -s 0 <err | grep -cxE '<(m[0-9]+)0?\1>')" 24
    done
}

@test "a last line with no newline is not joined to the next handler's" {
    put 2
    run -0 drain -- each 'printf $id'
    assert_output $'m1\nm2'
}

@test "-j runs that many at once and no more" {
    put 6
    serve worker -j 3 -- each 'await go'
    wait_until has_lines 3 runs
    put_one late
    assert_equal "$(count_lines runs)" 3
    touch go
    wait_until prints done=7 depths
}

# bats test_tags=slow
@test "a slow message holds up no other" {
    put 30
    serve worker -j 2 -- each '[[ $id != m1 ]] || await go'
    wait_until prints "done=29 leased=1" depths
}

# bats test_tags=slow
@test "a timeout is TERM to the handler's whole group, and a retry" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain --timeout 1500ms --retry-delay 1h -- each '
            trap "touch termed; exit 0" TERM; sleep 100 & echo $! >child; wait'
        assert [ -e termed ]
        wait_until all_gone child
        assert_equal "$(fates)" m1:retrying
        assert_regex "$(field m1 '.errors[0].error')" 'timed out'
    done
}

# bats test_tags=slow
@test "a handler that ignores TERM at its timeout is killed" {
    put 1
    drain --timeout 1500ms --grace 200ms --retry-delay 1h -- each 'trap "" TERM; sleep 100'
    all_gone processes
    assert_equal "$(fates)" m1:retrying
}

@test "--timeout 0 is no timeout" {
    put 1
    drain --timeout 0 -- each 'sleep 0.2'
    assert_equal "$(fates)" m1:done
}
