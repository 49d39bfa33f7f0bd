#!/usr/bin/env bats
# inbox-dlq: the summary, list and show.

load ../helpers/common
load ../helpers/operator

@test "errors that differ only in ids or numbers are one group, and the largest comes first" {
    put_many 3 '"type":"charge"'
    reject '503 from billing for order \(.payload) (cus_\(.id)X, user\(.payload)@example.org)'
    put 9b2e4c1a-77aa-4b0e-8c55-0f3d2e1a9b77 '"type":"charge"'
    put odd '"type":"charge"'
    reject 'no customer \(.id)'
    put other '"type":"refund"'
    reject 'no customer 7'
    run -0 inbox-dlq
    assert_equal "${#lines[@]}" 4
    assert_line --index 1 --regexp \
        '^ +3 +default +rejected +charge .* 503 from billing for order \* \(\*, \*\)$'
    assert_line --index 2 --regexp '^ +2 .* charge .* no customer \*$'
    assert_line --index 3 --regexp '^ +1 .* refund .* no customer 7$'
    assert prints "m1 m2 m3" ids inbox-dlq list --error '503 from billing for order * (*, *)'
}

# bats test_tags=slow
@test "--json gives each group an id, by which --group selects exactly its letters" {
    put_many 3 '"type":"charge"'
    reject '503 from billing for \(.id)'
    put customer '"type":"charge"'
    reject 'customer 1503 not found'
    put refund '"type":"refund"'
    reject '503 from billing for 7'
    inbox-dlq --json >groups
    assert prints '[3,"default","rejected","charge","503 from billing for *"]' \
        jq -cs '.[0] | [.count, .inbox, .reason, .type, .error]' groups
    mapfile -t groups < <(jq -r .group groups)
    assert prints "m1 m2 m3" ids inbox-stat --messages --group "${groups[0]}"
    assert prints "customer refund" ids inbox-dlq list --group "${groups[1]}" --group "${groups[2]}"
    inbox-dlq retry --group "${groups[0]}" --limit 2
    assert prints "m3" ids inbox-dlq list --group "${groups[0]}"
    for options in '--group 503' "--group ${groups[0]} --state done" '--json list'; do
        # shellcheck disable=SC2086
        run -64 inbox-dlq $options
    done
}

@test "a long error of many lines, as the summary shows it, selects its letters" {
    put a
    reject 'Traceback:\n\("  in some function\n" * 30)KeyError: customer'
    put b
    reject 'Traceback:\n  elsewhere'
    shown=$(inbox-dlq | grep -o 'Traceback: in some.*\.\.\..*KeyError: customer$')
    assert prints a ids inbox-dlq list --error "$shown"
}

@test "a summary of more kinds of error than it keeps still counts them all" {
    put_many 2005 '"type":"t&"'
    inbox-ctl cancel --all
    assert_equal "$(inbox-dlq | tail -n 1)" "and 5 in other groups"
}

@test "with no dead letters, the summary and the list are empty and succeed" {
    put a
    for command in inbox-dlq 'inbox-dlq list' 'inbox-dlq list --table' 'inbox-dlq list -i unused'; do
        run -0 eval "$command"
        assert_output ""
    done
}

@test "list prints the envelope as it came, with its reason, time of death and errors" {
    payload='{"b":19.990,"a":1e400,"n":"\u0000\ud800","b":12345678901234567890}'
    put a '"type":"t","headers":{"h":1},"payload":'"$payload"
    inbox-process --drain --max-attempts 2 --retry-delay 0 -- sh -c 'echo boom >&2; false' 2>log
    run -0 inbox-dlq list
    assert_output --partial '"payload":'"$payload"
    assert_output --regexp '"state":"dead","reason":"attempts","dead_at":"[-0-9]+T[0-9:.]+Z"'
    assert_output --regexp '"errors":\[\{"attempt":1,"at":"[^"]+Z","error":"[^"]*boom[^"]*"\},\{"attempt":2,'
    inbox-dlq list | inbox-ingest -i copy
    assert prints "$payload" sql "SELECT payload FROM inbox.messages WHERE inbox = 'copy'"
}

@test "looking covers every inbox unless one is named" {
    put a
    INBOX_NAME=other put b
    inbox-ctl cancel --all --all-inboxes
    assert prints "a b" ids inbox-dlq list
    assert prints b ids inbox-dlq list -i other
    run -0 inbox-dlq list --table
    assert_line --index 2 --regexp '^other +b +- +dead +cancelled +0 '
}

# bats test_tags=slow
@test "a list longer than a page, in messages or in bytes, has each letter once and in order" {
    put_many 2500
    head -c 900000 /dev/zero | tr '\0' x >big
    for i in 1 2 3 4 5 6; do
        put "big$i" "\"payload\":\"$(<big)\""
    done
    put_many 2503
    inbox-ctl cancel --all
    assert prints "$(echo m{1..2500} big{1..6} m{2501..2503})" ids inbox-dlq list
    assert prints 1001 eval 'inbox-dlq list --limit 1001 | wc -l'
}

@test "--since and --until are times of death here, and of acceptance in inbox-stat" {
    put a
    put b
    reject
    sql "UPDATE inbox.dead SET dead_at = '2020-01-01T12:00Z' WHERE seq = 1"
    assert prints b ids inbox-dlq list --since 1h
    assert prints a ids inbox-dlq list --until 1h
    assert prints a ids inbox-dlq list --since 2020-01-01T13:00:00+01:00 --until 2020-01-02T00:00:00Z
    assert prints "" ids inbox-dlq list --since 1h --until 2h
    assert prints "a b" ids inbox-stat --messages --since 1h
}

@test "show gives a letter's payload and history, and says what any other message is" {
    put a '"payload":{"order":17}'
    reject 'first line\nsecond line'
    put b '"delay":"1h"'
    run -0 inbox-dlq show a
    assert_line --regexp '^state +dead$'
    assert_line '    {"order":17}'
    assert_line --partial 'error of attempt 1'
    assert_line '    second line'
    run -0 inbox-dlq show b
    assert_line --regexp '^state +scheduled$'
    assert_line --regexp '^due_at .*\(in 59m'
    run -1 inbox-dlq show c
    assert_output --partial "no message 'c'"
}

@test "an invalid letter is found by the id that it claimed" {
    run -65 put evt_7 '"priority":"high"'
    run -0 inbox-dlq show evt_7
    assert_line --regexp '^reason +invalid$'
    run -1 inbox-dlq show evt_
}

# bats test_tags=slow
@test "control characters in a message never reach a terminal raw" {
    nasty='\u001b[2J\u0007\r\u007f'$'\xc2\x9b\xe2\x80\xae'
    put "a$nasty" "\"type\":\"$nasty\",\"key\":\"$nasty\",\"payload\":[$(printf '\t')\"$nasty\"]"
    put b "\"key\":\"$nasty\",\"payload_base64\":\"G1sySv8A\""
    reject '\(.type)' --hold-key
    for command in inbox-dlq 'inbox-dlq list' 'inbox-dlq list --table' 'inbox-dlq show b' \
        inbox-stat 'inbox-stat --json' 'inbox-stat --messages'; do
        # shellcheck disable=SC2086
        on_terminal $command >shown
        assert grep -q '\[2J' shown
        is_harmless <shown
    done
    inbox-dlq list >piped
    run ! is_harmless <piped
    assert_equal "$(on_terminal inbox-dlq list | jq -c .)" "$(jq -c . piped)"
}

@test "a list that cannot be written is exit 74" {
    put_many 1500
    reject
    run -74 sh -c 'inbox-dlq list >/dev/full'
    assert_output --partial "No space left"
    run -74 sh -c 'inbox-dlq list >&-'
    assert_output --partial "Bad file descriptor"
}
