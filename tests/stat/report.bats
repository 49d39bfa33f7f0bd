#!/usr/bin/env bats
# inbox-stat: depths, workers, causes, --watch and --check.

load ../helpers/common
load ../helpers/operator

causes() {
    figure '[.stuck[].cause] | join(" ")' "$@"
}

# The table, with its paragraphs unwrapped.
table() {
    inbox-stat | tr -s ' \n' ' '
}

# bats test_tags=slow
@test "every state is counted, alike in JSON, in the table and in the view" {
    put finished
    answer '{}'
    put_many 2
    reject
    put_many 5
    answer '{error: "later", after: "1h"}'
    put head '"key":"k"'
    hold worker --lease-size 1
    wait_until has_lines 1 started
    put_many 9 '"key":"k"'
    put_many 14 '"delay":"1h"'
    put_many 20
    assert prints '[6,5,4,1,3,1,2]' \
        figure '[.ready, .scheduled, .blocked, .leased, .retrying, .done, .dead]'
    run -0 inbox-stat
    assert_line --index 1 --regexp '^default +running +6 +5 +4 +1 +3 +1 +2 +[0-9]+s$'
    assert sql_is "blocked 4,dead 2,done 1,leased 1,ready 6,retrying 3,scheduled 5" \
        "SELECT string_agg(state || ' ' || n, ',' ORDER BY state)
         FROM (SELECT state, count(*) n FROM inbox.messages GROUP BY state) counts"
    for state in ready scheduled blocked leased retrying "done" dead; do
        assert_equal "$(inbox-stat --messages --state "$state" | wc -l)" "$(figure ".$state")"
    done
    touch go
}

@test "an unused database has no inboxes, and an unknown inbox is exit 1" {
    assert prints "" inbox-stat --json
    assert prints "No inbox has been used yet." inbox-stat
    put a
    run -1 inbox-stat -i ordres
    assert_output --partial "the inboxes are: default"
}

# bats test_tags=slow
@test "the tables fit 80 columns, whatever the names and numbers" {
    INBOX_NAME=$(printf '受信箱%.0s' {1..28})
    export INBOX_NAME
    put a
    hold worker --tenant "$(printf 't%.0s' {1..200})"
    wait_until prints other_tenant causes
    sql "SELECT inbox.count(name, '{\"succeeded\": 123456789012}') FROM inbox.inbox"
    start watch inbox-stat --watch --interval 10ms
    wait_until has_lines 600 watch.out
    stop watch
    assert grep -q 123.5G watch.out
    assert [ "$(LC_ALL=C.UTF-8 wc -L <watch.out)" -le 80 ]
}

@test "a live worker is shown with its host, pid and what it has in flight" {
    put_many 2
    hold worker -j 2
    wait_until has_lines 2 started
    assert prints "[\"$(uname -n)\",$(pid_of worker),2,true]" \
        figure '.workers[] | [.host, .pid, .in_flight, .last_seen_seconds < 30]'
    run -0 inbox-stat
    assert_line --regexp "^default .* $(pid_of worker) +- +2 +[0-9]+s$"
    assert prints "" causes
    touch go
    stop worker
    assert prints '[]' figure .workers
}

@test "it says when an inbox has no worker, is draining, or is paused" {
    put a
    assert prints no_worker causes
    assert_regex "$(table)" "default: no worker is running"
    run -1 inbox-ctl drain --timeout 0
    assert prints "draining no_worker" causes
    inbox-ctl pause
    assert prints paused causes
    assert_regex "$(table)" "inbox-ctl resume"
}

@test "it says when the workers are for another tenant" {
    put a '"tenant":"acme"'
    hold worker --tenant globex
    wait_until prints other_tenant causes
    assert_regex "$(table)" "the tenant acme.*globex"
}

@test "it says when the workers are behind" {
    put_many 3
    hold worker --lease-size 1
    wait_until has_lines 1 started
    sql "UPDATE inbox.ticket SET due_at = now() - interval '2 hours'"
    assert prints behind causes
    assert prints true figure '.oldest_ready_seconds | . >= 7200 and . < 7300'
    touch go
}

@test "it names the key that blocks the most, and the error that messages wait to retry" {
    put_many 3 '"key":"short"'
    put_many 8 '"key":"long"'
    answer '{error: "503 from billing", after: "1h"}'
    assert prints "blocked_key retrying" causes
    assert_regex "$(table)" "the key long is blocked: 4 messages are waiting behind m4, which is retrying"
    assert_regex "$(table)" "2 messages are retrying, and the next is due in 59m.*503 from billing"
}

@test "it names a dead letter that blocks its key, but not a key that is moving" {
    put_many 2 '"key":"k"'
    assert prints no_worker causes
    reject
    assert prints "blocked_key held_key" causes
    assert_regex "$(table)" "behind m1, which is dead"
}

@test "it says how to release a dead letter's key, even before anything waits behind it" {
    put keyless
    put keyed '"key":"k"'
    reject
    assert prints '1 held_key' figure '"\(.held_keys) \(.stuck[].cause)"'
    assert_regex "$(table)" "1 dead letter blocks its key.*inbox-dlq retry or purge.*inbox-ctl cancel"
    inbox-ctl cancel --id keyed
    assert prints '[2,0,[]]' figure '[.dead, .held_keys, .stuck]'
}

@test "the JSON has the inbox's settings" {
    put a
    assert prints keep figure '.settings["on-conflict"]'
    inbox-ctl set on-conflict=drop
    assert prints drop figure '.settings["on-conflict"]'
}

@test "it explains a lease whose worker has died" {
    put a
    hold worker --lease 10m
    wait_until has_lines 1 started
    stop worker KILL
    sql "UPDATE inbox.worker SET expires_at = now()"
    assert prints lease_expired causes
    assert prints '[1,[]]' figure '[.leased, .workers]'
}

# bats test_tags=slow
@test "it names the transaction that holds back vacuum, even another role's" {
    use_postgres quiet
    put a
    for who in "$INBOX_DB" "$SUPER_DB"; do
        PGAPPNAME=nightly-report start holder sql_on "$who" \
            "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_sleep(200)"
        wait_until prints 1 super_sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        pid=$(super_sql "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        refute_regex "$(table)" vacuum
        put "after $pid"
        answer '{}'
        yes 'SELECT txid_current();' | head -n 200 | sql >/dev/null
        wait_until prints vacuum_held causes
        assert_regex "$(table)" "vacuum is held back by backend $pid .*nightly-report"
        super_sql "SELECT pg_terminate_backend($pid)"
        wait_until prints "" causes
    done
}

# bats test_tags=slow
@test "its cost cannot grow with finished messages, because it does not read them" {
    put_many 10
    answer '{}'
    lock message
    assert prints 10 figure .done
    assert_regex "$(inbox-stat --prometheus)" 'state="done"\} 10'
    unlock
    # Beside other tests' transactions, it may read one row of this table to date a snapshot.
    use_postgres quiet
    put_many 10
    answer '{}'
    lock finished
    assert prints 10 figure .done
}

@test "--watch shows rates and a graph of depth, and ends well on a signal" {
    put a
    start watch inbox-stat --watch --interval 100ms
    wait_until grep -qE '^default +0 +0 +0 +1 +██' watch.out
    some='[0.]*[1-9][0-9.]*'
    seq -f '{"id":"m%g","payload":1}' 99 | inbox-ingest --batch-wait 1h
    wait_until grep -qE "^default +$some +0 +0 +100 +(▂)+█\$" watch.out
    answer '{}'
    wait_until grep -qE "^default +0 +$some +0 +0 +.*▁\$" watch.out
    stop watch INT
    assert_equal "$status" 0
}

@test "--watch ends quietly when its reader has gone, and names any other failure to write" {
    put a
    run -0 timeout 60 sh -c 'inbox-stat --watch --interval 10ms | head -n 1'
    assert_equal "${#lines[@]}" 1
    run -74 timeout 60 sh -c 'inbox-stat --watch >/dev/full'
    assert_output --partial "No space left"
}

@test "a single look at a database that is down is exit 69, and --watch waits for it" {
    use_postgres private
    put a
    pg_stop private
    run -69 inbox-stat --check
    start watch inbox-stat --watch --json --interval 50ms
    wait_until grep -q "cannot connect" watch.err
    pg_start private
    wait_until grep -q '"ready":1' watch.out
}

@test "--check is silent within its limits, and past them says why and exits 1" {
    put a
    reject
    put b
    put c '"delay":"1h"'
    run -0 inbox-stat --check --max-age 5m --max-dead 1
    assert_output ""
    run -1 inbox-stat --check --max-dead 0
    assert_output --partial "default: 1 dead"
    sql "UPDATE inbox.ticket SET due_at = now() - interval '6 minutes' WHERE first_seq = 2"
    run -1 inbox-stat --check --max-age 5m
    assert_output --regexp "due for 6m.*no worker"
}

@test "options of different reports do not mix" {
    for options in '--max-dead 0' '--id a' '--check --json' '--prometheus --watch' orders \
        '--messages --watch' '--messages --table --json' '--watch --interval 0'; do
        # shellcheck disable=SC2086
        run -64 inbox-stat $options
    done
}
