#!/usr/bin/env bats
# Order within a key, in each way to run.
# shellcheck disable=SC2016

load helpers

@test "a key's second message waits while its first fails twice" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3 '"key":"k"'
        drain -j 3 -- each '[[ $id != m1 ]] || ((attempt == 3)) || say \"error\":\"no\"'
        assert_equal "$(ran)" "m1 m1 m1 m2 m3"
    done
}

# bats test_tags=slow
@test "12 messages of one key on two workers of 8 slots never run two at once" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        for worker in one two; do
            serve "$worker" -j 8 -- each 'mkdir inside || touch overlap; sleep 0.02; rmdir inside'
        done
        put 12 '"key":"k"'
        wait_until prints done=12 depths
        assert [ ! -e overlap ]
        assert_equal "$(ran)" "$(seq -f m%g -s ' ' 12)"
    done
}

# bats test_tags=slow
@test "a waiting key holds up no other key, nor the same key of another tenant" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 2 '"key":"k"'
        put_one tenant '"key":"k","tenant":"acme"'
        put_one other '"key":"j"'
        drain --retry-delay 1h -- each '[[ $id != m1 ]] || say \"error\":\"no\"'
        assert_equal "$(fates)" "m1:retrying m2:blocked tenant:done other:done"
    done
}

@test "neither a priority, a delay nor a snooze lets a message pass within its key" {
    put_one first '"key":"k","delay":"300ms"'
    put_one urgent '"key":"k","priority":9'
    serve worker -- each '[[ $id$attempt != first1 ]] || say \"outcome\":\"snooze\"'
    wait_until prints done=2 depths
    assert_equal "$(ran)" "first first urgent"
}

# bats test_tags=slow
@test "with --no-hold-key a key goes on past a dead letter, which joins the back when retried" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3 '"key":"k"'
        drain --no-hold-key --retry-delay 1h -- each 'case $id in
            m1) say \"outcome\":\"dead\" ;; m2) say \"outcome\":\"snooze\",\"after\":0 ;; esac'
        inbox-dlq retry --id m1
        drain -- each
        assert_equal "$(ran)" "m1 m2 m2 m3 m1"
    done
}

# bats test_tags=slow
@test "a dead letter holds its key, and runs first when retried" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 2 '"key":"k"'
        drain -- each 'say \"outcome\":\"dead\"'
        put_one late '"key":"k"'
        drain -- each
        assert_equal "$(fates)" "m1:rejected m2:blocked late:blocked"
        inbox-dlq retry --id m1
        drain -- each
        assert_equal "$(ran)" "m1 m1 m2 late"
    done
}

# bats test_tags=slow
@test "a dead letter holds its key for any cause, and its warning says how to release it" {
    for cause in '--max-attempts 1 -- false' '--after false -- true' '--hold-key --dead-on 1 -- false' \
        '--max-attempts 1 --stream -- false' '--max-attempts 1 --sql SELECT(1/0),$1'; do
        enter "single $cause"
        put 2 '"key":"k"'
        # shellcheck disable=SC2086
        run -0 drain $cause
        assert_output --regexp "m1 is a dead letter.* blocks its key 'k'.*retry.*purge.*cancel"
        assert_equal "$(depths)" "blocked=1 dead=1"
    done
}

@test "a dead letter of an unknown type blocks its key only with --hold-key" {
    script dir/known true
    put_one a '"key":"k","type":"new"'
    put_one b '"key":"k","type":"known"'
    run -0 drain --handlers dir
    refute_output --partial "its key"
    put_one c '"key":"k","type":"new"'
    put_one d '"key":"k","type":"known"'
    drain --handlers dir --hold-key
    assert_equal "$(fates)" "a:unknown_type b:done c:unknown_type d:blocked"
    run -64 drain --handlers dir --hold-key --no-hold-key
}

# bats test_tags=slow
@test "a message that kills its worker holds its key too" {
    put 2 '"key":"k"'
    run -137 inbox-process --lease 1s --max-attempts 1 -- sh -c 'kill -KILL $PPID'
    serve worker --max-attempts 1 -- true
    wait_until prints "m1:crashed m2:blocked" fates
}

@test "purging a held dead letter lets its key go on" {
    put 2 '"key":"k"'
    drain --hold-key -- each 'exit 65'
    inbox-dlq purge --id m1
    drain -- each
    assert_equal "$(ran)" "m1 m2"
}

# bats test_tags=slow
@test "a message accepted while its predecessor settles is not stranded" {
    serve worker --stream -- each
    wait_until has_workers 1
    seq 300 | sed "s/.*/SELECT inbox.accept('default', '{\"id\":\"m&\",\"key\":\"k\",\"payload\":0}');/" |
        sql >/dev/null
    wait_until -t 60 prints done=300 depths
    assert_equal "$(ran)" "$(seq -f m%g -s ' ' 300)"
}

@test "a key's next message reaches an idle worker when the last one's worker has gone" {
    put 2 '"key":"k"'
    serve first --limit 1 -- each 'await go'
    wait_until has_lines 1 runs
    serve second -- each
    touch go
    wait_until prints done=2 depths
}
