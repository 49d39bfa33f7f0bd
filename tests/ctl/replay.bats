#!/usr/bin/env bats
# inbox-ctl replay.

load ../helpers/common
load ../helpers/operator

run_all() {
    inbox-process --drain -- jq -r '"\(.id):\(.attempt)"' | paste -sd ' '
}

# bats test_tags=slow
@test "one day's messages run again under their ids, and lose their results" {
    put_many 4
    answer '{result: "old"}'
    sql "UPDATE inbox.message SET accepted_at = '2026-03-01 12:00Z'::timestamptz + seq * interval '12h'"
    local day=(--since 2026-03-02T00:00:00Z --until 2026-03-03T00:00:00Z)
    assert prints 2 inbox-ctl replay "${day[@]}" --dry-run
    assert prints '[0,4]' figure '[.ready, .done]'
    run -0 inbox-ctl replay "${day[@]}"
    assert_output --partial 'sends and copies are still de-duplicated'
    assert prints '[2,2,2,true]' figure '[.ready, .done, .counters.replayed, .oldest_unfinished_seconds < 600]'
    assert prints 'm1:2 m2:2' run_all
    assert prints '["done",null,"2026-03-02T00:00:00.000000Z"]' message m1 '[.state, .result, .accepted_at]'
    assert prints old message m3 .result
    assert prints 4 figure .done
}

@test "a replayed message has a fresh budget of attempts" {
    put a
    answer '(if .attempt < 3 then {outcome: "retry"} else {} end)' --retry-delay 0 --max-attempts 3
    inbox-ctl replay --id a
    answer '{outcome: "retry"}' --retry-delay 0 --max-attempts 3
    assert prints '["dead",6]' message a '[.state, .attempt]'
}

@test "it joins the back of its key, behind an application's message too" {
    put_many 2 '"key":"k"'
    answer '{}'
    put waits '"key":"k"'
    sql "SELECT inbox.accept('default', '{\"id\":\"app\",\"key\":\"k\",\"payload\":1}')"
    inbox-ctl replay --all
    put last '"key":"k"'
    assert prints 'waits:1 app:1 m1:2 m2:2 last:1' run_all
    assert sql_is 0 'SELECT count(*) FROM inbox.key'
}

@test "expired and superseded messages run, and neither expire nor supersede again" {
    put late '"expires_at":"2020-01-01T00:00:00Z"'
    put first '"key":"k","supersede":true'
    put second '"key":"k","supersede":true'
    assert prints second:1 run_all
    put waits '"key":"k"'
    inbox-ctl replay --state removed
    assert_equal "$(run_all | tr ' ' '\n' | sort | paste -sd ' ')" 'first:1 late:1 waits:1'
    assert prints '[null,null]' message first '[.expires_at, .supersede]'
}

# bats test_tags=slow
@test "what is unfinished, dead or without its payload stays as it is, and that is said" {
    put pruned
    answer '{}'
    inbox-ctl prune --payloads 0
    put erased
    put purged
    put dead
    reject
    inbox-ctl erase --id erased
    inbox-dlq purge --id purged
    put ready
    assert prints 0 inbox-ctl replay --all --dry-run
    run -0 inbox-ctl replay --all
    assert_output --partial 'skipped 3 messages whose payloads were pruned, purged or erased'
    for id in pruned dead ready; do
        run -1 inbox-ctl replay --id "$id"
        assert_output --partial 'no such finished message that has its payload'
    done
    run -64 inbox-ctl replay
    run -64 inbox-ctl replay --state dead
    assert prints ready:1 run_all
}

@test "a message that is pruned between being found and being replayed stays finished" {
    put_many 2
    answer '{}'
    sql "SELECT inbox.prune('default', now(), false, 1)"
    assert sql_is 1 "SELECT inbox.replay('default', '{1,2,3}', now(), '{0,0,0}', NULL)"
    assert prints m2:2 run_all
}

@test "--spread and --priority work over several pages, and stdin selects" {
    put_many 2500
    answer '{}'
    inbox-stat --messages --id m7 | inbox-ctl replay -
    assert prints m7:2 run_all
    inbox-ctl replay --all --spread 100h --priority -3
    assert sql_is '2500|-3|-3|t|t' "SELECT count(*), min(priority), max(priority),
        max(due_at) - min(due_at) > '99h', min(due_at) <= now() FROM inbox.messages WHERE state <> 'done'"
    assert prints '[0,2500]' figure '[.done, .ready + .scheduled]'
}

@test "its copies are duplicates where they have been" {
    put a
    inbox-process --drain --to inbox:next
    inbox-ctl replay --all
    inbox-process --drain --to inbox:next --to inbox:new
    assert prints '[1,1,0]' figure '[.ready, .counters.duplicate, .dead]' -i next
    assert prints 1 figure .ready -i new
}

# bats test_tags=slow
@test "a hold that it asked for before spends nothing of the fresh budget, nor of a retry's" {
    local revive
    put a
    answer '(if .attempt == 1 then {hold: "inbox", after: "1ms"} else {} end)'
    for revive in 'inbox-ctl replay' 'inbox-dlq retry'; do
        wait_until prints 0 eval "answer '{}'; figure '.ready + .scheduled'"
        put "other for $revive"
        answer '{}'
        [[ $revive == inbox-ctl* ]] || { inbox-ctl replay --id a && reject; }
        sql "UPDATE inbox.failure SET hold = 'inbox'"
        $revive --id a
        answer '{hold: "inbox", after: "1h"}' --max-attempts 1
        assert prints scheduled message a .state
        inbox-ctl wake --all
    done
}
