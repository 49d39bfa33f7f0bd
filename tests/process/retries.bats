#!/usr/bin/env bats
# The failure policy, in each way to run.
# shellcheck disable=SC2016

load helpers

# The seconds until each waiting message is due, rounded to ten.
waits() {
    sql "SELECT string_agg(round(extract(epoch FROM due_at - now()), -1)::text, ' ' ORDER BY due_at)
         FROM inbox.ticket WHERE inbox = '$INBOX_NAME'"
}

make_due() {
    sql "UPDATE inbox.ticket SET due_at = now()"
}

# bats test_tags=slow
@test "a message that keeps failing is a dead letter after --max-attempts, with its history" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        run -0 drain --max-attempts 3 -- each 'say "\"error\":\"failure $attempt\""'
        assert_equal "$(attempts_of m1)" "1 2 3"
        assert_equal "$(fates)" m1:attempts
        assert_equal "$(field m1 '.errors | map([.attempt, .error])')" \
            '[[1,"failure 1"],[2,"failure 2"],[3,"failure 3"]]'
    done
}

@test "the default is twelve attempts" {
    put 1
    drain -- each 'exit 1'
    assert_equal "$(count_lines runs) $(fates)" "12 m1:attempts"
}

@test "the history keeps the last 20 errors" {
    put 1
    drain --stream --max-attempts 25 -- each 'say \"error\":\"no\"'
    assert_equal "$(field m1 '.errors | map(.attempt) | [length, first, last]')" '[20,6,25]'
}

@test "the wait doubles up to --retry-max-delay" {
    put 1
    for expected in 1000 2000 4000 5000 5000; do
        drain --retry-delay 1000s --retry-max-delay 5000s --no-jitter -- false
        assert_equal "$(waits)" "$expected"
        make_due
    done
}

@test "--backoff fixed waits the same each time" {
    put 1
    for _ in 1 2 3; do
        drain --retry-delay 1000s --backoff fixed --no-jitter -- false
        assert_equal "$(waits)" 1000
        make_due
    done
}

@test "jitter spreads messages that failed together by a fifth either way" {
    put 50
    drain --stream --retry-delay 1000s -- each 'say \"error\":\"no\"'
    read -ra spread <<<"$(waits)"
    ((spread[0] >= 780 && spread[0] < 950 && spread[-1] > 1050 && spread[-1] <= 1200))
}

@test "a retried dead letter has a fresh budget, and its attempt never falls" {
    put 1
    drain --max-attempts 2 -- each 'exit 1'
    inbox-dlq retry --all
    drain --max-attempts 2 -- each 'exit 1'
    assert_equal "$(attempts_of m1)" "1 2 3 4"
    assert_equal "$(field m1 '.errors | length')" 4
}

# bats test_tags=slow
@test "immediate retries come at once, each in a fresh process, before a durable one" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain --immediate-retries 2 --retry-delay 1h -- each 'say \"error\":\"no\"'
        assert_equal "$(attempts_of m1)" "1 2 3"
        assert_equal "$(cut -d ' ' -f 3 runs | sort -u | wc -l)" 3
        assert_equal "$(fates) $(counter leases_acquired)" "m1:retrying 1"
    done
}

# bats test_tags=slow
@test "an immediate retry does not count toward --max-attempts" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain --immediate-retries 2 --max-attempts 2 -- each 'exit 1'
        assert_equal "$(attempts_of m1)" "1 2 3 4 5 6"
        assert_equal "$(field m1 '[.state, .attempt]')" '["dead",6]'
    done
}

# bats test_tags=slow
@test "an immediate retry that succeeds completes the message, and repeats no neighbour" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        drain --immediate-retries 1 --retry-delay 1h -- each '
            [[ $id$attempt != m21 ]] || say \"error\":\"no\"'
        assert_equal "$(depths) $(count_lines runs)" "done=3 4"
        assert_equal "$(field m2 .attempt)" 2
    done
}

@test "a rejection, a snooze and a retry that names its wait are not retried at once" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        drain --immediate-retries 3 -- each 'case $id in
            m1) say \"outcome\":\"dead\" ;;
            m2) say \"outcome\":\"snooze\",\"after\":\"1h\" ;;
            m3) say \"outcome\":\"retry\",\"after\":\"1h\" ;;
            esac'
        assert_equal "$(ran)" "m1 m2 m3"
    done
}

# bats test_tags=slow
@test "failures change the exit status only with --fail-on" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        while read -r expected option outcome; do
            put_one "m$((++count))"
            run "-$expected" drain --retry-delay 1h ${option:+"$option"} -- \
                each "say '\"outcome\":\"$outcome\"'"
        done <<-END
			0 --jobs=1 dead
			0 --fail-on=dead retry
			1 --fail-on=dead dead
			1 --fail-on=retry retry
			1 --fail-on=retry dead
			0 --fail-on=retry snooze
			0 --fail-on=retry done
		END
    done
}
