#!/usr/bin/env bats
# Joining by a correlation id, and what waiting costs beside a long history.
# bats file_tags=slow
# shellcheck disable=SC2016,SC2154

load wait

# sender NAME SENDS [OPTION...]: a worker that sends the envelopes of a jq expression, and is done.
sender() {
    start "$1" inbox-process --stream --verdict-fd 1 "${@:3}" -- jq --unbuffered -c \
        "{seq, send: ({correlation_id, payload} + ($2))}, {seq, result: .payload}"
}

@test "it joins 2,000 parts that a parent sends to another inbox, and what the parts send" {
    put other '"correlation_id":"another","delay":"1h"'
    put parent '"correlation_id":"job"'
    INBOX_NAME=default waiter --correlation-id job
    sender parent 'range(2000) | {id: "part\(.)", inbox: "parts", payload: .}'
    sender parts 'select(.payload % 1000 == 999) | {id: "tail\(.payload)", inbox: "tails"}' \
        -i parts -j2
    wait_until has_lines 2001 waiter.out
    run -75 --separate-stderr inbox-wait --correlation-id job --timeout 0
    assert_regex "$stderr" '2 of 2003 unfinished: tail'
    is_running "$(pid_of waiter)"
    answer '{}' -i tails
    finish waiter
    assert_equal "$status $(jq -r .id waiter.out | sort -u | wc -l)" "0 2003"
    prints 1999000 jq -s 'map(select(.inbox == "parts").result) | add' waiter.out
}

@test "a chain is followed to its end, whenever the wait begins" {
    sender worker 'select(.payload < 40) | {id: "\(.correlation_id)-\(.payload)",
                                            payload: (.payload + 1)}'
    for round in 1 2 3 4 5; do
        put "first$round" "\"correlation_id\":\"c$round\""
        inbox-wait --correlation-id "c$round" --timeout 60s >out
        prints "$(seq 40)" jq .result out
    done
}

@test "a part's failure fails the join, and is printed while another part still waits" {
    put parent '"correlation_id":"job"'
    put slow '"correlation_id":"job","delay":"1h"'
    waiter --correlation-id job
    sender parent '{id: "part", inbox: "parts"}'
    wait_until prints ready message part .state
    reject no -i parts
    wait_until prints "parent:done part:rejected" fates_in waiter.out
    inbox-ctl cancel --id slow
    ends_with 1 "parent:done part:rejected slow:cancelled"
}

@test "the index of correlation ids gives every match in order, and holds no other message" {
    put_many 500
    sql_is 8192 "SELECT pg_relation_size('inbox.message_correlation')"
    seq 5000 | jq -c '{id: ., payload: ., type: "t\(. % 1700)", correlation_id: "c\(. % 3)"}' |
        inbox-ingest
    list=(inbox-stat --messages --correlation-id c0 --correlation-id c1)
    prints "$(seq 5000 | awk '$1 % 3 < 2' | paste -sd ' ')" ids "${list[@]}"
    prints "1702 3402" ids "${list[@]}" --type t2
}

@test "it reads next to nothing of a history of 30,000 messages" {
    use_quiet_postgres
    put_many 30000 '"correlation_id":"c&"'
    # One row of inbox.finished for each message, as when they end one at a time.
    sql "DELETE FROM inbox.ticket;
         INSERT INTO inbox.finished (first_seq, done_at, attempt, inbox, seqs)
         SELECT seq, clock_timestamp(), 1, inbox, multirange(inbox.one(seq))
         FROM inbox.message ORDER BY seq"
    since=$(sql "SELECT to_json(now()) #>> '{}'")
    submit new '"correlation_id":"c7","type":"t"' >receipt
    for statistics in '' ANALYZE; do
        sql "$statistics" 2>/dev/null
        for choice in - --id=new --correlation-id=c7 '--unfinished --type t' "--since $since"; do
            before=$(rows_read)
            # shellcheck disable=SC2086
            run -75 inbox-wait --timeout 50ms $choice <receipt
            assert_output --partial 'unfinished: new in default'
            read=$(($(rows_read) - before))
            echo "$choice: $read"
            ((read > 0 && read < 300))
        done
    done
}
