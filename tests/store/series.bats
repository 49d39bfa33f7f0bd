#!/usr/bin/env bats
# A transaction that accepts many messages counts them in one row.

load store

setup() {
    common_setup
    inbox-ctl migrate
}

# many PREFIX COUNT: a statement that accepts so many messages.
many() {
    echo "SELECT count(inbox.accept('$INBOX_NAME', json_build_object('id', '$1' || n, 'payload', n)))
          FROM generate_series(1, $2) n;"
}

@test "a series writes one count however long it is, also for a role with no rights to the tables" {
    make_role app
    sql "GRANT USAGE ON SCHEMA inbox TO ${TEST_ID}_app;
         GRANT EXECUTE ON FUNCTION inbox.accept TO ${TEST_ID}_app"
    as_role app sql <<<"$(many a 500)"
    assert_equal "$(tallied accepted) $(sql 'SELECT count(*) FROM inbox.tally')" "500 1"
}

@test "duplicates and what is rolled back are not counted as accepted" {
    sql <<-END
		BEGIN; $(many undone 5) ROLLBACK;
		BEGIN;
		SAVEPOINT s; $(many undone 5) ROLLBACK TO s;
		$(many a 1)
		SAVEPOINT s; $(many undone 5) ROLLBACK TO s;
		$(many a 4)
		SAVEPOINT s; $(many undone 5) SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO s;
		SAVEPOINT s; $(many b 3) RELEASE s;
		COMMIT;
		$(many c 2)
	END
    assert_equal "$(depths) $(tallied accepted) $(tallied duplicate)" "ready=9 9 1"
}

@test "each inbox of a transaction gets its own count, whenever constraints are checked" {
    sql <<-END
		BEGIN; SET CONSTRAINTS ALL IMMEDIATE;
		$(many a 3) $(INBOX_NAME=other many a 40) $(many b 3)
		SET CONSTRAINTS ALL IMMEDIATE;
		$(many c 3)
		SET CONSTRAINTS ALL IMMEDIATE;
		$(INBOX_NAME=other many b 3) $(many d 3)
		COMMIT;
	END
    assert_equal "$(tallied accepted) $(INBOX_NAME=other tallied accepted)" "12 43"
}

@test "the count is whole when the application resets its settings before the commit" {
    sql <<<"BEGIN; $(many a 5) RESET ALL; $(many b 3) RESET ALL; COMMIT;"
    assert_equal "$(depths) $(tallied accepted)" "ready=8 8"
}

@test "a series goes on when its own duplicates have folded its count" {
    sql <<<"BEGIN; $(many a 100) $(many a 103) COMMIT;"
    assert_equal "$(tallied accepted) $(tallied duplicate)" "103 100"
}

# bats test_tags=slow
@test "a message costs the same however long its series already is" {
    early=$(buffers_of "$(many b 10)" "BEGIN; $(many a 1000)")
    late=$(buffers_of "$(many b 10)" "BEGIN; $(many a 15000)")
    assert [ "$late" -lt $((early * 2)) ]
}

@test "the series of serializable transactions do not conflict" {
    for name in one two; do
        session $name
        ask $name "BEGIN ISOLATION LEVEL SERIALIZABLE; $(many $name 3)"
    done
    ask one "$(many one_more 3)"
    ask two "$(many two_more 3) COMMIT;"
    ask one 'COMMIT;'
    assert_equal "$(tallied accepted)" 12
}

# bats test_tags=slow
@test "a series is counted when it is prepared, and in a session that fires no triggers" {
    use_postgres own max_prepared_transactions=1
    inbox-ctl migrate
    sql <<<"BEGIN; $(many a 5) PREPARE TRANSACTION 'a'; COMMIT PREPARED 'a';"
    super_sql <<<"SET session_replication_role = replica; $(many b 5)"
    assert_equal "$(tallied accepted)" 10
}

@test "no message that is accepted during a drain is marked ready" {
    put_one early
    sql "SELECT inbox.set_state('default', 'draining')"
    sql "$(many late 5)"
    assert sql_is 1 'SELECT count(*) FROM inbox.ticket WHERE ready'
    assert_equal "$(tallied accepted)" 6
}
