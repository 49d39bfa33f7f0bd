#!/usr/bin/env bats
# Workers that are killed and frozen.
# bats file_tags=slow
# shellcheck disable=SC2016

load ../process/helpers

@test "a killed worker's message is delivered again" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve first --lease 2s -- each 'await never'
        wait_until has_lines 1 runs
        stop first KILL
        serve second -- each
        wait_until prints m1:done fates
        assert_equal "$(attempts_of m1)" "1 2"
        assert_regex "$(field m1 '.errors[0].error')" 'lease expired'
    done
}

@test "no handler, hook or child of theirs survives kill -9 of the worker or of its group" {
    stubborn='trap "" TERM HUP; sleep 1000 & echo $! >>family; echo $$ >>family; wait'
    script .hook "! grep -q m2 || { $stubborn; }"
    for way in "${WAYS[@]}"; do
        for target in '' -; do
            enter "$way $target"
            put 1
            serve worker -j 2 --before ./.hook -- each "$stubborn"
            wait_until has_lines 2 family
            put_one m2
            wait_until has_lines 4 family
            pgrep -P "$(pid_of worker)" >>family
            kill -KILL -- "$target$(pid_of worker)"
            wait_until -t 10 all_gone family
        done
    done
}

@test "handlers that have come and gone leave no zombie and no descriptor" {
    descriptors() {
        find "/proc/$(pid_of worker)/fd" -lname 'pipe:*' | wc -l
    }
    serve worker -j 4 --after true -- each 'sleep 100 &'
    wait_until has_workers 1
    before=$(descriptors)
    put 60
    wait_until prints done=60 depths
    wait_until prints "$before" descriptors
    refute pgrep -P "$(pid_of worker)" --runstates Z
}

@test "a frozen worker's handlers die with its lease, and it changes nothing when it wakes" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve first --lease 2s -- each '[[ $id != m1 ]] || {
            send "{\"inbox\":\"out\",\"id\":\"late\",\"payload\":0}"
            kill -STOP $PPID; say; touch answered; await never; }'
        wait_until test -e answered
        export FIRST
        FIRST=$(<processes)
        serve second --limit 1 -- each '! grep -qs "^State:.[RS]" /proc/$FIRST/status || touch overlap
            say \"outcome\":\"dead\"'
        finish second
        kill -CONT "$(pid_of first)"
        put_one next
        wait_until prints "m1:rejected next:done" fates
        assert [ ! -e overlap ]
        assert_equal "$(sent out)" ""
    done
}

@test "a worker frozen during its statement does not hide the message, or apply it twice" {
    sql 'CREATE TABLE effect (id text)'
    apply="INSERT INTO effect SELECT \$1::json->>'id' FROM pg_advisory_xact_lock_shared(1)"
    waiting_for() {
        sql "SELECT $2 FROM pg_stat_activity WHERE wait_event = '$1' AND datname = current_database()"
    }
    put 3
    start locker sql 'SELECT pg_advisory_lock(1), pg_sleep(200)'
    wait_until prints 1 waiting_for PgSleep 'count(*)'
    serve first --lease 2s --sql "$apply"
    wait_until prints 1 waiting_for advisory 'count(*)'
    kill -STOP "$(pid_of first)"
    waiting_for PgSleep 'pg_terminate_backend(pid)'
    serve second --sql "$apply"
    wait_until prints done=3 depths
    kill -CONT "$(pid_of first)"
    stop first
    sql_is '3|3' 'SELECT count(*), count(DISTINCT id) FROM effect'
}

@test "a message that gets the worker killed each time goes dead, and its neighbours do not" {
    for way in "${WAYS[@]}"; do
        use_way "$way"
        put 20
        start "$way" sh -c 'while :; do "$@"; done' sh inbox-process "${WAY[@]}" -j 2 \
            --lease 1s --poll 100ms --max-attempts 3 -- each '
            [[ $id != m7 ]] || { kill -KILL $PPID; await never; }'
    done
    for way in "${WAYS[@]}"; do
        use_way "$way"
        wait_until -t 90 prints "dead=1 done=19" depths
        assert_equal "$(field m7 .reason)" crashed
    done
}

@test "one death of a worker charges none of the several messages that it held" {
    put 4
    serve first -j 4 --max-attempts 1 -- each 'await never'
    wait_until has_lines 4 runs
    stop first KILL
    sql 'UPDATE inbox.worker SET expires_at = now()'
    serve second --max-attempts 1 -- each
    wait_until prints done=4 depths
}

@test "a worker whose watchdog is killed still leaves no handler behind" {
    serve worker -- each 'await never'
    wait_until has_workers 1
    watchdog=$(pgrep -P "$(pid_of worker)")
    put 1
    wait_until has_lines 1 runs
    kill -KILL "$watchdog"
    kill -KILL "$(pid_of worker)"
    wait_until all_gone processes
}
