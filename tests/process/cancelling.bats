#!/usr/bin/env bats
# inbox-ctl cancel --running and erase, as a worker meets them.
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    # Messages whose ids begin with "stuck" never end. It is a handler for each way to run.
    script .handler 'while read -r line; do
        id=$(jq -r .id <<<"$line")
        echo "$id" >>runs
        [[ $id != stuck* ]] || { echo $$ >>pids; sleep 600 & echo $! >>pids; wait; }
        jq -c {seq} <<<"$line" >&3
    done'
}

# No heartbeat is due in a test's time, so the worker must be told.
work() {
    serve "${JOB:-worker}" --lease 1h "$@"
}

# bats test_tags=slow
@test "the handler is stopped in each way to run, and all else goes on with no failure" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put_one stuck '"key":"k"'
        put_one next '"key":"k"'
        put 3
        work --max-attempts 1 -- ./.handler
        wait_until has_lines 2 pids
        inbox-ctl cancel --running --id stuck
        assert_equal "$(field stuck '[.state, .reason, .errors]')" '["dead","cancelled",[]]'
        wait_until all_gone pids
        wait_until prints 'dead=1 done=4' depths
        assert_equal "$(counter failed)" 0
        assert_equal "$(grep -c stuck runs)" 1
        assert grep -q 'stopping the handler of stuck' worker.err
    done
}

# bats test_tags=slow
@test "without --running a leased message is left, and the warning says what to add" {
    put_one stuck
    work -- ./.handler
    wait_until has_lines 2 pids
    run -1 inbox-ctl cancel --id stuck
    assert_output --partial 'add --running'
    assert prints 1 inbox-ctl cancel --running --all --dry-run
    run -64 inbox-ctl cancel --all --timeout 1s
    assert sql_is 1 'SELECT count(*) FROM inbox.lease WHERE cancelled IS NULL'
}

# bats test_tags=slow
@test "another slot's handler is not disturbed, and a message that waits in the worker never starts" {
    put_one stuck1
    put_one stuck2
    put_one stuck3
    work -j 2 --lease-size 3 -- ./.handler
    wait_until has_lines 4 pids
    wait_until prints leased=3 depths
    inbox-ctl cancel --running --id stuck1 --id stuck3
    assert_equal "$(fates)" 'stuck1:cancelled stuck2:leased stuck3:cancelled'
    assert_equal "$(sort runs | paste -sd ' ')" 'stuck1 stuck2'
    assert_equal "$(field stuck3 .attempt)" 0
}

# bats test_tags=slow
@test "a handler that ignores TERM is killed, and only then does its key go on" {
    put 2 '"key":"k"'
    work -j 2 -- bash -c 'if [[ $INBOX_MESSAGE_ID == m1 ]]; then
            trap "" TERM; echo $$ >pids; while :; do sleep 0.1; done
        fi; ! kill -0 "$(cat pids)"'
    wait_until has_lines 1 pids
    inbox-ctl cancel --running --id m1
    wait_until prints 'm1:cancelled m2:done' fates
    assert_equal "$(counter failed)" 0
}

@test "a handler that exits 0 on TERM has not succeeded, sends nothing, and can be retried" {
    put 1
    work -- bash -c '[[ ! -e pids ]] || exit 0; trap "exit 0" TERM
        echo "{\"send\":{\"id\":\"sent\",\"inbox\":\"other\",\"payload\":1}}" >&3
        echo $$ >pids; sleep 600 & wait'
    wait_until has_lines 1 pids
    inbox-ctl cancel --running --all
    assert_equal "$(fates) $(sent other)" 'm1:cancelled '
    inbox-dlq retry --all
    wait_until prints m1:done fates
}

@test "a hook is stopped too" {
    for hook in before after; do
        enter "single $hook"
        put_one stuck
        script hook 'echo $$ >pids; exec sleep 600'
        work "--$hook" ./hook -- true
        wait_until has_lines 1 pids
        inbox-ctl cancel --running --id stuck
        assert_equal "$(fates)" stuck:cancelled
        assert all_gone pids
    done
}

# bats test_tags=slow
@test "a statement ends on the server, and its effects are undone" {
    sql 'CREATE TABLE effect (n int)'
    put 1
    work --sql 'INSERT INTO effect SELECT length($1::text) FROM pg_sleep(200)'
    local sleepers="SELECT count(*) FROM pg_stat_activity
                    WHERE datname = current_database() AND wait_event = 'PgSleep'"
    wait_until sql_is 1 "$sleepers"
    inbox-ctl cancel --running --id m1
    assert_equal "$(fates)" m1:cancelled
    wait_until sql_is 0 "$sleepers"
    assert sql_is 0 'SELECT count(*) FROM effect'
}

# bats test_tags=slow
@test "a cancel outlasts its command, and a worker that dies meanwhile" {
    for count in 1 2; do
        enter "single $count"
        put_one stuck1 '"key":"k"'
        put_one next '"key":"k"'
        ((count == 1)) || put_one stuck2
        work -j 2 -- ./.handler
        wait_until has_lines $((2 * count)) pids
        kill -STOP "$(pid_of worker)"
        run -1 inbox-ctl cancel --running --id stuck1 --timeout 0
        assert_output --partial 'still hold 1 of the cancelled'
        stop worker KILL
        sql 'UPDATE inbox.worker SET expires_at = now()'
        drain -- true
        assert_regex "$(fates)" '^stuck1:cancelled next:done( stuck2:done)?$'
        assert_equal "$(counter failed)" 0
    done
}

@test "a message that finishes before its worker hears of the cancel is done, and that is said" {
    put 1
    sql "SELECT inbox.join(w, 'default', NULL, 'host', 1, 600000, 3, true),
                inbox.lease_due(w, 1, 'default', NULL, NULL, true, 1, 1000)
         FROM (SELECT '00000000-0000-0000-0000-000000000001'::uuid AS w) worker"
    start cancel inbox-ctl cancel --running --id m1
    wait_until sql_is 1 "SELECT inbox.count_stopping('default', '{[1,1]}')"
    sql "SELECT inbox.settle(worker, NULL, '{1}', seqs, '{}', NULL, '{}', NULL, NULL, NULL) FROM inbox.lease"
    finish cancel
    assert grep -q '1 finished before they could be stopped' cancel.err
    assert_equal "$(fates)" m1:done
}

# bats test_tags=slow
@test "erase stops handlers too, with a key or without" {
    put_one stuck1 '"key":"k"'
    put_one stuck2
    put_one next '"key":"k"'
    work -j 2 -- ./.handler
    wait_until has_lines 4 pids
    inbox-ctl erase --id stuck1 --id stuck2
    wait_until all_gone pids
    wait_until prints next:done fates
    inbox-ctl pause --timeout 30s
    assert_equal "$(messages --reason erased | jq -r .id | paste -sd ' ')" 'stuck1 stuck2'
}

# bats test_tags=slow
@test "under load, every message is caught, however it moves between tickets and leases" {
    put 600 '"key":"k&"'
    put_for t 600
    for JOB in one two; do
        work -j 4 --immediate-retries 1 --max-attempts 1000 -- sh -c 'echo >>runs; exit 1'
    done
    wait_until has_lines 50 runs
    inbox-ctl cancel --running --all
    assert prints dead=1200 depths
    assert sql_is '1200|0' "SELECT count(*), (SELECT count(*) FROM inbox.key) FROM inbox.dead
                            WHERE reason = 'cancelled'"
}

# bats test_tags=slow
@test "taking a key that spans several pages starts none of its messages" {
    local command
    for command in cancel 'cancel --running' erase; do
        enter "stream $command"
        put 2500 '"key":"k"'
        drain --limit 1 --verdict-fd 1 -- jq --unbuffered -c '{seq, outcome: "dead"}'
        work --poll 10ms -- ./.handler
        wait_until has_workers 1
        # shellcheck disable=SC2086
        inbox-ctl $command --key k
        put_one last '"key":"k"'
        wait_until prints "done" field last .state
        assert_equal "$(cat runs)" last
    done
}

@test "a message that is erased while it runs never counts as done, even with nobody waiting" {
    put_one stuck '"key":"secret"'
    work -- ./.handler
    wait_until has_lines 2 pids
    start waiter inbox-wait --id stuck
    kill -STOP "$(pid_of worker)"
    run -1 inbox-ctl erase --id stuck --timeout 0
    kill -CONT "$(pid_of worker)"
    finish waiter
    assert_equal "$status $(jq -c '[.state, .reason, .key]' waiter.out)" '1 ["removed","erased",null]'
    assert_equal "$(counter succeeded) $(sql 'SELECT count(*) FROM inbox.erasing')" '0 0'
}

@test "a cancel waits for its own messages alone" {
    put_one stuck
    work -- ./.handler
    wait_until has_lines 2 pids
    kill -STOP "$(pid_of worker)"
    put_one waits '"delay":"1h"'
    run -1 inbox-ctl cancel --running --id stuck --timeout 0
    inbox-ctl cancel --running --id waits --timeout 0
    kill -CONT "$(pid_of worker)"
}

@test "a message that is rejected before its worker hears of the cancel holds no key" {
    put 2 '"key":"k"'
    work -- sh -c 'echo >>runs; [ "$INBOX_MESSAGE_ID" = m1 ] || exit 0
        until [ -e go ]; do sleep 0.05; done; exit 65'
    wait_until has_lines 1 runs
    sql "SELECT inbox.cancel_running('default', '{1}')"
    touch go
    wait_until prints 'm1:cancelled m2:done' fates
}
