#!/usr/bin/env bats
# Many messages, each with a due time of its own.

load store

# schedule COUNT TIME [MEMBERS]: messages whose tickets fall due at TIME, an expression in first_seq.
schedule() {
    put "$1" "\"delay\":\"&h\"${3:+,$3}"
    sql "UPDATE inbox.ticket SET due_at = $2 WHERE NOT ready"
}

PAST="timestamptz '2020-01-01Z'"
MS="interval '1ms'"

mark() {
    sql "SELECT inbox.mark_due('$INBOX_NAME', NULL, 'infinity', 2000)" >/dev/null
}

ready_sizes() {
    sql "SELECT string_agg(size::text, ' ' ORDER BY first_seq) FROM inbox.ticket WHERE ready"
}

assert_runs_in_order() {
    drain --lease-size 1 -- each
    assert_equal "$(ran)" "$(xargs <<<"$*")"
}

# bats test_tags=slow
@test "those of one second that fell due in order share a ticket, and one not yet due is left" {
    schedule 41 "CASE first_seq WHEN 41 THEN due_at ELSE $PAST + (first_seq - 1) * 50 * $MS END"
    mark
    assert_equal "$(ready_sizes)" "20 20"
    assert_runs_in_order "$(seq -f m%g 40)"
    assert_equal "$(depths)" "done=40 scheduled=1"
}

@test "those that fell due in another order run in that order" {
    schedule 20 "$PAST - first_seq * $MS"
    assert_runs_in_order "$(seq -f m%g 20 -1 1)"
}

@test "a ready message that fell due among them keeps its place" {
    schedule 20 "$PAST + first_seq * $MS"
    put_one between
    sql "UPDATE inbox.ticket SET due_at = $PAST + 10.5 * $MS WHERE ready"
    assert_runs_in_order "$(seq -f m%g 10) between $(seq -f m%g 11 20)"
}

@test "tenants, priorities and histories are not mixed" {
    schedule 80 "$PAST + first_seq * $MS"
    sql "UPDATE inbox.ticket SET tenant = first_seq % 2, priority = (first_seq > 40)::integer,
                                 attempt = (first_seq = 80)::integer"
    mark
    assert sql_is '3|20' 'SELECT count(*) FILTER (WHERE size = 20), count(*) FILTER (WHERE size = 1)
                          FROM inbox.ticket WHERE ready'
}

@test "a batch gives each time its own ticket, and what is due already shares one" {
    cat >input <<-END
		{"id":"past","visible_at":"2020-01-01T00:00:00Z","payload":0}
		{"id":"now","payload":0}
		{"id":"now","delay":"3h","payload":0}
		{"id":"hour","delay":"1h","payload":0}
		{"id":"same hour","delay":"1h","payload":0}
		{"id":"later","delay":"2h","payload":0}
	END
    inbox-ingest input
    assert sql_is '2 true 00:00:00,2 false 01:00:00,1 false 02:00:00' "
        SELECT string_agg(size || ' ' || ready || ' ' || (due_at - accepted_at), ',' ORDER BY seq)
        FROM inbox.ticket JOIN inbox.message ON seq = first_seq"
}

@test "a message is cancelled even while its ticket is being merged" {
    schedule 20 "$PAST + first_seq * $MS"
    session worker
    ask worker "BEGIN; SELECT inbox.mark_due('$INBOX_NAME', NULL, 'infinity', 2000);"
    start operator inbox-ctl cancel --id m7
    wait_until prints 1 waiting_for transactionid
    ask worker 'COMMIT;'
    finish operator
    assert_equal "$(ids_in dead) $(depths)" "m7 dead=1 ready=19"
}
