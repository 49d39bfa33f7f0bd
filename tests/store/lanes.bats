#!/usr/bin/env bats
# What a lease costs, and gets, where there are many tenants.

load store

# spread TENANTS EACH: so many messages for each of so many tenants.
spread() {
    awk -v tenants="$1" -v each="$2" 'BEGIN { for (n = 0; n < tenants * each; n++)
        printf "{\"id\":\"m%d\",\"tenant\":\"t%06d\",\"payload\":0}\n", n, n / each }' | inbox-ingest
}

# lease_cost COUNT: the buffers that such a lease reads, once its plans are made.
lease_cost() {
    sql <<-END | sed -n '/^\[/,$p' | jq '.[0].Plan | ."Shared Hit Blocks" + ."Shared Read Blocks"'
		BEGIN; SELECT FROM $(lease_call "$1"); SELECT FROM $(lease_call "$1");
		EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT FROM $(lease_call "$1");
		ROLLBACK;
	END
}

# Lease until it is told to wait. Prints whether that is for a limit.
lease_all() {
    sql "DO \$\$ BEGIN WHILE (SELECT wait_ms FROM $(lease_call 1000)) = 0 LOOP COMMIT; END LOOP; END \$\$"
    sql "SELECT is_limited FROM $(lease_call 1)"
}

leased_by_tenant() {
    sql "SELECT string_agg(size::text, ' ' ORDER BY tenant) FROM (
             SELECT tenant, count(*) AS size FROM inbox.messages
             WHERE state = 'leased' GROUP BY tenant) counts"
}

# bats test_tags=slow
@test "a lease reads about as much with 100,000 tenants as with ten" {
    use_way few
    spread 10 100
    join_worker
    few=$(lease_cost 1)
    few_in_bulk=$(lease_cost 10)
    sql 'DELETE FROM inbox.worker'
    use_way many
    spread 100000 2
    join_worker
    # Each index is two levels deeper.
    assert [ "$(lease_cost 1)" -lt $((3 * few)) ]
    assert [ "$(lease_cost 10)" -lt $((3 * few_in_bulk)) ]
}

@test "a few tenants share a lease evenly, and what one lacks goes to the others" {
    put_for a 500
    put_for b 4
    put_for c 500
    join_worker
    sql "SELECT FROM $(lease_call 100)"
    assert_equal "$(leased_by_tenant)" "48 4 48"
}

@test "a heavy tenant's backlog does not use up the bytes of a shared lease" {
    put_for a 1000 "\"headers\":{\"h\":\"$(printf '%04000d' 0)\"}"
    put_for b 1000
    join_worker
    sql "SELECT FROM inbox.lease_due($WORKER, 1, 'default', NULL, NULL, false, 100, 1 << 20)"
    assert_equal "$(leased_by_tenant)" "50 50"
}

# bats test_tags=slow
@test "a lease does not read every tenant that is at its rate, and each goes on in order" {
    inbox-ctl set tenant-rate=1/1h
    spread 3000 3
    join_worker
    assert_equal "$(lease_all)" t
    put_one new '"tenant":"z"'
    sql 'VACUUM inbox.ticket'
    assert [ "$(lease_cost 1)" -lt 1500 ]
    assert_equal "$(lease_all) $(depths)" "t leased=3001 ready=6000"

    sql "SELECT inbox.report_starts($WORKER);
         UPDATE inbox.start SET at = at - interval '2 hours';
         UPDATE inbox.parked_tenant SET until = now()"
    assert_equal "$(lease_all) $(depths)" "t leased=6001 ready=3000"
    assert sql_is t "SELECT bool_and(substr(id, 2)::integer % 3 = 2) FROM inbox.messages
                     WHERE state = 'ready'"

    inbox-ctl set tenant-rate=none
    assert_equal "$(lease_all) $(depths)" " leased=9001"
    assert sql_is 0 'SELECT count(*) FROM inbox.parked_tenant'
}

# bats test_tags=slow
@test "a lease does not read every priority of a paused tenant, and a drain does not wait for it" {
    inbox-ctl set --tenant t concurrency=0
    put 3000 '"tenant":"t","priority":&'
    put_for other 3
    drain -- each
    assert_equal "$(ran)" "other1 other2 other3"
    join_worker
    sql 'VACUUM inbox.ticket'
    assert [ "$(lease_cost 1)" -lt 1500 ]
    inbox-ctl set --tenant t concurrency=none
    drain --limit 1 -- each
    drain --stream --verdict-fd 1 -- jq -c --unbuffered '{seq}'
    assert_equal "$(ran) $(depths)" "other1 other2 other3 m3000 done=3003"
}

@test "a lease does not open every priority of a tenant that is at its concurrency" {
    inbox-ctl set --tenant t concurrency=1
    put 3000 '"tenant":"t","priority":&'
    put_for other 3
    join_worker
    assert [ "$(lease_cost 1)" -lt 6000 ] # it reads past their tickets, a buffer for each
    assert_equal "$(lease_all) $(ids_in leased)" "t m3000 other1 other2 other3"
}

# bats test_tags=slow
@test "a drain waits for many tenants' rates, and ends when all is done" {
    inbox-ctl set tenant-rate=2/300ms
    spread 200 6
    drain --stream --verdict-fd 1 -- jq -c --unbuffered '{seq}'
    assert_equal "$(depths)" done=1200
}

@test "many tenants that are held go on when their holds are ended" {
    spread 200 2
    drain --stream --verdict-fd 1 -- jq -c --unbuffered \
        'if (.id[1:] | tonumber) % 2 == 0 then {seq, hold: "tenant", after: "1h"} else {seq} end'
    assert sql_is 't' 'SELECT count(*) > 100 FROM inbox.hold'
    inbox-ctl wake --all
    drain --stream --verdict-fd 1 -- jq -c --unbuffered '{seq}'
    assert_equal "$(depths)" done=400
}
