#!/usr/bin/env bats
# The NOTIFY with which an application's commit wakes the workers.

load store

listen() {
    inbox-ctl migrate
    session listener
    ask listener 'LISTEN inbox;'
}

# The payloads that the listener has had.
heard() {
    ask listener 'SELECT;'
    sed -n 's/.*notification "inbox" with payload "\(.*\)" received.*/\1/p' listener.out | xargs
}

@test "a commit sends one for each inbox, and a duplicate or a rollback sends none" {
    listen
    sql "BEGIN; $(accept_call a) $(accept_call b '"key":"k"') $(INBOX_NAME=other accept_call a) COMMIT"
    sql "$(accept_call a)"
    sql "BEGIN; $(accept_call c) ROLLBACK"
    sql "BEGIN; SAVEPOINT s; $(accept_call c) ROLLBACK TO s; COMMIT"
    assert_equal "$(heard)" "default other"
}

@test "each commit of a session sends one, also for a role with no rights but to the function" {
    listen
    make_role app
    sql "GRANT USAGE ON SCHEMA inbox TO ${TEST_ID}_app;
         GRANT EXECUTE ON FUNCTION inbox.accept TO ${TEST_ID}_app"
    as_role app sql <<<"$(accept_call a) $(accept_call b '"key":"k"') $(accept_call c)"
    assert_equal "$(heard)" "default default default"
}

@test "with inbox.notify off, none is sent" {
    listen
    sql <<-END
		SET inbox.notify = off; $(accept_call a) RESET inbox.notify;
		BEGIN; SET LOCAL inbox.notify = off; $(accept_call b '"key":"k"') COMMIT;
		BEGIN; $(accept_call c) SET LOCAL inbox.notify = off; COMMIT;
		$(INBOX_NAME=other accept_call d)
	END
    assert_equal "$(heard) $(depths)" "other ready=3"
}

@test "an open transaction does not silence the others, even with its constraints immediate" {
    listen
    session app
    ask app "BEGIN; SET CONSTRAINTS ALL IMMEDIATE; $(accept_call a) SET CONSTRAINTS ALL IMMEDIATE;"
    assert sql_is 0 "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
                     WHERE locktype = 'advisory' AND datname = current_database()"
    accept b
    assert_equal "$(heard)" default
    ask app 'COMMIT;'
    assert_equal "$(heard)" "default default"
}

# bats test_tags=slow
@test "commits do not wait for one that is sending its NOTIFY" {
    standbys() {
        super_sql <<<"ALTER SYSTEM SET synchronous_standby_names = '$1'; SELECT pg_reload_conf();"
        wait_until sql_is "$1" 'SHOW synchronous_standby_names'
    }
    several_have_committed() {
        (($(waiting_for SyncRep) > 1))
    }
    use_postgres own
    listen
    standbys absent
    # They reach their commits together, and those that get through wait there for the standby.
    at=$(sql "SELECT now() + interval '2 seconds'")
    for n in 1 2 3 4 5 6; do
        session "app$n"
        tell "app$n" "BEGIN; $(accept_call "m$n") SELECT pg_sleep_until('$at'); COMMIT;"
    done
    wait_until -t 10 several_have_committed
    standbys ''
    wait_until prints ready=6 depths
    assert_regex "$(heard)" '^default'
}

# bats test_tags=slow
@test "a transaction that has accepted messages can be prepared, and delays nobody while it is" {
    use_postgres own max_prepared_transactions=4
    listen
    sql <<-END
		BEGIN; $(accept_call a '"key":"k"') PREPARE TRANSACTION 'a';
		BEGIN; SET CONSTRAINTS ALL IMMEDIATE; $(accept_call b) prepare /* it */ transaction 'b';
		BEGIN; SET LOCAL inbox.notify = off; $(accept_call c) PREPARE TRANSACTION 'c';
	END
    printf '%s\n' 'BEGIN;' "$(accept_call d | sed 's/:/: /g')" "PREPARE TRANSACTION 'd';" >script
    pgbench -n -M extended -t 1 -f script "$INBOX_DB"
    accept e '"key":"k"'
    assert_equal "$(heard)" default
    drain -- each
    sql <<<"COMMIT PREPARED 'a'; ROLLBACK PREPARED 'b'; COMMIT PREPARED 'c'; COMMIT PREPARED 'd';"
    drain -- each
    assert_equal "$(ran)" "e a c d"
}

@test "an idle worker is woken by an application's commit" {
    serve worker --poll 1h -- each
    wait_until has_workers 1
    for id in a b c; do
        accept "$id" '"key":"k"'
        wait_until grep -q "^$id " runs
    done
}
