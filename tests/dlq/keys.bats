#!/usr/bin/env bats
# Dead letters that hold their keys.
# bats file_tags=slow

load ../helpers/common
load ../helpers/operator

@test "cancel releases a dead letter's key, and keeps the letter as it is" {
    put a '"key":"k"'
    put b '"key":"k"'
    reject
    inbox-dlq list >before
    run -0 inbox-dlq show a
    assert_line --regexp '^holds_key +yes'
    assert prints 1 inbox-ctl cancel --id a --dry-run
    assert prints blocked message b .state
    inbox-ctl cancel --id a
    assert prints ready message b .state
    assert_equal "$(inbox-dlq list)" "$(<before)"
    run -0 inbox-dlq show a
    refute_output --partial holds_key
    run -1 inbox-ctl cancel --id a
    assert_output --partial "dead letter that blocks its key"
}

@test "cancel passes over letters that hold no key, and a cancelled message holds none" {
    put_many 60
    put a '"key":"k"'
    put b '"key":"k"'
    put c '"key":"k"'
    reject
    assert prints 3 inbox-ctl cancel --all --dry-run
    assert prints 1 inbox-ctl cancel --reason rejected --dry-run
    run -0 inbox-ctl cancel --limit 2 --verbose
    assert_output --partial "2 messages cancelled"
    assert prints c ids inbox-stat --messages --state ready
    assert prints b ids inbox-dlq list --reason cancelled
    answer '{}'
    assert sql_is 0 "SELECT count(*) FROM inbox.key"
}
