#!/usr/bin/env bats
# Limits, holds and paused tenants as the reasons that work waits.

load ../serve/serve

causes() {
    figure '[.stuck[].cause] | join(" ")'
}

said() {
    inbox-stat | tr -s ' \n' ' '
}

# metric NAME [LABELS]
metric() {
    inbox-stat --prometheus | grep -F "inbox_$1{inbox=\"default\"${2:+,$2}} " | cut -d ' ' -f 2
}

grow_old() {
    sql "UPDATE inbox.ticket SET due_at = due_at - interval '10 minutes' WHERE due_at <= now()"
}

# A worker that runs one message until `go`, and takes no other.
occupy() {
    put running "$@"
    hold worker --lease-size 1
    wait_until has_lines 1 started
}

# started SCOPE COUNT AGO: starts that count against a rate.
started() {
    sql "INSERT INTO inbox.start (inbox, scope, size, at, kept_until)
         VALUES ('default', '$1', $2, now() - interval '$3', now() + '1 day')"
}

# bats test_tags=slow
@test "a limit that is used up is named, and then the workers are not blamed" {
    occupy
    inbox-ctl set concurrency=1
    assert prints "" causes
    put_many 3
    grow_old
    assert prints concurrency causes
    assert_regex "$(said)" '3 ready messages are waiting for the limit concurrency=1, with 1 in flight'
    assert prints 1 metric limit_concurrency_used 'scope="inbox"'

    inbox-ctl set concurrency=9 rate=20/1h
    started inbox 20 2h
    assert prints behind causes
    assert_regex "$(said)" 'add workers or raise --jobs, if the limits'
    started inbox 19 1m
    assert prints rate causes
    assert_regex "$(said)" 'the limit rate=20/1h, with 19 started'
    for expected in concurrency=9 rate_starts=20 rate_period_seconds=3600 rate_used=19; do
        assert prints "${expected#*=}" metric "limit_${expected%=*}" 'scope="inbox"'
    done
    assert prints "" metric limit_concurrency 'scope="tenant"'
}

# bats test_tags=slow
@test "tenants at their limits are named, by their own values or the common ones" {
    occupy '"tenant":"a"'
    inbox-ctl set tenant-concurrency=1 tenant-rate=5/1h
    inbox-ctl set --tenant c rate=2/1d
    inbox-ctl set --tenant d rate=50/1h
    for tenant in a b c; do put_many 2 "\"tenant\":\"$tenant\""; done
    started tenant:b 5 1m
    started tenant:c 2 2h
    started tenant:d 5 1m
    grow_old
    assert prints "tenant_concurrency tenant_rate" causes
    assert_regex "$(said)" '2 ready messages are waiting for the limit of the tenant a \(concurrency=1\)'
    assert_regex "$(said)" '4 ready .* tenants b \(rate=5/1h\), c \(rate=2/1d\)'
    assert prints 2 metric queue_stopped_tenants 'cause="tenant_rate"'
    assert prints 4 metric queue_stopped_messages 'cause="tenant_rate"'
    assert prints 5 metric limit_rate_starts 'scope="tenant"'
    put free '"tenant":"d"'
    grow_old
    assert prints "tenant_concurrency tenant_rate behind" causes
}

@test "a paused tenant is named once its messages wait, and needs no worker" {
    inbox-ctl set --tenant acme concurrency=0
    assert prints "" causes
    assert prints 1 metric queue_stopped_tenants 'cause="tenant_paused"'
    put_many 3 '"tenant":"acme","key":"k"'
    grow_old
    assert prints tenant_paused causes
    assert_regex "$(said)" '1 ready message is waiting for the paused tenant acme;'
    assert_regex "$(inbox-stat --by tenant)" 'acme .* paused$'
    assert prints 0.000 metric queue_oldest_unpaused_age_seconds
    run -1 inbox-stat --check --max-age 5m
    assert_output --partial 'paused tenant acme'
    put other
    assert prints "tenant_paused no_worker" causes
    assert_regex "$(said)" 'no worker is running, and 1 message is ready'
}

@test "a hold is shown with its end and its error, in the API too, and nothing else is blamed" {
    put asker
    answer '{outcome: "snooze", after: "1h", error: "provider down"}'
    store_hold inbox asker
    put waiting
    assert prints held causes
    assert_regex "$(said)" 'the inbox is held until 2[-0-9]+T[:0-9]{8}Z \((1h|59m).*\): provider down'
    assert prints '["inbox","provider down",null]' figure '.holds[] | [.scope, .error, .first]'
    assert prints 1 metric processor_holds 'scope="inbox"'
    serve
    assert prints held get /inboxes '.inboxes[].stuck[].cause'
    inbox-ctl wake --all
    assert prints no_worker causes
    assert prints 0 metric processor_holds 'scope="inbox"'
}

@test "a hold that has ended is still the reason while the message that went first runs" {
    put asker '"tenant":"a"'
    answer '{outcome: "snooze", after: "1h", error: "too many"}'
    occupy '"tenant":"a"'
    store_hold tenant:a asker
    sql "UPDATE inbox.hold SET ends_at = now(), scout = (SELECT max(seq) FROM inbox.message)"
    assert_regex "$(said)" 'the tenant a is held until the message running has ended .*: too many'
    assert prints '["a","running"]' figure '.holds[] | [.tenant, .first]'
    touch go
    wait_until prints '[]' figure .holds
}

@test "a worker's hold is shown only while that worker lives" {
    put asker
    answer '{outcome: "snooze", after: "1h", error: "no route"}'
    occupy
    store_hold "worker:$(sql 'SELECT id FROM inbox.worker')" asker
    put waiting
    grow_old
    assert prints worker_held causes
    assert_regex "$(said)" "the worker $(pid_of worker) on .* is held until .*: no route"
    touch go
    stop worker
    assert prints 0 metric processor_holds 'scope="worker"'
}

# bats test_tags=slow
@test "many stopped tenants take a few lines, and add no series to the metrics" {
    put_many 40 '"tenant":"t&"'
    series=$(inbox-stat --prometheus | wc -l)
    for i in {1..20}; do
        inbox-ctl set --tenant "t$i" concurrency=0
        store_hold "tenant:t$((i + 20))" "m$((i + 20))"
    done
    assert_regex "$(said)" '15 more tenants are held.* 20 ready .* t1, t10, t11, t12, t13 and 15 more'
    assert prints 7 figure '.stuck | length'
    assert_equal "$(inbox-stat --prometheus | wc -l)" "$series"
    assert prints 20 metric processor_holds 'scope="tenant"'
}

# bats test_tags=slow
@test "a standby shows them, also beside an inbox that only an application has used" {
    use_postgres primary
    inbox-ctl set concurrency=1 tenant-concurrency=1 tenant-rate=1/1h
    put a '"tenant":"a"'
    store_hold tenant:a a
    sql "SELECT inbox.accept('app', '{\"id\":\"a\",\"payload\":1}')"
    pg_standby standby primary
    INBOX_DB=$(pg_url standby)
    export INBOX_DB
    wait_until prints $'no_worker\ntenant_held' causes
    assert prints $'none\n1' figure .settings.concurrency
    assert_regex "$(inbox-stat --by tenant)" 'a .* held$'
    assert prints 0 inbox-ctl wake --all --dry-run
}
