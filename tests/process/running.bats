#!/usr/bin/env bats
# What a worker takes, when it wakes, and when it stops.
# shellcheck disable=SC2016

load helpers

@test "--drain on an empty inbox exits 0 in silence, and --once is the same" {
    run -0 inbox-process --drain -- false
    assert_output ""
    put 2
    run -0 inbox-process --once -- true
    assert_equal "$(depths)" done=2
}

# bats test_tags=slow
@test "--drain takes what comes due while it works, and leaves what is not due" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put_one a
        put_one later '"delay":"1h"'
        drain -- each '[[ $id != a ]] || echo "{\"id\":\"b\",\"payload\":0}" | inbox-ingest'
        assert_equal "$(fates)" "a:done later:scheduled b:done"
    done
}

# bats test_tags=slow
@test "--drain never retakes what it snoozed, and the next run does" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 2
        drain -- each 'say \"outcome\":\"snooze\",\"after\":0'
        assert_equal "$(ran)" "m1 m2"
        drain -- each
        assert_equal "$(depths)" done=2
    done
}

# bats test_tags=slow
@test "--drain does not wait for another worker's messages" {
    put 1
    serve other -- each 'await go'
    wait_until has_lines 1 runs
    drain -- each
    assert_equal "$(fates)" m1:leased
}

@test "a paused inbox ends a drain, and holds a service until it is resumed" {
    put 2
    inbox-ctl pause
    drain -- each
    serve worker --poll 1h -- each
    wait_until has_workers 1
    assert [ ! -e runs ]
    inbox-ctl resume
    wait_until prints done=2 depths
}

# bats test_tags=slow
@test "--one-pass respects the lease size, which is 100 unless given" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 150
        inbox-process "${WAY[@]}" --one-pass --lease-size 12 -- each
        assert_equal "$(depths)" "done=12 ready=138"
        inbox-process "${WAY[@]}" --one-pass -j 2 -- each
        assert_equal "$(depths)" "done=112 ready=38"
    done
}

# bats test_tags=slow
@test "--limit starts that many messages, and the rest spend no attempt" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 30
        timeout 60 inbox-process "${WAY[@]}" --limit 13 -j 2 -- each
        assert_equal "$(depths)" "done=13 ready=17"
        drain -- each
        assert_equal "$(cut -d ' ' -f 2 runs | uniq -c | xargs)" "30 1"
    done
}

# bats test_tags=slow
@test "--max-time starts no more, and lets a running handler finish" {
    put 3
    timeout 60 inbox-process --max-time 2s --grace 0 -- each 'sleep 2.5'
    assert_equal "$(fates)" "m1:done m2:ready m3:ready"
}

@test "--max-time ends a worker that has nothing to do" {
    timeout 30 inbox-process --max-time 200ms --poll 1h -- true
}

# bats test_tags=slow
@test "NOTIFY beats a 60s poll" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        serve worker --poll 60s --lease 10m -- each
        for id in a b c; do
            put_one "$id"
            wait_until -t 20 prints "done" field "$id" .state
        done
        sql "SELECT inbox.accept('$way', '{\"id\":\"d\",\"payload\":0}')"
        wait_until -t 20 prints done=4 depths
    done
}

# bats test_tags=slow
@test "a delayed message and a retry run when due, without waiting for a poll" {
    put_one a '"delay":"500ms"'
    serve worker --poll 1h --lease 10m --retry-delay 300ms -- each '((attempt > 1)) || exit 1'
    wait_until -t 20 prints a:done fates
    sql_is t "SELECT done_at - accepted_at > '700ms' FROM inbox.messages"
}

@test "a full lease is followed at once" {
    put 200
    serve worker --stream --lease-size 5 --poll 1h --lease 10m -- each
    wait_until prints done=200 depths
}

# bats test_tags=slow
@test "two tenants' workers never cross" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        for tenant in red blue; do
            serve "$tenant" --tenant "$tenant" -- each 'grep -o "\"tenant\":\"[a-z]*\"" <<<"$line"'
        done
        for n in {1..20}; do
            printf '{"id":"m%s","tenant":%s,"payload":0}\n' "$n" '"red"' "$n" '"blue"' "$n" null
        done | inbox-ingest
        wait_until prints "done=40 ready=20" depths
        wait_until prints '20 tenant:red 20 tenant:blue' sh -c 'cat red.out blue.out | uniq -c | xargs'
    done
}

@test "a worker takes nothing from another inbox" {
    INBOX_NAME=other put 1
    put_one mine
    drain -- each
    assert_equal "$(ran)" mine
}

# bats test_tags=slow
@test "a higher priority runs first among what is due" {
    for way in single stream; do
        enter "$way"
        put_one low '"priority":-1'
        put_one plain
        put_one later '"priority":9,"visible_at":"2999-01-01T00:00:00Z"'
        put_one high '"priority":5'
        drain -- each
        assert_equal "$(ran)" "high plain low"
    done
    enter batch
    put 20 '"priority":&'
    drain --limit 10 -- each
    assert_equal "$(ran)" "$(seq -f m%g -s ' ' 11 20)"
}

# bats test_tags=slow
@test "--rate starts no more than its number in its period" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 30
        serve worker --rate 10/1h -j 2 -- each
        wait_until has_lines 10 runs
        stop worker
        assert_equal "$(depths)" "done=10 ready=20"
        drain --rate 10/300ms -- each
        assert_equal "$(depths)" done=30
    done
}

# bats test_tags=slow
@test "a stream's suspects run again although they are more than --rate allows at once" {
    put 12
    drain --stream --rate 2/100ms --lease-size 12 -- bash -c '
        mkdir first && head -n 12 >/dev/null && exit 1; exec each'
    assert_equal "$(depths)" done=12
}

@test "TERM and INT let a handler finish, start nothing, and give the rest back unspent" {
    for signal in TERM INT; do
        enter "single $signal"
        put 5
        serve worker -v --lease-size 5 --grace 1m -- each 'await go'
        wait_until has_lines 1 runs
        kill -s "$signal" "$(pid_of worker)"
        wait_until prints "leased=1 ready=4" depths
        touch go
        finish worker
        assert_equal "$status $(depths)" "0 done=1 ready=4"
        drain -- each
        assert_equal "$(cut -d ' ' -f 2 runs | uniq)" 1
    done
}

@test "a batch or a stream finishes what it has within the grace" {
    for way in batch stream; do
        enter "$way"
        put 1
        serve worker --grace 1m -- each 'await go'
        wait_until has_lines 1 runs
        kill "$(pid_of worker)"
        touch go
        finish worker
        assert_equal "$status $(fates)" "0 m1:done"
    done
}

# bats test_tags=slow
@test "a handler that is cancelled at the end of the grace has not failed" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve worker --grace 100ms --max-attempts 1 --fail-on retry -- each '
            trap "exit 65" TERM; touch ready; await never'
        wait_until test -e ready
        stop worker
        assert_equal "$status $(counter failed) $(field m1 '.errors // [] | length')" "0 0 0"
        all_gone processes
        drain -- each
        assert_equal "$(attempts_of m1)" "1 2"
    done
}

@test "a cancelled handler that exits 0 at TERM has not completed its message" {
    for way in single batch; do
        enter "$way"
        put 1
        serve worker --grace 100ms -- each 'trap "exit 0" TERM; touch ready; await never'
        wait_until test -e ready
        stop worker
        assert_equal "$(counter succeeded)" 0
    done
}

@test "-v gives a summary, and --log-format json makes every note an object with an event" {
    put 2
    drain -v --log-format json --max-attempts 1 -- each '[[ $id == m1 ]] || exit 1' 2>log
    jq -se 'length > 1 and all(.event | test("^[a-z_]+$"))' log
}

@test "the database's password reaches no log and no handler's arguments" {
    super_sql "CREATE ROLE $TEST_ID LOGIN PASSWORD 'hunter2' IN ROLE tester"
    put 1
    inbox-process -v --drain --db "${INBOX_DB/tester/$TEST_ID:hunter2}" -- sh -c '
        for pid in $(ps -o pid= --ppid $PPID); do cat /proc/$pid/cmdline; done' >out 2>&1
    assert_equal "$(fates)" m1:done
    refute grep -aq hunter2 out
}

@test "a JSON note about a message has its inbox, id, tenant, type and attempt" {
    put 3 '"tenant":"acme","type":"t"'
    drain --log-format json --retry-delay 1h --after false --hook-failure complete -- \
        each 'case $id in m1) exit 1 ;; m2) exit 65 ;; esac' 2>notes
    run -0 jq -r '[.event, .inbox, .id, .tenant, .type, .attempt] | join(" ")' notes
    assert_output "$(printf '%s default m%d acme t 1\n' retry_scheduled 1 dead_lettered 2 hook_failed 3)"
}
