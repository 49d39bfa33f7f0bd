#!/usr/bin/env bats
# A database that is down, crashes, fails over, goes silent or loses answers.
# bats file_tags=slow
# shellcheck disable=SC2016

load ../process/helpers

@test "with the database down at start, a one-off run exits 69 and a service waits" {
    use_postgres own
    put 1
    pg_stop own
    run -69 drain -- each
    run -69 inbox-process --one-pass -- each
    serve worker -- each
    serve stopped -- each
    wait_until has_lines 1 worker.err
    wait_until has_lines 1 stopped.err
    stop stopped
    assert_equal "$status" 0
    pg_start own
    wait_until prints m1:done fates
}

@test "a run whose --max-time ends while the database is out of reach exits 69" {
    use_postgres own
    inbox-ctl migrate # so that the install takes none of the worker's time
    serve joined --max-time 5s -- each
    wait_until has_workers 1
    pg_crash own
    run -69 inbox-process --max-time 300ms -- each
    assert_line --index -1 --regexp 'cannot connect to the database'
    finish joined
    assert_equal "$status" 69

    pg_start own
    start_proxy
    kill -STOP "$(pid_of proxy)"
    PGCONNECT_TIMEOUT=2 run -69 drain --db "$PROXIED" --max-time 300ms -- each
}

@test "a one-off run gives up on a database that goes away, and no handler outlives it" {
    use_postgres own
    put 2
    serve worker --drain --lease 2s -- each 'await never'
    wait_until has_lines 1 runs
    pg_crash own
    finish worker
    assert_equal "$status" 69
    all_gone processes
}

@test "a crash shorter than the lease repeats no work" {
    use_postgres own synchronous_commit=off
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        serve worker --lease 2m --poll 1h -- each 'await go'
        wait_until has_lines 1 runs
        pg_crash own
        touch go
        pg_start own
        put_one later
        wait_until prints done=4 depths
        assert_equal "$(ran)" "m1 m2 m3 later"
    done
}

@test "an outage longer than the lease stops the handler, and is no failure of the message" {
    use_postgres own
    put 1
    serve worker --lease 2s --max-attempts 1 -- each '((attempt > 1)) || await never'
    wait_until has_lines 1 runs
    pg_crash own
    wait_until all_gone processes
    pg_start own
    wait_until prints m1:done fates
}

@test "TERM ends a worker that has outcomes and no database" {
    use_postgres own
    put 1
    serve worker --grace 500ms --lease 1h -- each 'await go'
    wait_until has_lines 1 runs
    pg_crash own
    touch go
    wait_until all_gone processes
    stop worker
    grep -q . worker.err
}

@test "when the connection goes silent, handlers stop before their lease ends" {
    start_proxy
    for way in "${WAYS[@]}"; do
        use_way "$way"
        put 1
        serve "$way" --db "$PROXIED" --lease 4s -- each '
            trap "" TERM; flock $INBOX_NAME.lock sh -c "touch $INBOX_NAME.held; sleep 1000"'
        wait_until test -e "$way.held"
        serve "$way-rival" --use "flock -n $way.lock" -- each
    done
    kill -STOP "$(pid_of proxy)"
    for way in "${WAYS[@]}"; do
        use_way "$way"
        wait_until prints m1:done fates
        assert_equal "$(field m1 .attempt)" 2
        wait_until grep -q 'lost the lease' "$way.err"
    done
}

@test "a connection that stays silent is replaced, the listening one too" {
    start_proxy
    serve worker --db "$PROXIED" --lease 3s --poll 1h -- each
    put_one a
    wait_until prints a:done fates
    kill -USR1 "$(pid_of proxy)"
    wait_until has_lines 1 proxy.out
    put_one b
    wait_until -t 60 prints "a:done b:done" fates
    put_one c
    wait_until prints "a:done b:done c:done" fates
}

@test "commits whose answers are lost repeat no handler, send or effect" {
    sql 'CREATE TABLE effect (id text)'
    put 60 '"key":"k"'
    start_proxy --lose 0.15
    serve handler --db "$PROXIED" --lease 2m --stream -- each '
        send "{\"inbox\":\"out\",\"id\":\"$id.$attempt\",\"key\":\"k\",\"payload\":0}"'
    serve statement --db "$PROXIED" --lease 2m -i out --sql "INSERT INTO effect VALUES (\$1::json->>'id')"
    INBOX_NAME=out wait_until -t 120 prints done=60 depths
    assert_equal "$(ran)" "$(seq -f m%g -s ' ' 60)"
    sql_is "$(seq -f m%g.1 60)" 'TABLE effect'
    has_lines 10 proxy.out
}

@test "after a failover the worker finds the promoted standby, and completes nothing meanwhile" {
    use_postgres old
    put 1
    pg_standby new old
    both="host=127.0.0.1,127.0.0.1 port=$(pg_port old),$(pg_port new) user=tester dbname=$TEST_ID"
    serve worker --db "$both" --lease 2m -- each 'await go'
    wait_until has_lines 1 runs
    INBOX_DB=$(pg_url new)
    export INBOX_DB
    wait_until sql_is leased 'SELECT state FROM inbox.messages'

    # The old primary comes back, but read-only.
    pg_stop old
    touch "$(pg_dir old)/standby.signal"
    pg_start old
    touch go
    wait_until grep -qi read-only worker.err
    sql_is leased 'SELECT state FROM inbox.messages'

    pg_promote new
    put_one later
    wait_until prints "m1:done later:done" fates
    assert_equal "$(ran)" "m1 later"
}

@test "a server's odd defaults change nothing" {
    super_sql <<-END
		ALTER DATABASE $TEST_ID SET default_transaction_isolation = serializable;
		ALTER DATABASE $TEST_ID SET search_path = '';
		ALTER DATABASE $TEST_ID SET TimeZone = 'Asia/Kathmandu';
		ALTER DATABASE $TEST_ID SET DateStyle = 'SQL, DMY';
		ALTER DATABASE $TEST_ID SET IntervalStyle = iso_8601;
		ALTER DATABASE $TEST_ID SET client_encoding = LATIN1;
		ALTER DATABASE $TEST_ID SET standard_conforming_strings = off;
		ALTER DATABASE $TEST_ID SET bytea_output = escape;
		ALTER DATABASE $TEST_ID SET lock_timeout = 1;
		ALTER DATABASE $TEST_ID SET idle_session_timeout = '300ms';
	END
    for worker in one two; do
        serve "$worker" --stream -- each '((attempt > 1)) || say "\"error\":\"€\\\\\""'
    done
    put 200 '"key":"€&"'
    wait_until prints done=200 depths
    assert_equal "$(field m1 '.errors[0].error')" "€\\"
    assert_equal "$(count_lines runs)" 400
}

@test "the listening connection is read while every handler is busy" {
    use_postgres own
    put 1
    serve worker --poll 1h --lease 1h -- each 'await go'
    wait_until has_lines 1 runs
    wait_until sql_is t 'SELECT seen_at > started_at FROM inbox.worker'
    sql "SELECT count(pg_notify('inbox', n || repeat('x', 7000))) FROM generate_series(1, 5000) n"
    wait_until sql_is 0 'SELECT pg_notification_queue_usage()'
    touch go
    wait_until prints m1:done fates
    put_one heard
    wait_until prints done=2 depths
}
