#!/usr/bin/env bats
# --sql with --batch-size: many runs of the statement in one transaction.
# shellcheck disable=SC2016,SC2034

load helpers

setup() {
    common_setup
    WAY=(--batch-size 100 --batch-wait 50ms)
    sql 'CREATE TABLE effect (n serial, id text, xact bigint DEFAULT txid_current());
         CREATE SEQUENCE runs'
}

APPLY='CALL apply($1)'

# define CODE: apply() counts its run, makes its effect, and runs this, with the payload in `p`.
define() {
    sql "CREATE OR REPLACE PROCEDURE apply(e json) LANGUAGE plpgsql AS \$\$
         DECLARE p integer := e->>'payload';
         BEGIN PERFORM nextval('runs'); INSERT INTO effect (id) VALUES (e->>'id'); $1 END \$\$"
}

effects() {
    sql "SELECT string_agg(id, ' ' ORDER BY n) FROM effect"
}

runs() {
    sql 'SELECT last_value FROM runs'
}

transactions() {
    sql 'SELECT count(DISTINCT xact) FROM effect'
}

each_once() {
    sql_is "$1|$1" 'SELECT count(*), count(DISTINCT id) FROM effect'
}

sleepers() {
    sql "SELECT count(*) FROM pg_stat_activity
         WHERE datname = current_database() AND wait_event = 'PgSleep'"
}

@test "a batch is one transaction, with a run for each message, in order" {
    define ''
    put 250
    run -0 drain --lease-size 300 --sql "$APPLY"
    assert_output ""
    assert_equal "$(effects)" "$(seq -f m%g -s ' ' 250)"
    assert_equal "$(depths) $(runs) $(transactions)" "done=250 250 3"
}

@test "a batch of large messages takes several transactions" {
    define ''
    put 10 "\"headers\":{\"a\":\"$(printf %030000d 0)\"}"
    drain --sql "$APPLY"
    assert_equal "$(depths) $(runs) $(transactions)" "done=10 10 2"
}

@test "a partial batch waits for --batch-wait, and --group-by keeps tenants apart" {
    define ''
    serve worker --batch-size 4 --batch-wait 1h --group-by tenant --sql "$APPLY"
    put_for a 3
    put_for b 4
    wait_until prints "done=4 leased=3" depths
    put_one last '"tenant":"a"'
    wait_until prints done=8 depths
    assert_equal "$(effects) $(transactions)" "b1 b2 b3 b4 a1 a2 a3 last 2"
}

@test "failures at the start, in the middle and at the end fail their own messages" {
    define "IF p IN (1, 40, 41, 77, 100) THEN RAISE 'not %', p; END IF;"
    put 100
    drain --max-attempts 1 --sql "$APPLY" 2>/dev/null
    assert_equal "$(depths) $(counter failed)" "dead=5 done=95 5"
    assert_equal "$(effects)" "$(seq -f m%g 100 | grep -vxE 'm(1|40|41|77|100)' | paste -sd ' ')"
    assert_regex "$(field m77 '.errors[0].error')" 'not 77'
    sql_is 1 'SELECT max(attempt) FROM inbox.messages'
    assert [ "$(runs)" -le 205 ]
}

# bats test_tags=slow
@test "the cost stays linear when all fail, or every other, in a run or at the commit" {
    sql 'CREATE TABLE parent (n int PRIMARY KEY);
         CREATE TABLE child (n int REFERENCES parent DEFERRABLE INITIALLY DEFERRED)'
    for failure in "RAISE 'no'" 'INSERT INTO child VALUES (p)'; do
        for every in 1 2; do
            enter "single $every ${failure%% *}"
            sql 'TRUNCATE effect; ALTER SEQUENCE runs RESTART'
            define "IF p % $every = 0 THEN $failure; END IF;"
            put 200
            drain --batch-size 200 --max-attempts 1 --sql "$APPLY" 2>/dev/null
            assert_equal "$(counter dead_lettered)" $((200 / every))
            each_once $((200 - 200 / every))
            assert [ "$(runs)" -le 900 ]
        done
    done
}

@test "a constraint between two messages fails the later, whether it is deferred or not" {
    for when in IMMEDIATE DEFERRED; do
        enter "batch $when"
        sql "TRUNCATE effect; CREATE TABLE $when (n int UNIQUE DEFERRABLE INITIALLY $when)"
        define "INSERT INTO $when VALUES (p);"
        printf '{"id":"%s","payload":%s}\n' a 1 b 2 c 3 d 1 e 4 | inbox-ingest
        drain --max-attempts 1 --sql "$APPLY" 2>/dev/null
        assert_equal "$(fates) $(effects)" "a:done b:done c:done d:attempts e:done a b c e"
    done
}

@test "what one run leaves in the transaction is seen by the next, and fails no message" {
    define 'CREATE TEMP TABLE scratch () ON COMMIT DROP;'
    put 20
    drain --max-attempts 1 --sql "$APPLY"
    assert_equal "$(depths) $(transactions)" "done=20 20"

    enter batch
    sql 'TRUNCATE effect'
    put 3
    drain --sql "INSERT INTO effect (id) SELECT set_config('app.ids',
                     concat(current_setting('app.ids', true), \$1->>'id'), true)"
    assert_equal "$(effects)" "m1 m1m2 m1m2m3"
}

@test "a serialization failure that does not come again costs no attempt" {
    define "IF currval('runs') = 5 THEN RAISE serialization_failure; END IF;"
    put 10
    drain --max-attempts 1 --sql "$APPLY"
    assert_equal "$(depths) $(counter failed)" "done=10 0"
    each_once 10
}

# bats test_tags=slow
@test "batches that deadlock cost no attempt" {
    sql 'CREATE TABLE account (n int, total int); INSERT INTO account VALUES (0, 0), (1, 0)'
    define 'UPDATE account SET total = total + 1 WHERE n = p / 2 % 2; PERFORM pg_sleep(0.5);'
    put 4
    drain -j 2 --batch-size 2 --lease-size 4 --max-attempts 1 --sql "$APPLY"
    assert_equal "$(depths) $(counter failed)" "done=4 0"
    sql_is $'2\n2' 'SELECT total FROM account'
    assert [ "$(runs)" -gt 4 ]
}

# bats test_tags=slow
@test "--timeout is for each run, and not for the batch" {
    define 'PERFORM pg_sleep(0.4);'
    put 8
    run -0 drain --timeout 1s --sql "$APPLY"
    assert_output ""
    assert_equal "$(depths) $(runs) $(transactions)" "done=8 8 1"
}

# bats test_tags=slow
@test "--timeout fails the run that hangs, and no neighbour" {
    define 'PERFORM pg_sleep(100) WHERE p = 2;'
    put 3
    drain --timeout 1s --max-attempts 1 --sql "$APPLY"
    assert_equal "$(fates) $(effects)" "m1:done m2:attempts m3:done m1 m3"
}

@test "a run that ends the connection is found, and no neighbour fails" {
    define 'PERFORM pg_terminate_backend(pg_backend_pid()) WHERE p = 7;'
    put 20
    serve worker --max-attempts 1 --sql "$APPLY"
    wait_until prints "dead=1 done=19" depths
    assert_equal "$(field m7 .reason) $(counter failed)" "crashed 1"
    each_once 19
}

@test "a message whose run misses a table waits, and the others commit" {
    define 'IF p = 2 THEN INSERT INTO nowhere VALUES (p); END IF;'
    put 3
    run -78 drain --max-attempts 1 --sql "$APPLY"
    assert_equal "$(effects) $(depths) $(counter failed)" "m1 m3 done=2 ready=1 0"
}

# bats test_tags=slow
@test "a service's batch waits for the statement's table" {
    serve worker --max-attempts 1 --sql "INSERT INTO effect (id) VALUES (\$1->>'id')"
    wait_until has_workers 1
    sql 'ALTER TABLE effect RENAME TO away'
    put 20
    wait_until grep -q 'cannot be run' worker.err
    sql 'ALTER TABLE away RENAME TO effect'
    wait_until prints done=20 depths
    each_once 20
}

# bats test_tags=slow
@test "a message that is cancelled or erased has no effect, and the others run again" {
    define "PERFORM pg_sleep(200) WHERE p = 2 AND e->>'attempt' = '1';"
    for command in 'cancel --running' erase; do
        enter "batch ${command%% *}"
        sql 'TRUNCATE effect'
        # The batch fills its transaction, so that the server has not read all of it.
        put 10 "\"headers\":{\"a\":\"$(printf %030000d 0)\"}"
        serve worker --max-attempts 1 --sql "$APPLY"
        wait_until prints 1 sleepers
        # shellcheck disable=SC2086
        inbox-ctl $command --id m3
        wait_until prints 0 sleepers
        wait_until each_once 9
        assert_equal "$(effects) $(counter failed)" "m1 m2 m4 m5 m6 m7 m8 m9 m10 0"
    done
}

@test "shutdown rolls a batch back at the end of the grace" {
    define 'PERFORM pg_sleep(200) WHERE p = 3;'
    put 5
    serve worker --grace 100ms --sql "$APPLY"
    wait_until prints 1 sleepers
    stop worker
    assert_equal "$status $(counter failed) $(depths) $(effects)" "0 0 ready=5 "
}

# bats test_tags=slow
@test "a batch whose lease is lost does not commit" {
    define "PERFORM pg_sleep(5) WHERE p = 3 AND e->>'attempt' = '1';"
    put 5
    serve first --lease 1s --sql "$APPLY"
    wait_until prints 1 sleepers
    kill -STOP "$(pid_of first)"
    serve second --sql "$APPLY"
    wait_until prints done=5 depths
    wait_until prints 0 sleepers
    kill -CONT "$(pid_of first)"
    stop first
    each_once 5
}

# bats test_tags=slow
@test "commits whose answers are lost repeat no effect, and fail no message" {
    define ''
    put 300
    start_proxy --lose 0.2
    serve worker --db "$PROXIED" --lease 2m --batch-size 5 --max-attempts 1 --sql "$APPLY"
    wait_until -t 120 prints done=300 depths
    each_once 300
    has_lines 5 proxy.out
}

# bats test_tags=slow
@test "effects happen exactly once through kill -9" {
    define 'PERFORM pg_sleep(0.001);'
    put 2000
    has_grown() {
        (($(sql 'SELECT count(*) FROM effect') > before))
    }
    for _ in 1 2 3 4; do
        before=$(sql 'SELECT count(*) FROM effect')
        serve worker --lease 2s --lease-size 100 --batch-size 20 -j 2 --sql "$APPLY"
        wait_until has_grown
        stop worker KILL
    done
    serve worker --sql "$APPLY"
    wait_until -t 60 prints done=2000 depths
    each_once 2000
    was_redelivered
}

@test "a failure holds back the later messages of its key, and no others" {
    define "IF p = 2 THEN RAISE 'no'; END IF;"
    printf '{"id":"%s","key":"%s","payload":%s}\n' a1 a 1 b1 b 1 a2 a 2 b2 b 1 a3 a 1 b3 b 1 |
        inbox-ingest
    drain --max-attempts 1 --sql "$APPLY" 2>/dev/null
    assert_equal "$(fates)" "a1:done b1:done a2:attempts b2:done a3:blocked b3:done"
    each_once 4
}

@test "--before, --immediate-retries, --rate and --spans apply" {
    define "IF p = 3 AND e->>'attempt' = '1' THEN RAISE 'not yet'; END IF;"
    put 4
    drain --batch-size 4 --rate 4/200ms --immediate-retries 1 --max-attempts 1 --spans spans \
        --before 'sh -c "[ $INBOX_MESSAGE_ID != m2 ] || exit 99"' --sql "$APPLY"
    assert_equal "$(effects) $(depths)" "m1 m4 m3 done=4"
    prints 4 jq -r '.. | select(.key? == "messaging.batch.message_count").value.intValue' spans
}

@test "the runs may accept messages" {
    put 5
    drain --sql "SELECT inbox.accept('next', json_build_object(
                     'id', \$1->>'id', 'key', 'k', 'payload', 10 / ((\$1->>'payload')::int - 3)))" \
        --max-attempts 1 2>/dev/null
    assert_equal "$(sent next)" "m1 m2 m4 m5"
}

@test "a key's messages share a transaction with no option, and its first failure stops it" {
    define "IF p = 4 THEN RAISE 'no'; END IF;"
    put 3 '"key":"k"'
    drain --sql "$APPLY"
    sql_is 1 'SELECT count(DISTINCT xact) FROM effect'
    put_for a 6 '"key":"k"'
    put_for b 3 '"key":"k"'
    drain -j 2 --sql "$APPLY" --retry-delay 1h
    sql_is "a1 a2 a3" "SELECT string_agg(id, ' ' ORDER BY n) FROM effect WHERE id LIKE 'a%'"
    assert_equal "$(depths); $(field a4 .state) $(field a5 .attempt)" \
        "blocked=2 done=9 retrying=1; retrying 0"
}

@test "a key goes on, in order and once, after a transaction of its run is cut off" {
    define "IF p = 6 AND (e->>'attempt')::int = 1 THEN
                PERFORM pg_terminate_backend(pg_backend_pid()); END IF;"
    put 12 '"key":"k"'
    drain --batch-size 4 --lease-size 12 -j 2 --sql "$APPLY"
    assert_equal "$(effects); $(depths)" "$(seq -f m%g -s ' ' 12); done=12"
}
