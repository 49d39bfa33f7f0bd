#!/usr/bin/env bats
# One long-lived handler a job slot.
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    enter stream
}

@test "one process handles every message, and sees the end of its input" {
    put 500
    drain -- sh -c 'each && touch finished'
    assert_equal "$(count_lines processes)" 1
    assert_equal "$(ran)" "$(seq -f m%g -s ' ' 500)"
    assert_equal "$(depths)" done=500
    assert [ -e finished ]
}

@test "-j gives each slot a process, and all get work" {
    put 300
    serve worker -j 3 -- each 'await go'
    wait_until has_lines 3 runs
    touch go
    wait_until prints done=300 depths
    assert_equal "$(count_lines processes) $(count_lines runs)" "3 300"
}

# bats test_tags=slow
@test "envelopes keep coming, verdicts apply at once, and their order is free" {
    put 3
    serve worker -- bash -c 'for i in 1 2 3; do read -r "line$i"; done
        jq -c {seq} <<<"$line3" >&3; jq -c {seq} <<<"$line1" >&3; sleep 100'
    wait_until prints "m1:done m2:leased m3:done" fates
}

@test "exit 0 completes nothing" {
    put 1
    drain --max-attempts 2 -- head -n 1
    assert_equal "$(depths)" dead=1
}

@test "exit 65 rejects nothing" {
    put 1
    drain --retry-delay 1h -- each 'exit 65'
    assert_equal "$(fates)" m1:retrying
}

@test "a handler that exits after each answer is started again, at no cost to any message" {
    put 20
    drain --max-attempts 1 -- each 'say; exit 0'
    assert_equal "$(depths)" done=20
}

@test "a handler that dies while idle is replaced" {
    serve worker -- each
    put_one a
    wait_until prints a:done fates
    kill -KILL "$(<processes)"
    wait_until all_gone processes
    put_one b
    wait_until prints "a:done b:done" fates
    assert_equal "$(counter failed)" 0
}

@test "--recycle starts a fresh handler after that many messages" {
    put 25
    drain --recycle 10 -- each
    assert_equal "$(cut -d ' ' -f 3 runs | uniq -c | awk '{ print $1 }' | paste -sd ' ')" "10 10 5"
    assert_equal "$(cut -d ' ' -f 2 runs | sort -u)" 1
    assert_equal "$(depths)" done=25
}

# bats test_tags=slow
@test "a message's clock runs only while it is the oldest unanswered" {
    put 30
    drain --timeout 2s -- each 'sleep 0.1'
    assert_equal "$(count_lines processes) $(count_lines runs)" "1 30"
}

# bats test_tags=slow
@test "answers for later messages do not stop the oldest one's clock" {
    put 1
    serve worker --timeout 1s --max-attempts 1 -- each '[[ $id != m1 ]] || said=yes'
    feed_until_dead() {
        put_one "later$((++later))"
        prints dead field m1 .state
    }
    wait_until feed_until_dead
    wait_until prints "dead=1 done=$later" depths
}

# bats test_tags=slow
@test "a handler that has input and stays silent draws a warning about flushing" {
    put 1
    serve worker -- sh -c 'exec jq -c {seq} >&3'
    wait_until grep -q 'flush.*--verdict-fd 1' worker.err
}

@test "a second verdict for a message changes nothing" {
    put 3
    drain -- each 'say; say \"outcome\":\"dead\"'
    assert_equal "$(depths)" done=3
}

# bats test_tags=slow
@test "a handler that ignores the end of its input does not keep a drain from ending" {
    put 1
    drain --grace 200ms -- sh -c 'each; exec sleep 100'
    assert_equal "$(fates)" m1:done
}

# bats test_tags=slow
@test "a message goes to a slot that is free, and not behind a slow one" {
    serve worker --stream -j 2 -- each '[[ $id != slow ]] || await go'
    put_one slow
    wait_until grep -q "given no verdict" worker.err
    put_one quick
    wait_until prints "slow:leased quick:done" fates
    touch go
}
