#!/usr/bin/env bats
# An application's open transaction delays nobody but a writer of the same id.

load store

setup() {
    common_setup
    inbox-ctl migrate
}

# open_with ID [MEMBERS]: the session `app` accepts a message, and does not commit.
open_with() {
    session app
    ask app "BEGIN; $(accept_call "$@")"
}

# Fail rather than hang if the command waits for the application.
promptly() {
    timeout -k 2 8 "$@"
}

ingest_promptly() {
    echo "{\"id\":\"$1\",\"payload\":0${2:+,$2}}" | promptly inbox-ingest
}

@test "an open transaction with a key delays no worker, no ingest and no other call" {
    put 2 '"key":"k&"'
    open_with slow '"key":"k1"'
    ingest_promptly ingested '"key":"k1"'
    promptly psql -XAtq "$INBOX_DB" -c "$(accept_call quick '"key":"k1"')"
    promptly inbox-process --drain -- each
    ask app 'COMMIT;'
    drain -- each
    assert_equal "$(cut -d ' ' -f 1,2 runs | xargs)" "m1 1 m2 1 ingested 1 quick 1 slow 1"
}

@test "an open transaction in a new inbox delays nobody" {
    open_with slow
    promptly psql -XAtq "$INBOX_DB" -c "$(accept_call quick)"
    ingest_promptly ingested
    promptly inbox-ctl set on-conflict=drop
    promptly inbox-process --drain -- each
    promptly inbox-ctl drain
    ask app 'COMMIT;'
    assert_equal "$(fates)" "slow:ready quick:done ingested:done"
}

@test "an operator's commands do not wait for an open transaction with their key" {
    put 4 '"key":"k"'
    drain -- sh -c 'exit 65' 2>/dev/null
    open_with slow '"key":"k"'
    promptly inbox-ctl cancel --id m2
    promptly inbox-ctl erase --id m3
    promptly inbox-dlq retry --id m1
    promptly inbox-dlq purge --id m2
    ask app 'COMMIT;'
    drain -- each
    assert_equal "$(ran)" "m1 m4 slow"
}

# bats test_tags=slow
@test "transactions that accept the same keys in opposite orders do not deadlock" {
    for level in 'READ COMMITTED' 'REPEATABLE READ' SERIALIZABLE; do
        enter "$level"
        session one
        session two
        ask one "BEGIN ISOLATION LEVEL $level; $(accept_call a '"key":"x"')"
        ask two "BEGIN ISOLATION LEVEL $level; $(accept_call b '"key":"y"')"
        ask one "$(accept_call c '"key":"y"') $(accept_call d)"
        ask two "$(accept_call e '"key":"x"') $(accept_call f)"
        ask two 'COMMIT;'
        ask one 'COMMIT;'
        drain -- each
        assert_equal "$(depths) $(counter accepted)" "done=6 6"
    done
}

# bats test_tags=slow
@test "a batch that waits for an application's id holds neither its keys nor its other ids" {
    put_one first '"key":"k"'
    open_with same
    printf '{"id":"%s","key":"k","payload":0}\n' other same last >input
    start ingester inbox-ingest --print receipts input
    wait_until sql_is 1 "SELECT count(*) FROM pg_locks WHERE waitstart < now() - interval '300ms'
                         AND pid IN (SELECT pid FROM pg_stat_activity WHERE datname = current_database())"
    promptly inbox-process --drain -- each
    ingest_promptly beside '"key":"k"'
    ask app "$(accept_call other) COMMIT;"
    finish ingester
    assert_equal "$(jq -r .outcome ingester.out | xargs)" "duplicate duplicate accepted"
    drain -- each
    assert_equal "$(depths)" done=5
}

# bats test_tags=slow
@test "a batch waits for an application that has the same conflict open, and keeps it once" {
    echo '{"id":"a","payload":"first"}' | inbox-ingest
    open_with a
    echo '{"id":"a","key":"k","payload":0}' >input
    start ingester inbox-ingest input
    wait_until prints 1 waiting_for PgSleep
    ingest_promptly beside '"key":"k"'
    ask app 'COMMIT;'
    finish ingester
    assert_equal "$status $(depths) $(counter conflict)" "0 dead=1 ready=2 2"
}

# bats test_tags=slow
@test "an open transaction that has folded the counters delays no other, and nothing is miscounted" {
    many() {
        # The inboxes take turns, so that each message writes a count of its own.
        echo "SELECT count(inbox.accept('default', envelope) || inbox.accept('other', envelope))
              FROM generate_series(1, 1100) n,
                   json_build_object('id', '$1' || n, 'key', 'k', 'payload', n) envelope;"
    }
    sql "$(many a)"
    session app
    ask app "BEGIN; $(many b)"
    promptly psql -XAtq "$INBOX_DB" -c "$(many c)"
    assert_equal "$(counter accepted)" 2200
    ask app 'COMMIT;'
    assert_equal "$(counter accepted) $(depths)" "3300 blocked=3299 ready=1"
}

@test "a statement of --sql may accept messages into its own key" {
    put 3 '"key":"k"'
    drain --sql "SELECT inbox.accept('default', json_build_object(
                     'id', 'after-' || (\$1->>'id'), 'key', 'k', 'payload', 0))
                 WHERE \$1->>'id' LIKE 'm%'"
    assert sql_is "m1 m2 m3 after-m1 after-m2 after-m3" \
        "SELECT string_agg(id, ' ' ORDER BY done_at) FROM inbox.messages WHERE state = 'done'"
}

# bats test_tags=slow
@test "applications, an ingester and workers that share ten keys keep each in order, with no deadlock" {
    cat >script <<-'END'
		\set a random(0, 9)
		\set b random(0, 9)
		BEGIN;
		SELECT inbox.accept('default', json_build_object('id', gen_random_uuid(), 'key', :a, 'payload', 0));
		SELECT inbox.accept('default', json_build_object('id', gen_random_uuid(), 'key', :b, 'payload', 0));
		COMMIT;
	END
    sql 'CREATE TABLE handled (nth serial, id text, key text)'
    for worker in one two; do
        serve "$worker" --sql "INSERT INTO handled (id, key) VALUES (\$1->>'id', \$1->>'key')"
    done
    start applications pgbench -n -c 6 -t 40 -f script "$INBOX_DB"
    for n in $(seq 30); do
        members="\"key\":\"$((n / 10))\""
        if ((n % 2)); then accept "n$n" "$members"; else put_one "n$n" "$members"; fi
    done
    finish applications
    wait_until prints done=510 depths
    stop one
    stop two
    await_statistics
    assert sql_is 0 'SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()'
    assert sql_is "$(seq -f n%g 30 | xargs)" \
        "SELECT string_agg(id, ' ' ORDER BY key, nth) FROM handled WHERE id LIKE 'n%'"
}
