#!/usr/bin/env bats
# Each metric moves when the thing that it counts happens.

load ../helpers/common
load ../helpers/operator

# metric NAME [LABELS]: a sample of the default inbox, without the prefix of its name.
metric() {
    inbox-stat --prometheus | grep -F "inbox_$1{inbox=\"default\"${2:+,$2}} " | cut -d ' ' -f 2
}

has_moved() {
    (($(metric "$1_total") > 0))
}

# Make the server refuse to insert the rows of a table that meet a condition.
refuse() {
    sql "ALTER TABLE inbox.$1 ADD CONSTRAINT refusal CHECK (NOT ($2)) NOT VALID"
}

@test "ingest counts what is accepted, duplicate, in conflict and quarantined" {
    put_many 4
    put m1
    put m2 '"payload":"other"'
    run -65 inbox-ingest <<<$'x\ny\nz'
    for expected in accepted=4 duplicate=2 conflict=1 quarantined=3 batch_fallback=0; do
        assert prints "${expected#*=}" metric "ingress_${expected%=*}_total"
    done
}

@test "what is discarded is counted: a dropped conflict, and a message under an erased id" {
    put_many 2
    put m1 '"payload":"kept"'
    inbox-ctl set on-conflict=drop
    put m1 '"payload":"dropped"'
    inbox-ctl erase --id m2
    put m2
    for expected in duplicate=3 conflict=2 conflict_dropped=1 erased_id=1; do
        assert prints "${expected#*=}" metric "ingress_${expected%=*}_total"
    done
}

@test "an ingester's age begins with the first that has a source, and grows while none runs" {
    put a
    assert prints "" metric ingress_last_seen_age_seconds
    assert prints null figure .ingester_last_seen_seconds
    printf '%s\n' '#!/bin/sh' "echo '{\"event\":\"ready\"}'" >inbox-mine
    chmod +x inbox-mine
    PATH=$PWD:$PATH inbox-ingest --from mine://orders
    sql "UPDATE inbox.source_check_in SET seen_at = now() - interval '1000s'"
    assert_regex "$(metric ingress_last_seen_age_seconds)" '^1[0-9]{3}\.'
    PATH=$PWD:$PATH inbox-ingest --from mine://orders
    assert prints true figure '.ingester_last_seen_seconds < 1000'
}

@test "a batch that is stored apart counts as a fallback" {
    put a
    refuse message "id = 'm2'"
    run -65 put_many 3
    assert has_moved ingress_batch_fallback
}

@test "a failed acknowledgement is counted" {
    inbox-ingest -- echo '{"event":"ack_failed"}' 2>log
    put a
    assert prints 1 metric ingress_ack_failed_after_accept_total
}

# bats test_tags=slow
@test "an outage counts as a worker's loop errors, once it is over" {
    use_postgres private
    put a
    start worker inbox-process --poll 50ms -- true
    wait_until prints 1 figure .done
    pg_stop private
    wait_until test -s worker.err
    pg_start private
    wait_until has_moved processor_loop_errors
}

@test "a flush that fails is counted" {
    put a
    PGAPPNAME=locker start locker sql "$(<"$ROOT/tests/helpers/hold-batches.sql")"
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event = 'PgSleep'"
    start ingest inbox-ingest -- sh -c 'echo "{\"id\":\"b\",\"payload\":1}"; read -r receipt'
    wait_until sql_is t "SELECT pg_cancel_backend(pid) FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event = 'advisory'"
    wait_until test -s ingest.err
    unlock
    wait_until has_moved ingress_batch_flush_failed
}

# bats test_tags=slow
@test "runs that have ended still count: passes, leases, outcomes and durations" {
    put_many 6
    answer '[{}, {error: "x", after: "1h"}, {outcome: "dead", error: "x"}][.payload % 3]'
    put slow
    inbox-process --drain -- sleep 0.3
    assert has_moved processor_passes
    for expected in leases_acquired=7 succeeded=3 failed=4 dead_lettered=2 lease_lost=0; do
        assert prints "${expected#*=}" metric "processor_${expected%=*}_total"
    done
    histogram=processor_dispatch_duration_seconds
    assert prints 7 metric "${histogram}_count"
    assert prints 7 metric "${histogram}_bucket" 'le="60"'
    assert prints 7 metric "${histogram}_bucket" 'le="+Inf"'
    assert [ "$(metric "${histogram}_bucket" 'le="0.25"')" -le 6 ]
    assert jq -en "$(metric "${histogram}_sum") >= 0.3"
}

@test "a lost lease is counted, and so is the outcome that came too late" {
    put_many 2
    hold worker --lease 10m
    wait_until has_lines 1 started
    sql "UPDATE inbox.worker SET expires_at = now()"
    touch go
    wait_until has_moved processor_persist_rejected
    wait_until has_moved processor_lease_lost
}

@test "a killed worker's lease is counted once, by the worker that takes it back" {
    put a
    hold worker --lease 10m
    wait_until has_lines 1 started
    stop worker KILL
    sql "UPDATE inbox.worker SET expires_at = now()"
    inbox-process --drain -- true
    assert prints 1 metric processor_lease_lost_total
}

@test "the outcome of a message that was erased meanwhile counts as skipped" {
    put a
    hold worker
    wait_until has_lines 1 started
    inbox-ctl erase --id a
    touch go
    wait_until prints 1 metric processor_persist_skipped_total
}

@test "an outcome that cannot be recorded is counted" {
    put a
    refuse finished true
    inbox-process --drain -- true 2>log
    assert prints 1 metric processor_persist_failed_total
}

@test "the gauges follow the state, the depths, the workers and the oldest message" {
    put_many 2
    put later '"delay":"1h"'
    sql "UPDATE inbox.ticket SET due_at = now() - interval '1000s' WHERE first_seq = 1"
    assert prints 2 metric queue_depth 'state="ready"'
    assert prints 1 metric queue_depth 'state="scheduled"'
    assert_regex "$(metric queue_oldest_ready_age_seconds)" '^10[0-9][0-9]\.'
    assert prints 0 metric processor_state
    run -1 inbox-ctl drain --timeout 0
    assert prints 2 metric processor_state
    inbox-ctl pause
    assert prints 1 metric processor_state
    assert prints 0 metric processor_workers
    hold worker
    wait_until prints 1 metric processor_workers
}

# bats test_tags=slow
@test "when the depths cannot be read, that is counted and the counters still come" {
    put a
    lock ticket
    run -0 --separate-stderr inbox-stat --prometheus
    assert_line 'inbox_diagnostics_unavailable_total{inbox="default"} 1'
    assert_line 'inbox_ingress_accepted_total{inbox="default"} 1'
    refute_output --partial inbox_queue_depth
    unlock
    assert prints 1 metric queue_depth 'state="ready"'
}

@test "expired and superseded messages are counted" {
    put old '"key":"k"'
    put new '"key":"k","supersede":true'
    put_many 2 '"expires_at":"2020-01-01T00:00:00Z"'
    answer '{}'
    assert prints 1 metric queue_superseded_total
    assert prints 2 metric queue_expired_total
    assert prints '[2,1]' figure '.counters | [.expired, .superseded]'
}
