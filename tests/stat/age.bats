#!/usr/bin/env bats
# The age of unfinished work, which --check and the alerts watch.

load ../helpers/common
load ../helpers/operator

# Pretend that what waits fell due an hour ago.
backdate() {
    sql "UPDATE inbox.ticket SET due_at = now() - interval '1 hour';
         UPDATE inbox.blocked SET due_at = now() - interval '1 hour';
         UPDATE inbox.message SET accepted_at = now() - interval '1 hour'"
}

# assert_overdue CAUSE: nothing is ready, and yet every report shows the hour.
assert_overdue() {
    run -1 inbox-stat --check --max-age 5m
    assert_output --regexp "due for 1h.*$1"
    assert prints '[0,true]' figure '[.oldest_ready_seconds, .oldest_unfinished_seconds >= 3600]'
    run -0 inbox-stat --prometheus
    assert_line --regexp '^inbox_queue_oldest_unfinished_age_seconds\{inbox="default"\} 3[6-9]..\.'
    run -0 inbox-stat
    assert_line --index 1 --regexp ' (1h|6[0-9]m)[0-9a-z]*$'
}

@test "an hour of retries fails the check" {
    put a
    backdate
    answer '{error: "503 from billing", after: "1h"}'
    assert_overdue "503 from billing"
}

@test "an hour of snoozes that carry an error fails the check" {
    put a
    backdate
    answer '{outcome: "snooze", error: "503 from billing", after: "1h"}'
    assert_overdue "1 message is snoozed with an error: 503 from billing"
}

@test "an outbox whose broker is down fails the check" {
    put a
    backdate
    start relay inbox-process --to "amqp://127.0.0.1:$(free_port)/?queue=orders"
    wait_until prints true figure '.counters.leases_acquired > 0 and .ready == 0'
    run -1 inbox-stat --check --max-age 5m
    assert_output --partial "due for 1h"
}

@test "a message behind a held key fails the check, until the key is released and it has run" {
    put_many 2 '"key":"k"'
    backdate
    reject
    assert_overdue "behind m1.*inbox-dlq retry or purge"
    inbox-dlq purge --id m1
    answer '{}'
    assert prints 0 figure .oldest_unfinished_seconds
}

@test "a handler that has run for too long fails the check" {
    put a
    backdate
    hold worker
    wait_until has_lines 1 started
    assert_overdue "--state leased"
    touch go
}

@test "a delay, a snooze with no error and a dead letter have no age, and a retried one starts anew" {
    put_many 2
    backdate
    answer 'if .id == "m1" then {outcome: "snooze", after: "1h"} else {outcome: "dead"} end'
    put later '"delay":"1h"'
    assert prints '[2,1,0]' figure '[.scheduled, .dead, .oldest_unfinished_seconds]'
    inbox-dlq retry --all
    inbox-stat --check --max-age 5m
}

@test "a pause does not stop the age, and the check names it" {
    put a
    backdate
    inbox-ctl pause
    run -1 inbox-stat --check --max-age 5m
    assert_output --regexp "due for 1h.*paused"
}
