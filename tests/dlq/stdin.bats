#!/usr/bin/env bats
# Envelopes on stdin must be those of the messages that their seqs find.
# bats file_tags=slow

load ../helpers/common
load ../helpers/operator

READERS=('inbox-ctl erase -' 'inbox-ctl cancel -' 'inbox-dlq purge -' 'inbox-dlq retry -'
    'inbox-dlq retry --replace -' 'inbox-dlq purge --dry-run -' 'inbox-dlq list -'
    'inbox-stat --messages -')

@test "a listing from another database changes nothing, even where the ids are the same" {
    put a
    put theirs
    reject
    inbox-dlq list >listed
    sql "DROP SCHEMA inbox CASCADE" 2>dropped
    put a
    put ours
    reject
    inbox-stat --messages >before
    for reader in "${READERS[@]}"; do
        run -65 eval "$reader <listed"
        assert_output --partial "stdin:1: seq 1 is another message in this database: its accepted_at"
    done
    assert_equal "$(inbox-stat --messages)" "$(<before)"
}

@test "each member that a line has must agree, and a late mismatch stops the whole change" {
    put_many 1100 '"tenant":"acme"'
    INBOX_NAME=other put elsewhere
    inbox-ctl cancel --all
    inbox-dlq list >listed
    for edit in '.id = "x"' '.tenant = "x"' '.accepted_at = "2020-01-01T00:00:00Z"'; do
        jq -c "if .seq == 1050 then $edit else . end" listed >edited
        run -65 inbox-dlq purge - <edited
        assert_output --regexp "stdin:1050: seq 1050 .* its ${edit:1:2}"
    done
    run -65 inbox-ctl erase - <<<'{"seq":1101,"id":"elsewhere","inbox":"default"}'
    assert_output --partial "its inbox is 'other', and not 'default'"
    run -65 inbox-dlq purge - <<<$'{"seq":1,"id":"m1"}\n{"seq":1,"id":"m2"}\n{"seq":1,"id":"m1"}'
    assert_output --partial "stdin:2: "
    run -65 inbox-dlq purge - <<<'{"seq":1,"accepted_at":"yesterday"}'
    assert_output --partial "stdin:1: accepted_at is "
    run -65 inbox-dlq purge - <<<'{"seq":1.0,"id":"m1"}'
    assert_output --partial "seq is '1.0', and must be a whole number"
    assert prints 1100 figure .dead -i default
    inbox-dlq purge - <listed
    assert prints 0 figure .dead -i default
}

@test "a seq alone is enough only for what can be undone" {
    put_many 3
    inbox-ctl cancel - <<<$'{"seq":1}\n{"seq":2}\n{"seq":3}'
    for reader in 'inbox-ctl erase' 'inbox-dlq purge'; do
        run -65 eval "inbox-dlq list | jq -c '{seq, inbox}' | $reader -"
        assert_output --partial "{seq, id}"
    done
    assert prints 3 figure .dead
    inbox-dlq retry - <<<'{"seq":"1"}'
    inbox-dlq list --id m2 | jq -c '{seq, id, tenant}' | inbox-dlq purge -
    inbox-dlq list --id m3 | jq -c '{seq, accepted_at}' | inbox-ctl erase -
    assert prints "ready purged erased" eval "inbox-stat -m | jq -r '.reason // .state' | xargs"
}

@test "an invalid letter takes a new id only from a line that was listed from it" {
    run -65 inbox-ingest <<<'{"payload":1}'
    inbox-dlq list | jq -c '.id = "a"' >edited
    run -65 eval "jq -c '.accepted_at = \"2020-01-01T00:00:00Z\"' edited | inbox-dlq retry --replace -"
    assert_output --partial "another message"
    assert prints "" message a .state
    inbox-dlq retry --replace - <edited
    assert prints ready message a .state
}
