#!/usr/bin/env bats
# Leases: kept while work goes on, and worth nothing once lost.
# bats file_tags=slow
# shellcheck disable=SC2016

load helpers

@test "a slow handler keeps its lease and runs once" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve one --lease 2s -- each 'sleep 4'
        serve two --lease 2s -- each 'sleep 4'
        wait_until prints m1:done fates
        assert_equal "$(attempts_of m1)" 1
    done
}

@test "a lost lease stops the handler, and its result is refused" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 2
        serve worker --lease 30s --heartbeat 200ms -- each '[[ $id$attempt != m11 ]] || {
            trap "say \\\"outcome\\\":\\\"dead\\\"; touch stopped; exit 65" TERM; touch ready; await never; }'
        wait_until test -e ready
        sql "UPDATE inbox.worker SET expires_at = now()"
        wait_until test -e stopped
        wait_until prints done=2 depths
        has_counted lease_lost
    done
}

@test "a result that comes before the worker knows of its loss is refused, sends and all" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve late --lease 1h --limit 1 -- each 'await go
            send "{\"inbox\":\"$INBOX_NAME-out\",\"id\":\"late\",\"payload\":0}"'
        wait_until has_lines 1 runs
        # After its first heartbeat, and with no more to lease, it has nothing to ask the database.
        wait_until sql_is t "SELECT seen_at > started_at FROM inbox.worker WHERE inbox = '$way'"
        sql "UPDATE inbox.worker SET expires_at = now()"
        drain -- each 'say \"outcome\":\"dead\"'
        touch go
        wait_until has_counted persist_rejected
        assert_equal "$(fates)" m1:rejected
        assert_equal "$(sent "$way-out")" ""
    done
}

@test "a result that could not be recorded means a second delivery, for that message alone" {
    put_one first
    drain -- true
    sql <<-'SQL'
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		    IF NEW.attempt = 1 AND EXISTS (SELECT FROM inbox.message WHERE id = 'm2' AND NEW.seqs @> seq)
		    THEN RAISE 'no room for m2'; END IF;
		    RETURN NEW;
		END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON inbox.finished FOR EACH ROW EXECUTE FUNCTION refuse();
	SQL
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 3
        serve worker --lease 2s -- each
        wait_until prints done=3 depths
        assert_equal "$(ran)" "m1 m2 m3 m2"
        assert_equal "$(attempts_of m2)" "1 2"
        grep -q 'no room for m2' worker.err
        has_counted persist_failed
    done
}

@test "--lease-size bounds what is held, whatever the planner believes" {
    put_one only
    sql ANALYZE
    put 1000
    serve worker --lease-size 5 -j 8 -- each 'await go'
    wait_until has_lines 5 runs
    assert_equal "$(depths)" "leased=5 ready=996"
}

@test "slow work is not hoarded" {
    put 100
    serve one -- each 'await go'
    wait_until has_lines 1 runs
    drain --stream -- each
    assert [ "$(messages --state leased | wc -l)" -le 4 ]
}

@test "a backlog of large messages is leased by bytes, not only by count" {
    head -c $((31 << 20)) /dev/zero | tr '\0' x >body
    for n in {1..12}; do
        echo "{\"id\":\"m$n\",\"payload\":\"$(<body)\"}"
    done | inbox-ingest
    serve worker --lease-size 100 -- sh -c 'wc -c >>sizes; until [ -e go ]; do sleep 0.05; done'
    wait_until has_lines 1 sizes
    assert [ "$(inbox-stat --json | jq .leased)" -le 4 ]
    touch go
    wait_until -t 120 prints done=12 depths
    assert_peak_below worker 300
    assert [ "$(sort -n sizes | head -n 1)" -gt $((31 << 20)) ]
}

@test "a batch of large messages runs although it cannot fill" {
    head -c $((20 << 20)) /dev/zero | tr '\0' x >body
    for n in {1..8}; do
        echo "{\"id\":\"m$n\",\"payload\":\"$(<body)\"}"
    done | inbox-ingest
    serve worker --batch-size 100 --batch-wait 200ms -- wc -l
    wait_until -t 120 prints done=8 depths
    assert [ "$(sort -n worker.out | tail -n 1)" -lt 8 ]
}
