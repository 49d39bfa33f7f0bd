#!/usr/bin/env bats
# Conflicts, as an operator finds, retries and erases them.

load ../serve/serve

# again ID PAYLOAD [MEMBERS]: a message under an id that may be known.
again() {
    put "$1" "\"payload\":$2${3:+,$3}" 2>>ingest.err
}

payloads() {
    inbox-stat --messages "$@" | jq -r .payload | xargs
}

# letter PAYLOAD: the own id of the conflict that has it.
letter() {
    inbox-dlq list --reason conflict --where ".=$1" | jq -r .id
}

@test "a conflict is found by the id that it claimed, also once it has run" {
    again a 1
    again a 2
    again ab 3
    assert prints "1 2" payloads --id a
    assert prints 2 payloads --id a --reason conflict
    inbox-dlq retry --reason conflict
    answer '{}'
    assert prints "1 2" payloads --id a --state 'done'
}

# bats test_tags=slow
@test "a retry takes a conflict only by its reason, by its own id or on stdin" {
    for payload in 1 2 3 4; do
        again a "$payload"
    done
    reject
    run -0 inbox-dlq retry --all --dry-run
    assert_line 1
    assert_line --partial "skipped 3 conflicts"
    run -0 inbox-dlq retry --id a
    assert_output --partial "--reason conflict"
    run -1 inbox-dlq retry --id a
    assert_output --partial "nothing to retry: only conflicts"
    assert prints 1 payloads --state ready
    inbox-dlq retry --id a --id "$(letter 2)" 2>warned
    assert prints "1 2" payloads --state ready
    inbox-dlq list --where .=3 | inbox-dlq retry -
    assert prints 1 inbox-dlq retry --reason conflict --dry-run
    inbox-dlq retry --id a --reason conflict
    run -0 inbox-process --drain -- jq -r '"\(.payload) \(.id)"'
    assert_output --regexp '^1 a(.[234] conflict-[0-9a-f]{32}){3}$'
}

@test "a retry through inbox-serve leaves a conflict dead too, unless it is asked for" {
    again a 1
    again a 2
    serve
    ask 200 POST '/inboxes/default/dead-letters/retry?all'
    assert prints 2 payloads --state dead
    ask 200 POST '/inboxes/default/dead-letters/retry?reason=conflict'
    assert prints "1 2" payloads --state ready
}

@test "the summary groups conflicts by what differs, whatever their ids" {
    for id in red green blue; do
        again "$id" 1
        again "$id" 2
    done
    again red 1 '"type":"t"'
    run -0 inbox-dlq
    assert_equal "${#lines[@]}" 3
    assert_line --index 1 --regexp '^ +3 +default +conflict .* another payload$'
    assert_line --index 2 --regexp '^ +1 +default +conflict +t .* another type$'
}

@test "show gives the message itself, and tells of its conflicts" {
    seq -f '{"id":"a","payload":"p%g"}' 23 | inbox-ingest 2>ingest.err
    run -0 inbox-dlq show a
    assert_line '    "p1"'
    refute_line '    "p2"'
    assert_line --regexp "^$(letter p2) +default .* dead "
    assert_line "and 2 more"
    run -0 inbox-dlq show "$(letter p2)"
    assert_line '    "p2"'
    assert_line --regexp '^claimed_id +a$'
    run -0 inbox-dlq show a --reason conflict
    assert_line '    "p23"'
}

@test "erase names the conflicts that it leaves, and only those of the same inbox and tenant" {
    again a '"ada"'
    again a '"bob"'
    again a '"ada too"'
    again a '"eve"' '"tenant":"other"'
    again a '"mallory"' '"tenant":"other"'
    INBOX_NAME=other again a 1
    INBOX_NAME=other again a 2
    left="not erased: '$(letter bob)' in the inbox default, a conflict that came with the id 'a'"
    run -0 inbox-ctl erase --where .=ada --dry-run
    assert_equal "${#lines[@]}" 3
    assert_line --partial "$left"
    run -0 inbox-ctl erase --contains 'ada too' --dry-run
    assert_line --partial "not erased: 'a' in the inbox default, the first message"
    assert_equal "${#lines[@]}" 2
    run -0 inbox-ctl erase --contains '"ada'
    assert_equal "${#lines[@]}" 1
    assert_output --partial "$left"
    assert prints "null bob null eve mallory" payloads -i default
    run -0 inbox-ctl erase --where .=bob
    assert_output ""
}

@test "erase --id takes the conflicts that a listing by that id shows, over several pages" {
    seq -f '{"id":"a","payload":%g}' 1100 | inbox-ingest 2>ingest.err
    assert prints 1100 inbox-ctl erase --id a --dry-run
    run -0 inbox-ctl erase --id a
    assert_output ""
    assert sql_is "1100|0" "SELECT count(*), count(payload) + count(headers) FROM inbox.messages"
}

@test "the repair in inbox-dlq(1) does not run the message's conflict too" {
    export INBOX_NAME=orders
    again evt_7 '{"currency":"euro","sent":1}'
    again evt_7 '{"currency":"euro","sent":2}'
    reject
    "$ROOT/tests/shipping/displays" "$ROOT/man/inbox-dlq.1" REPAIR/1 | bash -eo pipefail
    assert prints '{"currency":"EUR","sent":1}' inbox-process --drain -- jq -c .payload
}
