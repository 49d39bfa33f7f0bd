#!/usr/bin/env bats
# Only a heartbeat says how long a lease lasts, and only the latest word says whether to start.
# bats file_tags=slow
# shellcheck disable=SC2016

load ../process/helpers

@test "with one connection allowed nothing starts, the log says why, and a second mends it" {
    put 3
    make_role lone "CONNECTION LIMIT 1 IN ROLE tester"
    as_role lone serve worker --lease 3s -- each 'sleep 4'
    wait_until grep -q 'until a heartbeat works.*too many connections' worker.err
    wait_until prints ready=3 depths
    wait_until has_lines 4 worker.err
    assert [ ! -e runs ]
    super_sql "ALTER ROLE ${TEST_ID}_lone CONNECTION LIMIT 2"
    wait_until prints "done" field m1 .state
    assert_equal "$(attempts_of m1)" 1
}

@test "a run that ends by itself exits 69 if no heartbeat works, and spends no attempt" {
    put 3
    make_role lone "CONNECTION LIMIT 1 IN ROLE tester"
    run -69 as_role lone drain -- each
    assert_line --index -1 --regexp 'until a heartbeat works.*too many connections'
    assert_equal "$(depths) $(messages | jq '.attempt // 0' | uniq)" "ready=3 0"
    assert [ ! -e runs ]
}

# The triggers leave the row that an earlier join would, if its answer was lost and it was repeated.
@test "a join promises no time: nothing starts on a lease that the database may have ended" {
    put 1
    sql <<-'SQL'
		CREATE FUNCTION age() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		    IF TG_OP = 'UPDATE' THEN RAISE 'no heartbeat'; END IF;
		    NEW.expires_at := NEW.expires_at - interval '25s';
		    RETURN NEW;
		END $$;
		CREATE TRIGGER age BEFORE INSERT OR UPDATE ON inbox.worker FOR EACH ROW EXECUTE FUNCTION age();
	SQL
    serve worker -v -- each 'await go'
    wait_until has_lines 3 worker.err
    assert [ ! -e runs ]
    sql 'DROP TRIGGER age ON inbox.worker'
    touch go
    wait_until prints m1:done fates
    assert_equal "$(attempts_of m1)" 1
}

@test "messages whose lease is answered after a pause do not start" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        inbox-ctl pause
        serve worker --lease 1h -- each
        wait_until sql_is t "SELECT seen_at > started_at FROM inbox.worker WHERE inbox = '$way'"
        # The lease commits, and the reading of its messages waits for the lock.
        PGAPPNAME=locker start locker sql 'BEGIN; LOCK inbox.message; SELECT pg_sleep(200)'
        wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                             WHERE datname = current_database() AND wait_event = 'PgSleep'"
        sql "SELECT inbox.set_state('$way', 'running')"
        wait_until sql_is 1 "SELECT count(*) FROM inbox.lease WHERE inbox = '$way'"
        before=$(sql 'SELECT now()')
        start pause inbox-ctl pause
        wait_until sql_is t "SELECT seen_at > '$before' FROM inbox.worker WHERE inbox = '$way'"
        sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE datname = current_database() AND application_name = 'locker'"
        finish pause
        assert_equal "$status $(fates)" "0 m1:ready"
        assert [ ! -e runs ]
    done
}

# In these two, the large part needs twice the time of a lease to cross the link.
@test "the heartbeat runs while a worker's first message is on its way" {
    jq -nc '{id: "large", payload: ("x" * 3000000)}' | inbox-ingest
    start_proxy --megabits 4
    serve worker --db "$PROXIED" --lease 3s -- wc -c
    wait_until prints done=1 depths
    assert_equal "$(messages | jq .attempt) $(<worker.err)" "1 "
}

@test "the heartbeat runs while a worker's last results are on their way" {
    put 12
    start_proxy --megabits 1
    serve worker -v --db "$PROXIED" --lease 3s --grace 60s --batch-size 12 --verdict-fd 1 -- sh -c '
        touch started; until [ -e go ]; do sleep 0.05; done; jq -c "$0"' \
        '{seq, result: ("x" * 62500)}'
    wait_until test -e started
    kill "$(pid_of worker)"
    wait_until grep -q stopping worker.err
    touch go
    finish worker
    assert_equal "$status $(depths) $(sql 'SELECT count(*) FROM inbox.result')" "0 done=12 12"
}
