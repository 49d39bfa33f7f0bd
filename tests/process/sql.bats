#!/usr/bin/env bats
# --sql: a statement in the transaction that completes the message.
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    sql 'CREATE TABLE effect (n serial, id text, share integer)'
}

APPLY="INSERT INTO effect (id, share)
       SELECT e->>'id', 100 / (e->>'payload')::integer FROM (SELECT \$1::json AS e) given"

effects() {
    sql "SELECT string_agg(id, ' ' ORDER BY n) FROM effect"
}

@test "the statement gets each envelope, in order" {
    put 3
    run -0 drain --sql "$APPLY"
    assert_output ""
    assert_equal "$(effects) $(depths)" "m1 m2 m3 done=3"
}

@test "a procedure may take the envelope as json, jsonb or text, on the user's search path" {
    for type in json jsonb text; do
        sql "CREATE PROCEDURE apply_$type(e $type) LANGUAGE plpgsql
             AS \$\$ BEGIN INSERT INTO effect (id) VALUES (e::json->>'id'); END \$\$"
        put_one "it's $type"
        drain --sql "CALL apply_$type(\$1)"
    done
    assert_equal "$(effects)" "it's json it's jsonb it's text"
}

@test "one message's SQL error fails that message alone, and is its error" {
    put 50
    put_one zero
    seq 51 100 | sed 's/.*/{"id":"m&","payload":&}/' | inbox-ingest
    drain --max-attempts 2 --sql "$APPLY"
    assert_equal "$(depths)" "dead=1 done=100"
    assert_equal "$(field zero '[.reason, (.errors | length)]')" '["attempts",2]'
    assert_regex "$(field zero '.errors[0].error')" 'division by zero'
    sql_is '100|100' 'SELECT count(*), count(DISTINCT id) FROM effect'
}

@test "a constraint that is checked at the commit fails its message alone" {
    sql 'ALTER TABLE effect ADD UNIQUE (share) DEFERRABLE INITIALLY DEFERRED'
    printf '{"id":"%s","payload":%s}\n' a 1 b 2 c 1 d 4 | inbox-ingest
    drain --max-attempts 1 --sql "$APPLY"
    assert_equal "$(fates)" "a:done b:done c:attempts d:done"
    assert_equal "$(effects)" "a b d"
}

@test "a payload that jsonb refuses fails alone" {
    printf '{"id":"%s","payload":%s}\n' a 1 b '"\u0000"' c 1 | inbox-ingest
    drain --max-attempts 1 --sql 'SELECT $1::jsonb'
    assert_equal "$(fates)" "a:done b:attempts c:done"
}

@test "a statement that can never work is exit 78, and costs no message an attempt" {
    put 2
    for statement in 'SELEKT $1' 'INSERT INTO nowhere VALUES ($1)' 'SELECT $1, $2' 'SELECT $1; SELECT 2'; do
        run -78 drain --max-attempts 1 --sql "$statement"
    done
    assert_equal "$(depths) $(counter failed)" "ready=2 0"
}

@test "a procedure cannot commit apart from the completion" {
    sql 'CREATE PROCEDURE early(e json) LANGUAGE plpgsql
         AS $$ BEGIN INSERT INTO effect (id) VALUES (1); COMMIT; END $$'
    put 1
    drain --max-attempts 2 --sql 'CALL early($1)'
    assert_equal "$(effects)|$(depths)" "|dead=1"
}

# bats test_tags=slow
@test "a slow statement keeps its lease and runs once" {
    put 1
    serve worker --lease 2s --sql "$APPLY, pg_sleep(4)"
    wait_until prints m1:done fates
    sql_is '1|m1' 'SELECT n, id FROM effect'
}

# bats test_tags=slow
@test "--timeout fails a statement that hangs, and no neighbour" {
    put 3
    drain --timeout 1s --max-attempts 1 \
        --sql "$APPLY, pg_sleep(CASE e->>'id' WHEN 'm2' THEN 100 ELSE 0 END)"
    assert_equal "$(fates) $(effects)" "m1:done m2:attempts m3:done m1 m3"
}

@test "a statement that ends its own connection does not loop for ever" {
    put 3
    serve worker --lease 2s --max-attempts 2 \
        --sql "$APPLY WHERE CASE e->>'id' WHEN 'm2' THEN pg_terminate_backend(pg_backend_pid()) ELSE true END"
    wait_until -t 90 prints "dead=1 done=2" depths
    assert_equal "$(effects)" "m1 m3"
}

@test "shutdown cancels a statement at the end of the grace, with no effect and no failure" {
    put 1
    serve worker --grace 100ms --sql "$APPLY, pg_sleep(100)"
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE wait_event = 'PgSleep' AND datname = current_database()"
    stop worker
    assert_equal "$status $(counter failed) $(effects)" "0 0 "
    serve again --sql "$APPLY"
    wait_until -t 20 prints m1:done fates
    assert_equal "$(effects)" m1
}

@test "--immediate-retries and keys hold for a statement" {
    put 3 '"key":"k"'
    drain -j 4 --immediate-retries 1 --retry-delay 1h \
        --sql "$APPLY WHERE 1 / ((e->>'attempt')::integer - 1) > 0"
    assert_equal "$(effects) $(depths)" "m1 m2 m3 done=3"
}

# bats test_tags=slow
@test "effects happen exactly once through kill -9" {
    put 3000
    has_grown() {
        (($(sql 'SELECT count(*) FROM effect') > before))
    }
    for _ in 1 2 3 4 5 6; do
        before=$(sql 'SELECT count(*) FROM effect')
        serve worker --lease 2s --lease-size 40 --sql "$APPLY, pg_sleep(0.001)"
        wait_until has_grown
        stop worker KILL
    done
    assert [ "$before" -lt 3000 ]
    serve worker --sql "$APPLY"
    wait_until -t 60 prints done=3000 depths
    sql_is '3000|3000' 'SELECT count(*), count(DISTINCT id) FROM effect'
    was_redelivered
}
