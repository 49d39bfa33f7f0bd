#!/usr/bin/env bats
# Handlers that misuse their pipes, children and output, and a stdout that fails.
# shellcheck disable=SC2016

load helpers

put_large() {
    echo "{\"id\":\"$1\",\"payload\":\"$(head -c 3000000 /dev/zero | tr '\0' x)\"}" | inbox-ingest
}

# Wait until the worker has renewed its lease twice more.
await_heartbeats() {
    local now
    for _ in 1 2; do
        now=$(sql 'SELECT now()')
        wait_until sql_is t "SELECT bool_or(seen_at > '$now') FROM inbox.worker
                             WHERE inbox = '$INBOX_NAME'"
    done
}

# bats test_tags=slow
@test "a handler need not read its input" {
    for way in single batch; do
        enter "$way"
        put_large a
        drain -- true
        put_large b
        drain -- sh -c 'exec <&-; sleep 0.1'
        assert_equal "$(fates)" "a:done b:done"
    done
}

# bats test_tags=slow
@test "a handler that neither reads nor exits meets its timeout" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put_large a
        drain --timeout 300ms --retry-delay 1h -- sleep 100
        assert_equal "$(fates)" a:retrying
    done
}

# bats test_tags=slow
@test "a handler may fill every pipe before it reads" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put_large a
        drain -- bash -c 'seq 200000; seq 200000 >&2; yes "" | head -n 200000 >&3
            head -n 1 | jq -c {seq} >&3' >out 2>err
        assert_equal "$(fates) $(count_lines out)" "a:done 200000"
    done
}

# bats test_tags=slow
@test "a handler that closes every descriptor is still waited for" {
    for way in single batch; do
        enter "$way"
        put 1
        drain -- sh -c 'exec <&- >&- 2>&- 3>&-; sleep 0.2; exit 65'
        assert_equal "$(fates)" m1:rejected
    done
}

# bats test_tags=slow
@test "a stream handler that closes its input or its verdicts does not hang the worker" {
    for closing in '<&-' '3>&-'; do
        enter "closed $closing"
        put 2
        drain --stream --timeout 500ms --max-attempts 1 -- sh -c "exec sleep 100 $closing"
        assert_equal "$(depths)" dead=2
    done
}

@test "children that a handler leaves behind are killed, and their hold on its pipes delays nothing" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 2
        drain -- each 'sleep 1000 & echo $! >>children'
        assert_equal "$(depths)" done=2
        wait_until all_gone children
    done
}

@test "a child that leaves the process group and writes for ever delays nothing" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain -- each 'setsid sh -c "echo \$\$ >escaped; exec yes" & await escaped' >/dev/null
        assert_equal "$(fates)" m1:done
        wait_until all_gone escaped
    done
}

# bats test_tags=slow
@test "a handler that stops itself is killed at its timeout" {
    put 1
    drain --timeout 1500ms --grace 300ms --retry-delay 1h -- each 'kill -STOP $$'
    assert_equal "$(fates)" m1:retrying
    all_gone processes
}

@test "a handler that signals its own group does not reach the worker or its neighbours" {
    put 4
    drain -j 4 --retry-delay 1h -- each '[[ $id != m2 ]] || kill -KILL 0; sleep 0.1'
    assert_equal "$(fates)" "m1:done m2:retrying m3:done m4:done"
}

# bats test_tags=slow
@test "an endless line on stdout or stderr does not grow the worker, and heartbeats go on" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        start worker sh -c 'exec "$@" >/dev/null 2>&1' sh \
            inbox-process "${WAY[@]}" --heartbeat 100ms -- each '
            head -c 200M /dev/zero; head -c 200M /dev/zero >&2; touch flooded
            cat /dev/zero & await go; kill $!'
        wait_until -t 90 test -e flooded
        await_heartbeats
        touch go
        wait_until prints m1:done fates
        assert_peak_below worker 60
    done
}

# bats test_tags=slow
@test "an endless verdict line fails the message, and names the limit" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve worker --retry-delay 1h -- each 'cat /dev/zero >&3'
        wait_until prints m1:retrying fates
        assert_regex "$(field m1 '.errors[0].error')" '64 ?MiB'
        assert_peak_below worker 200
    done
}

# bats test_tags=slow
@test "endless verdicts do not grow the worker" {
    for way in single batch; do
        enter "$way"
        put 1
        serve worker --retry-delay 1h --timeout 2s -- each '
            yes "{\"seq\":$seq,\"error\":\"$(printf %04000d 0)\"}" >&3'
        wait_until prints m1:retrying fates
        assert_peak_below worker 60
    done
}

# bats test_tags=slow
@test "endless sends fail the message, and name the limit" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve worker --retry-delay 1h -- each '
            yes "{\"seq\":$seq,\"send\":{\"id\":\"x\",\"payload\":\"$(printf %060000d 0)\"}}" >&3'
        wait_until -t 90 prints m1:retrying fates
        assert_regex "$(field m1 '.errors[0].error')" '256 ?MiB'
        assert_peak_below worker 450
    done
}

@test "a stdout that nobody reads slows the handler, while heartbeats go on and TERM is heard" {
    mkfifo pipe
    start reader sh -c 'exec sleep 1000 <pipe'
    put 1
    start worker sh -c 'exec "$@" >pipe' sh \
        inbox-process --heartbeat 100ms --grace 200ms -- each yes
    wait_until has_lines 1 runs
    await_heartbeats
    assert_peak_below worker 60
    stop worker
    assert_equal "$(counter succeeded) $(counter failed)" "0 0"
}

@test "a full stdout is exit 74, and no message whose output was lost is done or has failed" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        run -74 bash -c '"$@" >/dev/full' bash \
            inbox-process "${WAY[@]}" --drain --max-attempts 1 -- each 'echo $id'
        assert_output --partial stdout
        run -0 drain -- each 'echo $id'
        assert_output $'m1\nm2\nm3'
    done
}

# bats test_tags=slow
@test "a stdout whose reader has gone is exit 74, and ends a service too" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        start worker bash -c '"$@" | { exec <&-; touch closed; }; exit "${PIPESTATUS[0]}"' bash \
            inbox-process "${WAY[@]}" --max-attempts 1 -- each 'await closed; echo $id'
        finish worker
        assert_equal "$status" 74
        run -0 drain -- each 'echo $id'
        assert_output $'m1\nm2\nm3'
    done
}

@test "a stdout that was closed from the start loses no output" {
    put 1
    run -74 bash -c 'inbox-process --drain -- each "echo \$id" >&-'
    run -0 drain -- each 'echo $id'
    assert_output m1
}

@test "a closed stdin and a full stderr harm nothing" {
    put 2
    drain -- each 'echo noise >&2' <&- 2>/dev/full
    assert_equal "$(depths)" done=2
}
