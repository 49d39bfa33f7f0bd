#!/usr/bin/env bats
# inbox-ctl wake.

load ../helpers/common
load ../helpers/operator

fail_all() {
    answer '{outcome: "retry", after: "1h", error: "down"}'
}

snooze_all() {
    answer '{outcome: "snooze", after: "1h", error: "down"}'
}

in_state() {
    ids inbox-stat --messages --state "$1"
}

holds() {
    sql "SELECT string_agg(scope, ' ' ORDER BY scope) FROM inbox.hold WHERE ends_at > now()"
}

@test "a waiting worker runs woken retries, in their keys' order, and scheduled ones stay" {
    put_many 3 '"key":"k"'
    fail_all
    put later '"delay":"1h"'
    start worker inbox-process -- jq -r '"\(.id) \(.attempt)"'
    inbox-ctl wake --all
    wait_until prints $'m1 2\nm2 1\nm3 1' cat worker.out
    assert prints later in_state scheduled
}

@test "it takes part of a set of messages, which keep their spent attempts and their age" {
    put_many 4 '"type":"t&"'
    fail_all
    sql "UPDATE inbox.message SET accepted_at = accepted_at - interval '1h';
         UPDATE inbox.ticket SET due_since = due_since - interval '1h'"
    inbox-ctl wake --type t2 --type t3
    assert prints "m2 m3" in_state ready
    assert prints "m1 m4" in_state retrying
    inbox-ctl cancel --state retrying
    assert prints true figure '.oldest_unfinished_seconds >= 3600'
    answer '{outcome: "retry", error: "down"}' --max-attempts 2
    assert prints "m2 m3" ids inbox-dlq list --reason attempts
}

@test "scheduled messages need --state scheduled, also an application's with a key" {
    put retrying
    fail_all
    put delayed '"delay":"1h"'
    sql "SELECT inbox.accept('default', '{\"id\":\"app\",\"key\":\"k\",\"delay\":\"1h\",\"payload\":1}')"
    run -1 inbox-ctl wake --id delayed
    assert_output --partial 'add --state scheduled'
    assert prints 2 inbox-ctl wake --state scheduled --dry-run
    inbox-ctl wake --state scheduled
    assert prints "delayed app" in_state ready
    reject
    inbox-dlq retry --all
    assert prints "delayed app" in_state ready
    assert prints retrying in_state retrying
}

@test "a message that was snoozed with a hold is woken like a retry, and --limit counts those alone" {
    put_many 4
    snooze_all
    store_hold tenant:a m3
    store_hold tenant:b m4
    assert prints 2 inbox-ctl wake --state retrying --dry-run
    inbox-ctl wake --limit 1
    assert prints m3 in_state ready
    assert sql_is 0 "SELECT count(snoozed_by) FROM inbox.ticket WHERE ready"
}

# bats test_tags=slow
@test "a tenant's wake ends its hold alone, with or without messages, and --all ends every hold" {
    for tenant in a b c; do put "$tenant" "\"tenant\":\"$tenant\""; done
    snooze_all
    store_hold tenant:a a
    store_hold tenant:b b
    store_hold inbox c
    store_hold worker:w c
    sql "INSERT INTO inbox.parked_tenant (inbox, tenant, until, is_limited)
         SELECT 'default', unnest('{a,b}'::text[]), now() + '1h', false"
    inbox-ctl cancel --id a
    run -0 inbox-ctl wake --all --dry-run --verbose
    assert_line --partial '2 messages would be woken, and 4 holds would be ended'
    run -0 inbox-ctl wake --tenant a
    assert_output --partial 'the inbox default stays on hold'
    assert prints "inbox tenant:b worker:w" holds
    assert sql_is a "SELECT tenant FROM inbox.parked_tenant WHERE until <= now()"
    inbox-ctl cancel --all
    run -0 inbox-ctl wake --all
    assert_output ""
    assert prints "" holds
    assert sql_is 4 "SELECT count(*) FROM inbox.hold"
}

@test "a named message ends the holds that it asked for and its tenant's, even if it is ready" {
    put asker
    put other
    snooze_all
    put ready '"tenant":"a"'
    store_hold inbox asker
    store_hold worker:w other
    store_hold tenant:a other
    inbox-ctl wake --id asker
    assert prints "tenant:a worker:w" holds
    inbox-stat --messages --id ready | inbox-ctl wake -
    assert prints worker:w holds
    run -1 inbox-ctl wake --id ready
}

# bats test_tags=slow
@test "a waiting worker goes on as soon as a handler's hold is ended, whatever its scope" {
    start worker inbox-process --stream --verdict-fd 1 -- jq --unbuffered -c \
        '{seq} + if .attempt == 1 and .type then {hold: .type, after: "1h"} else {outcome: "done"} end'
    for scope in inbox tenant worker; do
        put "$scope" "\"tenant\":\"a\",\"type\":\"$scope\""
        wait_until prints "$scope" figure '.holds[].scope'
        put "after $scope" '"tenant":"a"'
        inbox-ctl wake --id "$scope"
        wait_until prints $((total += 2)) figure .done
    done
}

@test "a message that asked for a hold once, and has since been snoozed without one, stays" {
    put a
    answer '{hold: "tenant", after: "1h"}'
    inbox-ctl wake --all
    answer '{outcome: "snooze", after: "1h"}'
    assert prints 2 message a .attempt
    inbox-ctl wake --all
    assert prints a in_state scheduled
}

@test "what is woken during a drain waits for the resume" {
    put retrying
    fail_all
    put due
    run -1 inbox-ctl drain --timeout 0
    inbox-ctl wake --all
    run -0 inbox-process --drain -- jq -r .id
    assert_output due
    inbox-ctl resume
    run -0 inbox-process --drain -- jq -r .id
    assert_output retrying
}

# bats test_tags=slow
@test "it needs a selection, and keeps to its inbox unless it is given all" {
    for INBOX_NAME in default other; do
        export INBOX_NAME
        put_many 1500
        fail_all
    done
    unset INBOX_NAME
    run -64 inbox-ctl wake
    run -64 inbox-ctl wake --state dead
    run -1 inbox-ctl wake - < <(inbox-stat --messages --id m1)
    assert_output --partial 'skipped 1 message on stdin'
    assert prints $'1\n0' figure .ready
    inbox-ctl wake --all --all-inboxes
    assert prints $'1500\n1500' figure .ready
}

@test "a drain names the paused tenants that it skips" {
    inbox-ctl set --tenant acme concurrency=0
    inbox-ctl set --tenant busy concurrency=1
    run -0 inbox-ctl drain
    assert_output "inbox-ctl: the drain of default skips the paused tenant acme"
}
