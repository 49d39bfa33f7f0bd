#!/usr/bin/env bats
# Messages that come one at a time while a snapshot is held, and the bookmark that a lease then keeps.
# bats file_tags=slow

load store

setup() {
    common_setup
    inbox-ctl migrate
}

hold_snapshot() {
    session holder
    ask holder 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id();'
}

# pass_through FIRST LAST: a statement that accepts, leases and finishes these, each by itself. Every
# other one has a key.
pass_through() {
    cat <<-SQL
		SET synchronous_commit = off;
		DO \$\$ BEGIN FOR n IN $1..$2 LOOP
		    PERFORM inbox.accept('default', json_build_object(
		        'id', 'm' || n, 'payload', 0, 'key', CASE n % 2 WHEN 0 THEN 'k' || n END));
		    COMMIT;
		    PERFORM inbox.lease_due($WORKER, n + 1, 'default', NULL, NULL, false, 10, 1 << 30);
		    PERFORM inbox.settle($WORKER, NULL, ARRAY[serial], seqs, '{}', ARRAY[lower(seqs)],
		                         '{}', '{}', '{}', NULL)
		    FROM inbox.lease WHERE worker = $WORKER AND serial = n + 1;
		    COMMIT;
		END LOOP; END \$\$;
	SQL
}

# lease [COUNT]: in the session `worker`.
lease() {
    ask worker "SELECT FROM $(lease_call "${1-10}");"
}

has_bookmark() {
    ask worker "SELECT coalesce(current_setting('inbox.bookmark', true), '') <> '';"
    [[ $(tail -2 worker.out | head -1) == t ]]
}

# The session `worker` has a bookmark, and nothing is ready.
begin_with_bookmark() {
    hold_snapshot
    join_worker
    session worker
    ask worker "$(pass_through 1 300)"
    assert has_bookmark
}

# cost_after FIRST LAST [MEMBERS]: the buffers of the lease that follows these messages. A bookmark
# may lapse at any time, so the last three begin a new one.
cost_after() {
    buffers_of "SELECT FROM $(lease_call 10)" "$(pass_through "$1" $(($2 - 3)))
        RESET inbox.bookmark; $(pass_through $(($2 - 2)) "$2") $(accept_call "last$2" "${3-}")"
}

@test "a lease reads as few buffers after 3,000 messages as after 500" {
    hold_snapshot
    join_worker
    early=$(cost_after 1 500)
    early_keyed=$(cost_after 501 510 '"key":"early"')
    late=$(cost_after 511 3000)
    late_keyed=$(cost_after 3001 3010 '"key":"late"')
    assert_equal "$(ids_in leased)" "last500 last510 last3000 last3010"
    assert [ "$late" -le 50 ]
    assert [ "$late" -le $((early + 10)) ]
    assert [ "$late_keyed" -le $((early_keyed + 20)) ]
}

@test "a settlement does not read the worker's earlier leases" {
    hold_snapshot
    join_worker
    settle="SELECT inbox.settle($WORKER, NULL, '{1}', '{[1,9999)}', '{}', NULL, '{}', '{}', '{}', NULL)"
    early=$(buffers_of "$settle" "$(pass_through 1 128) $settle;")
    late=$(buffers_of "$settle" "$(pass_through 129 2048) $settle;")
    assert [ "$late" -le $((early + 20)) ]
}

@test "a message that commits long after it was accepted is leased at once, by its priority" {
    session application
    ask application "BEGIN; SAVEPOINT inner_work; $(accept_call late '"priority":1')"
    begin_with_bookmark
    accept newer
    ask application 'COMMIT;'
    lease 1
    assert_equal "$(ids_in leased)" late
    lease 1
    assert_equal "$(ids_in leased)" "late newer"
}

@test "so is one that an old transaction accepts after the bookmark was made" {
    session application
    ask application 'BEGIN; SELECT pg_current_xact_id();'
    begin_with_bookmark
    ask application "$(accept_call late)"
    lease
    ask application 'COMMIT;'
    lease
    assert_equal "$(ids_in leased)" late
}

@test "and one that the lease's own transaction writes afterwards" {
    begin_with_bookmark
    ask worker 'BEGIN; SELECT pg_current_xact_id();'
    sql 'SELECT pg_current_xact_id()'
    lease
    ask worker "$(accept_call own) COMMIT;"
    lease
    assert_equal "$(ids_in leased)" own
}

@test "a lease that is rolled back leaves its message to the next" {
    begin_with_bookmark
    accept first
    ask worker "BEGIN; SELECT FROM $(lease_call 10); ROLLBACK;"
    lease
    assert_equal "$(ids_in leased)" first
}

@test "a message that another worker had locked is not forgotten" {
    begin_with_bookmark
    accept locked
    accept free
    session other
    ask other "BEGIN; SELECT FROM $(lease_call 1);"
    lease
    ask other 'ROLLBACK;'
    lease
    assert_equal "$(ids_in leased)" "locked free"
}

@test "a message with a key that commits late is found too" {
    session application
    ask application "BEGIN; $(accept_call late '"key":"k"')"
    begin_with_bookmark
    ask application 'COMMIT;'
    lease
    assert_equal "$(ids_in leased)" late
}

@test "an arrival whose key was locked is not forgotten" {
    begin_with_bookmark
    session other
    ask other "BEGIN; SELECT inbox.lock_key_rows('default', '{\"\"}', '{k}');"
    accept keyed '"key":"k"'
    lease
    lease
    assert_equal "$(ids_in leased)" ""
    ask other 'ROLLBACK;'
    lease
    assert_equal "$(ids_in leased)" keyed
}

@test "an old ticket is found when another session marks it ready" {
    put_one due '"delay":"1h"'
    begin_with_bookmark
    sql "UPDATE inbox.ticket SET due_at = now()"
    sql "SELECT FROM $(lease_call 0)"
    assert sql_is t 'SELECT ready FROM inbox.ticket'
    lease
    assert_equal "$(ids_in leased)" due
}

@test "and when another puts it back from parking" {
    put_one parked '"tenant":"t"'
    sql 'UPDATE inbox.ticket SET parked = true'
    begin_with_bookmark
    sql "INSERT INTO inbox.parked_tenant VALUES (now(), false, 'default', 't');
         SELECT inbox.unpark('default', 10)"
    lease
    assert_equal "$(ids_in leased)" parked
}

@test "one inbox's bookmark hides nothing in another, whose worker may share a pooled session" {
    INBOX_NAME=other put_one waiting
    begin_with_bookmark
    INBOX_NAME=other lease
    assert_equal "$(INBOX_NAME=other ids_in leased)" waiting
}

@test "a backlog that forms behind a bookmark is leased whole, with its tenants in turn" {
    begin_with_bookmark
    for id in a1 a2 a3 b1 b2; do
        accept "$id" "\"tenant\":\"${id:0:1}\""
    done
    lease 2
    assert_equal "$(ids_in leased)" "a1 b1"
    lease
    assert_equal "$(ids_in leased)" "a1 a2 a3 b1 b2"
}

@test "once the snapshot is gone, a bookmark that lapses is the last" {
    use_postgres own autovacuum=off # where no other test's transaction holds anything back
    inbox-ctl migrate
    begin_with_bookmark
    ask holder 'COMMIT;'
    ask worker "SELECT inbox.keep_bookmark(ROW(inbox, first_unseen, seen, 0))
                FROM unnest(ARRAY[current_setting('inbox.bookmark')::inbox.bookmark]);
                $(pass_through 301 900)"
    refute has_bookmark
}
