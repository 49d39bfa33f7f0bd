#!/usr/bin/env bats
# Hooks and middleware, in each way to run.
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    script .bin/note 'echo "$1 $(jq -r .id)" >>trail'
    script .bin/exit-for 'if grep -q "\"id\":\"$1\""; then echo "refused $1" >&2; exit "$2"; fi'
    script .bin/wrap 'echo "enter $1" >>trail; "${@:2}"; status=$?; echo "leave $1" >>trail; exit $status'
    PATH=$TEST_DIR/.bin:$PATH
}

# bats test_tags=slow
@test "hooks run around the handler in their order, each with the envelope" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain --before 'note b1' --before 'note b2' --after 'note a1' --after 'note a2' -- \
            each 'echo "handler $id" >>trail'
        assert_equal "$(paste -sd , trail)" "b1 m1,b2 m1,handler m1,a1 m1,a2 m1"
        assert_equal "$(fates)" m1:done
    done
}

@test "a hook is split into words, and no shell sees it" {
    put 1
    drain --before "note 'two words; \$HOME'" -- true
    assert_equal "$(<trail)" 'two words; $HOME m1'
}

@test "a hook has the message's environment, and an envelope even with --stdin payload" {
    for way in single batch; do
        enter "$way"
        put 1
        run -0 drain --stdin payload --before 'printenv INBOX_MESSAGE_ID' --after 'note after' -- true
        assert_output m1
        assert_equal "$(<trail)" "after m1"
    done
}

# bats test_tags=slow
@test "a failing --before is a retry of that message alone, and nothing after it runs" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        drain --retry-delay 1h --before 'exit-for m2 65' --before 'note second' -- each
        assert_equal "$(fates)" "m1:done m2:retrying m3:done"
        assert_equal "$(ran)" "m1 m3"
        refute grep -q m2 trail
        assert_regex "$(field m2 '.errors[0].error')" 'refused m2'
    done
}

# bats test_tags=slow
@test "exit 99 of --before completes the message unhandled" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        drain --before 'exit-for m2 99' --after 'note after' -- each
        assert_equal "$(depths)" done=3
        assert_equal "$(ran)" "m1 m3"
        refute grep -q m2 trail
    done
}

# bats test_tags=slow
@test "--after runs only on success, and before the message is settled" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        script state 'inbox-stat --messages --id "$INBOX_MESSAGE_ID" | jq -r "[.id, .state] | @tsv"'
        put 2
        run -0 --separate-stderr drain --after ./state -- \
            each '[[ $id == m1 ]] || say \"outcome\":\"dead\"'
        assert_output $'m1\tleased'
    done
}

# bats test_tags=slow
@test "a failing --after makes a dead letter, which sends nothing" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        drain --after 'exit-for m2 1' -- each '
            send "{\"inbox\":\"$INBOX_NAME-out\",\"id\":\"$id\",\"payload\":0}"'
        assert_equal "$(fates)" "m1:done m2:hook m3:done"
        assert_regex "$(field m2 '.errors[0].error')" 'refused m2'
        assert_equal "$(sent "$way-out")" "m1 m3"
    done
}

@test "with --hook-failure complete, a failing --after is logged and the message is done" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        run -0 drain --after false --hook-failure complete -- each '
            send "{\"inbox\":\"$INBOX_NAME-out\",\"id\":\"$id\",\"payload\":0}"'
        assert_output --partial m1
        assert_equal "$(fates) $(sent "$way-out")" "m1:done m1"
    done
}

@test "a hook that hangs has the handler's timeout" {
    put 1
    drain --timeout 300ms --retry-delay 1h --before 'sleep 100' -- each
    assert_equal "$(fates)" m1:retrying
}

# bats test_tags=slow
@test "a hook that is cancelled at shutdown has not failed" {
    for hook in --before --after; do
        enter "single $hook"
        put 1
        serve worker --grace 100ms --max-attempts 1 "$hook" 'sh -c "touch ready; sleep 100"' -- true
        wait_until test -e ready
        stop worker
        assert_equal "$(counter failed) $(counter succeeded) $(counter dead_lettered)" "0 0 0"
    done
}

# bats test_tags=slow
@test "--use wraps the handler, the first outermost, and verdicts pass through it" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain --use 'wrap outer' --use 'wrap inner' -- each 'say \"outcome\":\"dead\"'
        assert_equal "$(paste -sd , trail)" "enter outer,enter inner,leave inner,leave outer"
        assert_equal "$(fates)" m1:rejected
    done
}

@test "--use flock keeps handlers apart" {
    put 8
    drain -j 4 --max-attempts 1 --use 'flock lock' -- sh -c 'mkdir inside && sleep 0.02 && rmdir inside'
    assert_equal "$(depths)" done=8
}

@test "--before guards --sql, and both hooks run around --to inbox:" {
    put 2
    sql 'CREATE TABLE seen (id text)'
    drain --before 'exit-for m1 99' --sql "INSERT INTO seen VALUES (\$1::json->>'id')"
    sql_is m2 'TABLE seen'
    enter forward
    put 3
    drain --before 'exit-for m1 99' --after 'exit-for m2 1' --to inbox:next
    assert_equal "$(fates) $(sent next)" "m1:done m2:hook m3:done m3"
}
