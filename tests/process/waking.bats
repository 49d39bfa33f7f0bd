#!/usr/bin/env bats
# Idle workers take turns to look for work, and none depends on another.
# bats file_tags=slow
# shellcheck disable=SC2016

load helpers

count_leases() {
    super_sql "SELECT sum(calls) FROM pg_stat_statements WHERE query LIKE '%inbox.lease_due(%'"
}

# serve_idle N ARG...: workers w1 to wN, in that order, each of which is listening.
serve_idle() {
    local n
    for n in $(seq "$1"); do
        start "w$n" inbox-process "${@:2}"
        wait_until sql_is "$n" 'SELECT count(*) FROM inbox.worker WHERE seen_at > started_at'
    done
}

@test "with 50 idle workers a message costs 5 leases at most, whether it is due now or later" {
    use_postgres own shared_preload_libraries=pg_stat_statements
    super_sql 'CREATE EXTENSION pg_stat_statements'
    inbox-ctl set on-conflict=keep
    serve_idle 50 -- each
    done=0
    for delay in 0 300ms; do
        before=$(count_leases)
        for _ in {1..20}; do
            put_one "m$((++done))" "\"delay\":\"$delay\""
            wait_until has_lines "$done" runs
            sleep 0.1
        done
        leases=$(($(count_leases) - before))
        echo "$leases leases"
        assert [ "$leases" -ge 20 ]
        # One that is not due is looked at twice: when it comes, and when it is due.
        assert [ "$leases" -le $((20 * 5 * (done / 20))) ]
    done
}

@test "workers that are frozen, dead or busy keep no message from an idle one" {
    inbox-ctl set on-conflict=keep
    serve_idle 4 --poll 1h --lease 1h -- each '[[ $id != slow ]] || await never'
    kill -STOP "$(pid_of w1)"
    stop w2 KILL
    put_one slow
    wait_until has_lines 1 runs
    put_one a
    put_one b '"delay":"500ms"'
    wait_until prints "slow:leased a:done b:done" fates
}

@test "a batch of messages wakes as many workers as it needs" {
    inbox-ctl set on-conflict=keep
    serve_idle 6 --poll 1h --lease 1h -- each 'await never'
    put 6
    wait_until has_lines 6 runs
}

@test "messages that come close together each find an idle worker" {
    inbox-ctl set on-conflict=keep
    serve_idle 12 --poll 1h --lease 1h -- each 'await never'
    for n in {1..12}; do
        echo "SELECT inbox.accept('default', '{\"id\":\"m$n\",\"payload\":0}'), pg_sleep($n / 2000.0);"
    done | sql >/dev/null
    wait_until has_lines 12 runs
}

@test "a message that nobody is told of is found by a poll, though the first in line is busy" {
    inbox-ctl set on-conflict=keep
    serve_idle 3 --poll 200ms -- each '[[ $id != slow ]] || await never'
    put_one slow
    put_one quiet '"delay":"1h"'
    wait_until has_lines 1 runs
    sql 'UPDATE inbox.ticket SET due_at = now()'
    wait_until prints "slow:leased quiet:done" fates
}

@test "one tenant's worker does not answer for another's" {
    inbox-ctl set on-conflict=keep
    serve_idle 2 --poll 1h --lease 1h --tenant red -- each
    start blue inbox-process --poll 1h --lease 1h --tenant blue -- each
    wait_until has_workers 3
    for n in {1..5}; do
        put_one "m$n" '"tenant":"blue"'
        wait_until has_lines "$n" runs
    done
}
