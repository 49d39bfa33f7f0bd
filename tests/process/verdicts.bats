#!/usr/bin/env bats
# Verdicts, in each way to run.
# shellcheck disable=SC2016

load helpers

# bats test_tags=slow
@test "each outcome does what it says" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 7
        drain --retry-delay 1h -- each 'case $id in
            m1) say ;;
            m2) say \"outcome\":\"done\",\"colour\":[1] ;;
            m3) say \"outcome\":\"retry\" ;;
            m4) say \"error\":\"503\" ;;
            m5) say \"outcome\":\"dead\",\"error\":\"unknown\" ;;
            m6) say \"outcome\":\"snooze\" ;;
            m7) say \"error\":null ;;
            esac'
        assert_equal "$(fates)" \
            "m1:done m2:done m3:retrying m4:retrying m5:rejected m6:scheduled m7:done"
        assert_equal "$(field m4 '.errors | map([.attempt, .error])')" '[[1,"503"]]'
        assert_equal "$(field m5 '.errors[0].error')" unknown
        assert_equal "$(field m6 '.errors // [] | length')" 0
    done
}

@test "a verdict wins over the exit status" {
    for way in single batch; do
        enter "$way"
        put 1
        drain --retry-delay 1h -- each 'say; exit 65'
        put_one failed
        drain --retry-delay 1h -- each 'say \"outcome\":\"retry\"; exit 0'
        assert_equal "$(fates)" "m1:done failed:retrying"
    done
}

# bats test_tags=slow
@test "a line with no seq, outcome, error or hold leaves it to the exit status" {
    for way in single batch; do
        enter "$way"
        for line in '{"status":"failed"}' '{}' '{"seq":null,"error":null}' '{"after":"1s"}'; do
            put_one "m$((++count))"
            drain --retry-delay 1h -- sh -c 'echo "$0" >&3; exit 1' "$line"
        done
        assert_equal "$(depths)" retrying=4
        put_one rejected
        drain -- sh -c 'echo {} >&3; exit 65'
        put 2 '"tenant":"t"'
        drain -- sh -c 'echo {} >&3'
        assert_equal "$(depths)" "dead=1 done=2 retrying=4"
    done
}

@test "such a line neither undoes a verdict nor answers a stream's message" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 2
        run -0 drain --max-attempts 1 -- each 'echo {} >&3; say \"outcome\":\"dead\"; echo {} >&3'
        assert_equal "$(fates)" "m1:rejected m2:rejected"
    done
    assert_equal "$(grep -c 'has no seq, and so is not a verdict' <<<"$output")" 1
}

@test "a verdict with hold is a snooze, unless it says retry" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 2 '"tenant":"t&"'
        drain --retry-delay 1h -- each 'case $id in
            m1) say \"hold\":\"tenant\" ;; m2) say \"hold\":\"tenant\",\"outcome\":\"retry\" ;; esac'
        assert_equal "$(fates)" "m1:scheduled m2:retrying"
    done
}

@test "a failure on the line of a send is not taken for a success" {
    put 1
    drain --retry-delay 1h -- sh -c 'echo "$0" >&3' '{"send":{"id":"b","payload":0},"error":"no"}'
    assert_equal "$(fates)" m1:retrying
}

# bats test_tags=slow
@test "a snooze's error is kept in the history, and is no failure" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain --max-attempts 1 -- each 'say \"outcome\":\"snooze\",\"error\":\"503\"'
        assert_equal "$(field m1 '.errors | map(.error)') $(counter failed)" '["503"] 0'
        drain --max-attempts 1 -- each
        assert_equal "$(fates)" m1:done
    done
}

@test "a handler of one message may leave out seq" {
    put 1
    drain -- sh -c 'echo "{\"outcome\":\"dead\"}" >&3'
    assert_equal "$(fates)" m1:rejected
}

@test "a verdict may end in CRLF or in nothing, and follow blank lines" {
    for way in single batch; do
        enter "$way"
        put 2
        drain -- each '[[ $id == m1 ]] && end="\r\n" || end=""
            printf "\n\r\n{\"seq\":$seq,\"outcome\":\"dead\"}$end" >&3; said=yes'
        assert_equal "$(fates)" "m1:rejected m2:rejected"
    done
}

@test "--verdict-fd 1 reads verdicts from stdout, and passes none on" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 2
        run -0 --separate-stderr drain --verdict-fd 1 -- \
            jq -c --unbuffered '{seq, outcome: (if .id == "m1" then "done" else "dead" end)}'
        assert_output ""
        assert_equal "$(fates)" "m1:done m2:rejected"
    done
}

# bats test_tags=slow
@test "after sets the wait of a retry or a snooze" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        serve worker --retry-delay 1h -- each '((attempt > 1)) || case $id in
            m1) say \"outcome\":\"retry\",\"after\":\"50ms\" ;;
            m2) say \"outcome\":\"snooze\",\"after\":0.05 ;;
            m3) say \"outcome\":\"retry\",\"after\":\"2h\" ;;
            esac'
        wait_until prints "m1:done m2:done m3:retrying" fates
    done
}

# bats test_tags=slow
@test "a snooze is no failure, however often it comes" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve worker --max-attempts 1 -- each '((attempt == 5)) || say \"outcome\":\"snooze\"'
        wait_until prints m1:done fates
        assert_equal "$(attempts_of m1)" "1 2 3 4 5"
        assert_equal "$(counter failed)" 0
    done
}

# bats test_tags=slow
@test "a line that is no verdict fails its message with the cause, whatever the exit status" {
    for way in "${WAYS[@]}"; do
        for bad in oops '{"seq":SEQ' '{"seq":SEQ,"outcome":"ok"}' '{"seq":SEQ,"after":"soon"}' \
            '{"seq":999999}'; do
            enter "$way $bad"
            put 1
            BAD=$bad drain --retry-delay 1h -- each 'echo "${BAD/SEQ/$seq}" >&3; exit 0'
            assert_equal "$(fates)" m1:retrying
            assert_regex "$(field m1 '.errors[0].error')" 'verdict|seq'
        done
    done
}

# bats test_tags=slow
@test "NUL, half a surrogate pair and byte 0xFF in an error settle, and harm no neighbour" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 6
        drain --max-attempts 1 -- each 'case $id in
            m2) say "\"error\":\"a\\u0000b\"" ;;
            m3) say "\"error\":\"a\\ud800b\"" ;;
            m4) printf "a\0b\377c\n" >&2; exit 1 ;;
            m5) printf "{\"seq\":$seq,\"error\":\"a\377b\"}\n" >&3; said=yes ;;
            esac' 2>/dev/null
        assert_equal "$(depths)" "dead=4 done=2"
        assert_equal "$(field m1 .state) $(field m6 .state)" "done done"
        assert_regex "$(field m4 '.errors[-1].error')" 'a.+b.+c'
    done
}
