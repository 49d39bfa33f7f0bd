#!/usr/bin/env bats
# Tenants take turns.

load helpers

# place_of ID: how many runs there were up to that one.
place_of() {
    awk -v id="$1" '$1 == id { print NR; exit }' runs
}

# bats test_tags=slow
@test "a small tenant's messages run among the first, behind a large one's backlog, in each way" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put_for big 3000
        put_for small 5
        drain --limit 30 -- each
        assert_equal "$(grep -c '^small' runs)" 5
    done
}

@test "the same holds for --sql and --to inbox:" {
    sql 'CREATE TABLE seen (id text)'
    for dispatcher in "--sql=INSERT INTO seen VALUES (\$1->>'id')" --to=inbox:next; do
        use_way "${dispatcher%%=*}"
        put_for big 3000
        put_for small 5
        drain --limit 30 "$dispatcher"
        assert_equal "$(messages --state "done" --tenant small | wc -l)" 5
    done
}

# bats test_tags=slow
@test "the turn is kept from one run to the next, and messages with no tenant are one tenant" {
    put 3
    put_for a 3
    put_for b 1
    put_for c 2
    for _ in $(seq 9); do
        drain --limit 1 -- each
    done
    assert_equal "$(ran)" "m1 a1 b1 c1 m2 a2 c2 m3 a3"
    assert sql_is 0 'SELECT count(*) FROM inbox.turn'
}

# bats test_tags=slow
@test "a message that arrives during a backlog gets the first free slot" {
    for tenant in a z; do
        enter "$tenant"
        put_for m 100
        # shellcheck disable=SC2016
        serve worker -- each 'await "go-$id"'
        wait_until has_lines 1 runs
        put_for "$tenant" 1
        sleep 0.3 # so that the pace is a slow one
        touch go-m1
        wait_until has_lines 2 runs
        assert_equal "$(ran)" "m1 ${tenant}1"
        touch "go-${tenant}1" go-m{2..100}
    done
}

# bats test_tags=slow
@test "priority comes before turns, and an urgent tenant does not disturb the turns below it" {
    put_for a 3
    put_for b 3
    put_for c 3
    for nth in 1 2 3 4; do
        put_one "z$nth" '"tenant":"z","priority":1'
        drain --limit 2 -- each
    done
    assert_equal "$(ran)" "z1 a1 z2 b1 z3 c1 z4 a2"
}

@test "within a tenant, the message that has been due longest is first" {
    put_for a 2
    put_one late '"tenant":"b","delay":"300ms"'
    put_one early '"tenant":"b"'
    wait_until prints ready=4 depths
    drain --lease-size 1 -- each
    assert_equal "$(ran)" "a1 early a2 late"
}

@test "tenants take turns within one large lease, and with what the worker already holds" {
    put_for a 300
    put_for b 300
    # shellcheck disable=SC2016
    serve worker --lease-size 400 -- each '[[ $id != a3 ]] || await go'
    wait_until has_lines 5 runs
    put_for c 1
    touch go
    wait_until -t 120 grep -q '^c1 ' runs
    assert_regex "$(ran)" '^a1 b1 a2 b2 a3 b3 '
    assert [ "$(place_of c1)" -lt 200 ]
}

@test "a batch of one tenant is not kept waiting by another's that are always full" {
    put_for big 2000
    put_for small 3
    serve worker --batch-size 10 --batch-wait 50ms --group-by tenant --lease-size 500 -- each
    wait_until -t 120 grep -q '^small3 ' runs
    assert [ "$(place_of small3)" -lt 1500 ]
}

# bats test_tags=slow
@test "a small tenant's retry is not kept waiting by many tickets that fell due before it" {
    put_for small 1 '"delay":"2h"'
    put_one none '"delay":"2h"'
    put 300 '"tenant":"later&","delay":"9h"'
    sql "SELECT count(inbox.accept('default', json_build_object(
             'id', n, 'tenant', 'big', 'payload', 0, 'delay', '1h'))) FROM generate_series(1, 9000) n"
    sql "UPDATE inbox.ticket SET due_at = due_at - interval '3 hours'"
    drain --limit 3 --lease-size 1 -- each
    assert_equal "$(ran)" "none 1 small1"
}

# bats test_tags=slow
@test "a small tenant's accept with a key is not kept waiting by a large one's" {
    inbox-ctl migrate
    sql "SELECT count(inbox.accept('default', json_build_object(
             'id', n, 'tenant', CASE n WHEN 9000 THEN 'a' WHEN 9001 THEN 'c' ELSE 'big' END,
             'key', n::text, 'payload', 0))) FROM generate_series(1, 9001) n"
    drain --limit 3 --lease-size 1 -- each
    assert_equal "$(ran)" "9000 1 9001"
}

@test "a suspect that must run solo gets its turn between other tenants' backlogs" {
    put_for a 500
    put_for b 1
    put_for c 500
    sql "UPDATE inbox.ticket SET crashes = 3 WHERE tenant = 'b'"
    drain -j 4 --limit 60 -- each
    assert grep -q '^b1 ' runs
}
