#!/usr/bin/env bats
# What inbox-wait selects, prints and exits with.
# shellcheck disable=SC2016,SC2154

load wait

@test "the pipeline in --help prints a job's result, from a database with no schema yet" {
    inbox-wait --help | sed -n '/Submit a job/,/jq .result/p' >example
    start user bash -eo pipefail example
    wait_until prints ready message job-1 .state
    answer '{result: (.payload.n * 2)}'
    finish user
    assert_equal "$status $(<user.out)$(<user.err)" "0 42"
}

@test "an envelope is printed as a listing has it, also if the message had ended before" {
    put a '"tenant":"t","headers":{"h":"é"},"payload":{"n":1.10}'
    answer '{result: {sum: 3}}'
    run -0 --separate-stderr inbox-wait --id a
    assert_output "$(inbox-stat --messages)"
    assert_equal "$stderr" ""
    run -0 inbox-wait - <<<"$output"
    assert_output "$(inbox-stat --messages)"
}

@test "one that is not done makes it 1, but only after the rest, and the note names it" {
    put_many 2
    put later '"delay":"1h"'
    answer 'if .id == "m1" then {outcome: "dead", error: "no such card"} else {} end'
    waiter --since 1h
    assert_equal "$(fates_in waiter.out)" "m1:rejected m2:done"
    inbox-ctl cancel --id later
    ends_with 1 "m1:rejected m2:done later:cancelled"
    assert grep -q '2 of 3 not done: m1 in default is dead (rejected: no such card)' waiter.err
}

@test "the timeout is 75, with what has ended on stdout and what has not on stderr" {
    put over
    answer '{}'
    put_many 7
    for timeout in 0 200ms; do
        run -75 --separate-stderr inbox-wait --timeout "$timeout" --since 1h
        assert_equal "$(jq -r .id <<<"$output")" over
        assert_regex "$stderr" '7 of 8 unfinished: m1 in default is ready, .*m5 .*, and 2 more'
    done
    run -0 inbox-wait --timeout 0 --id over
}

@test "with a timeout of 0 it still reads a slow stdin to its end" {
    submit a >receipt
    answer '{}'
    run -0 inbox-wait --timeout 0 - < <(sleep 0.3 && cat receipt)
    assert_output --partial '"state":"done"'
}

@test "nothing to wait for is 1, and installs no schema" {
    run -1 inbox-wait --id a
    assert_output --partial 'no message matches'
    run -1 inbox-wait --since 1h
    run -1 inbox-wait - </dev/null
    assert_output --partial 'stdin selects no message'
    run -1 inbox-wait - <<<'{"seq":1}'
    assert_output --partial 'not in the database (stdin:1)'
    sql_is '' "SELECT to_regnamespace('inbox')"
    put a
    run -1 inbox-wait --id a -i other
    run -1 inbox-wait --correlation-id a
}

# bats test_tags=slow
@test "with no filter it says what to give, and --unfinished leaves out what has ended" {
    put old
    reject
    run -64 inbox-wait -i default </dev/null
    assert_output --regexp 'say what to wait for: - .*--unfinished'
    run -64 inbox-wait old
    assert_output --partial --id
    run -64 inbox-wait --unfinished --state dead
    run -64 inbox-wait --unfinished --correlation-id job
    run -1 inbox-wait --unfinished
    put new
    waiter --unfinished
    put after '"delay":"1h"'
    answer '{}'
    ends_with 0 new:done
}

@test "filters choose once, so --state does not let go of a message that moves on" {
    put_many 3 '"type":"t&"'
    waiter --state ready --type t2 --type t3 --limit 1
    hold worker -j3
    wait_until has_lines 3 started
    touch go
    ends_with 0 m2:done
}

@test "each line of a stdin that stays open is answered as its message ends" {
    mkfifo in
    exec {pipe}<>in
    start waiter inbox-wait - <in
    submit slow '"delay":"1h"' >&"$pipe"
    submit quick >&"$pipe"
    printf '{"se' >&"$pipe"
    answer '{}'
    wait_until prints quick:done fates_in waiter.out
    inbox-ctl cancel --id slow
    wait_until has_lines 2 waiter.out
    put last
    answer '{}'
    printf 'q":3}' >&"$pipe"
    is_running "$(pid_of waiter)"
    exec {pipe}>&-
    ends_with 1 "quick:done slow:cancelled last:done"
}

@test "the timeout holds while stdin is open and silent" {
    mkfifo in
    run -75 inbox-wait --timeout 100ms - <>in
    assert_output --partial 'stdin is still open'
}

@test "a duplicate's receipt gives the first result, and a message is printed once" {
    submit a '"tenant":"t"' >receipts
    answer '{result: 7}'
    submit a '"tenant":"t"' | tee -a receipts | inbox-wait - >out
    prints 7 jq .result out
    { printf '\xef\xbb\xbf' && sed 's/$/\r\n/' receipts | head -c -3; } | inbox-wait - >again
    cmp out again
}

@test "the receipt of a conflict, or of an input that is quarantined or refused, gives 1" {
    put a
    inbox-ingest --print receipts <<<'{"id":"a","payload":2}' >conflict
    inbox-ingest --print receipts <<<'{"id":"b","tenant":"t","payload":2,"priority":"x"}' >bad || :
    for receipt in conflict:conflict bad:invalid; do
        run -1 --separate-stderr inbox-wait - <"${receipt%:*}"
        assert_equal "$(jq -r .reason <<<"$output")" "${receipt#*:}"
    done
    answer '{}'
    { echo '{"id":null,"outcome":"refused","inbox":"default"}' && submit a; } >receipts
    run -1 --separate-stderr inbox-wait - <receipts
    assert_equal "$(jq -r .state <<<"$output")" "done"
    assert_regex "$stderr" '1 of 2 not in the database \(stdin:1\)'
}

@test "a bad line is 65, and is named" {
    submit a >receipt
    for line in 'a' '{"id":"a"}' '{"id":"a","outcome":"accepted"}' '{"seq":-1}' '{' \
        '{"seq":1,"id":"b"}'; do
        run -65 inbox-wait - < <(cat receipt - <<<$'\n'"$line")
        assert_output --partial 'stdin:3: '
    done
}

@test "on stdin, --inbox and filters narrow the choice, but INBOX_NAME does not" {
    { submit a '' -i one && submit b '"type":"t"' -i two; } >receipts
    answer '{}' -i one
    INBOX_NAME=one run -75 inbox-wait --timeout 0 - <receipts
    prints a ids inbox-wait -i one - <receipts
    run -75 inbox-wait --timeout 0 --type t - <receipts
    assert_output --partial '1 of 1 unfinished: b in two'
}

@test "a failure to write is 74, and no database is 69" {
    put a
    answer '{}'
    run -74 sh -c 'inbox-wait --id a >/dev/full'
    run -69 inbox-wait --db "postgresql://127.0.0.1:$(free_port)/none" --id a
}

@test "an id that matches nothing makes it 1, unless another filter may have left it out" {
    put a '"type":"t"'
    answer '{}'
    run -1 inbox-wait --id a --id typo
    assert_output --partial '1 of 2 not in the database (the id typo)'
    inbox-wait --id a --id a
    inbox-wait --id a --id typo --type t
}

@test "the worker in --help gives the job in --help its result" {
    inbox-wait --help | sed -n '/Submit a job/,/jq .result/p' >job
    start worker bash -c "$(inbox-wait --help | grep -F 'inbox-process')"
    assert prints 42 bash -eo pipefail job
}
