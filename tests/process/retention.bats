#!/usr/bin/env bats
# keep-payloads and keep-ids, which workers apply.
# bats file_tags=slow

load helpers

# How many messages are stored, and how many of them have their payloads.
stored() {
    sql "SELECT count(*), count(payload) FROM inbox.message WHERE inbox = '$INBOX_NAME'"
}

finish_all() {
    drain --stream --verdict-fd 1 -- jq --unbuffered -c '{seq, result: 1}'
}

# age ID DAYS: it finished so long ago, with those that were settled beside it.
age() {
    sql "UPDATE inbox.finished SET done_at = now() - interval '$2 days'
         WHERE seqs @> (SELECT seq FROM inbox.message WHERE id = '$1' AND inbox = '$INBOX_NAME')"
}

@test "a run from cron with nothing due prunes each part at its own age, and nothing else" {
    for id in ancient old young; do
        put_one "$id"
        finish_all
    done
    put_one dead
    drain -- sh -c 'exit 65'
    put_one waits '"delay":"1h"'
    INBOX_NAME=other put_one ancient
    INBOX_NAME=other finish_all
    INBOX_NAME=other age ancient 100
    age ancient 100
    age old 8
    age young 6
    sql "UPDATE inbox.dead SET dead_at = now() - interval '100 days'"
    drain -- true
    assert prints '5|5' stored
    inbox-ctl set keep-payloads=7d keep-ids=90d
    drain -- true
    assert_equal "$(messages | jq -c '[.id, .payload, .result]' | paste -sd ' ')" \
        '["old",null,null] ["young",0,1] ["dead",0,null] ["waits",0,null]'
    assert prints 'dead=1 done=2 scheduled=1' depths
    INBOX_NAME=other assert prints '1|1' stored
}

@test "a run prunes a long history and what it has just finished, paused or not" {
    put 3000
    finish_all
    inbox-ctl set keep-payloads=0
    put_one last
    drain -- true
    assert prints '3001|0' stored
    inbox-ctl set keep-ids=0
    inbox-ctl pause
    inbox-process --one-pass -- true
    assert prints '0|0' stored
}

@test "a waiting worker follows the setting without a restart, and goes on working" {
    put 1200
    serve worker --lease 1h --poll 1h --stream --verdict-fd 1 -- jq --unbuffered -c '{seq}'
    wait_until prints done=1200 depths
    inbox-ctl set keep-payloads=1s
    wait_until prints '1200|0' stored
    put_one later
    wait_until prints '1201|0' stored
    inbox-ctl set keep-ids=1s
    wait_until prints '0|0' stored
    assert_equal "$(cat worker.err)" ''
}

@test "a step is small, and one worker prunes at a time while the others work" {
    put 1000
    finish_all
    inbox-ctl set keep-ids=0 concurrency=10 # a lease under a limit takes a lock too
    start pruner sql "BEGIN; SELECT inbox.apply_retention('default', 10); SELECT pg_sleep(200)"
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event = 'PgSleep'"
    put_one next
    finish_all
    assert prints '1001|1001' stored
    sql "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
         WHERE datname = current_database() AND wait_event = 'PgSleep'"
    assert sql_is t "SELECT inbox.apply_retention('default', 10)"
    assert prints '991|991' stored
}

@test "a step that fails is warned of, and the work is done all the same" {
    put 2
    inbox-ctl set keep-ids=0
    sql "CREATE TABLE mine (seq bigint REFERENCES inbox.message); INSERT INTO mine VALUES (1)"
    run -0 drain -- true
    assert_output --partial 'cannot prune'
    assert prints done=2 depths
}

@test "the settings need units, are shown as they are set, and never contradict each other" {
    run -64 inbox-ctl set keep-payloads=7
    assert_output --partial 'with a unit'
    run -64 inbox-ctl set --tenant acme keep-ids=7d
    inbox-ctl set keep-payloads=36h keep-ids=90d
    run -64 inbox-ctl set keep-ids=1d rate=1/1s
    assert_output --partial 'keep-ids=1d would be shorter than keep-payloads=36h'
    assert_equal "$(inbox-ctl settings | jq -c '[."keep-payloads", ."keep-ids", .rate]')" '["36h","90d","none"]'
    inbox-ctl set keep-payloads=0 keep-ids=none
    assert_equal "$(inbox-ctl settings | jq -c '[."keep-payloads", ."keep-ids"]')" '["0","none"]'
}

@test "messages that finished one at a time are pruned as those of a set are" {
    put 40
    drain --lease-size 1 -- true
    put_for t 20
    finish_all
    assert sql_is 45 "SELECT inbox.prune('default', now(), false, 45)"
    assert prints '60|15' stored
    assert sql_is '15|45' "SELECT sum(inbox.size(seqs)) FILTER (WHERE NOT stripped),
                                  sum(inbox.size(seqs)) FILTER (WHERE stripped) FROM inbox.finished"
    assert sql_is 50 "SELECT inbox.prune('default', now(), true, 50)"
    assert prints done=10 depths
    assert_equal "$(messages --state "done" | wc -l) $(stored)" '10 10|0'
}
