#!/usr/bin/env bats
# The routes for settings, replay, cancel, drop and wait.

load serve

# post PATH JQ
post() {
    ask 200 POST "/inboxes/default/$1" >/dev/null && jq -c "$2" body
}

@test "settings are changed as inbox-ctl set changes them" {
    put a
    serve
    assert prints '["7d","20/1s"]' post 'settings?keep_payloads=7d&rate=20/1s' '.settings | [."keep-payloads", .rate]'
    assert prints 0 post 'settings?tenant=acme&concurrency=0' .settings.tenants.acme.concurrency
    for query in '' keep-ids=90 keep-ids=1d colour=red 'tenant=a&tenant=b&concurrency=1'; do
        ask 400 POST "/inboxes/default/settings?$query"
    done
    ask 404 POST '/inboxes/typo/settings?keep-ids=1d'
}

# bats test_tags=slow
@test "replay takes filters, a spread and a place to go on from" {
    put pruned
    answer '{}'
    inbox-ctl prune --payloads 0
    put_many 3
    answer '{}'
    serve
    ask 400 POST /inboxes/default/messages/replay
    assert prints '[3,1]' post 'messages/replay?all=true&dry_run=true' '[.changed, .without_payload]'
    assert prints '[2,true,true]' post "messages/replay?all=true&priority=4&spread=1h&after=$(message m1 .seq)" \
        '[.changed, .complete, (.note | test("de-duplicated"))]'
    assert prints '[2,1,1]' figure '[.done, .ready, .scheduled]'
    assert prints 4 message m3 .priority
}

@test "cancel leaves what runs, unless it is asked to stop it" {
    put_many 2 '"key":"k"'
    hold worker
    wait_until has_lines 1 started
    serve
    assert prints '[1,1]' post 'messages/cancel?key=k' '[.changed, .running]'
    kill -STOP "$(pid_of worker)"
    ask 504 POST '/inboxes/default/messages/cancel?id=m1&running=true&timeout=0'
    kill -CONT "$(pid_of worker)"
    assert prints true post 'messages/cancel?id=m1&running=true' .complete
    assert prints 'm1 m2' ids inbox-dlq list --reason cancelled
}

@test "drop needs force for what is unfinished, and leaves nothing in the metrics" {
    put a
    serve
    run -0 ask 409 POST /inboxes/default/drop
    assert_output --partial '1 unfinished'
    ask 400 POST '/inboxes/default/drop?force=true&type=t'
    assert prints 1 post 'drop?force=true&dry_run=true' .dropped
    assert prints '{"dropped":1,"in_use":false}' post 'drop?force=true' .
    ask 404 POST /inboxes/default/drop
    run -0 ask 200 GET /metrics
    refute_output --partial default
}

# has_waiters N: that many sessions have said that they wait.
has_waiters() {
    sql_is "$1" "SELECT count(DISTINCT pid) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                 WHERE datname = current_database() AND locktype = 'advisory'"
}

# bats test_tags=slow
@test "a wait answers when its messages have ended, in one inbox or in all" {
    put a '"correlation_id":"c"'
    INBOX_NAME=other put b '"correlation_id":"c"'
    serve
    ask 504 GET '/inboxes/default/wait?id=a&timeout=50ms'
    ask 404 GET '/inboxes/default/wait?id=b'
    ask 400 GET /inboxes/default/wait
    ask 400 GET '/wait?id=a&timeout=1h'
    ask 400 GET '/wait?unfinished=true&correlation_id=c&timeout=0'
    start client curl -sf --noproxy '*' "$URL/wait?correlation_id=c&timeout=5m"
    wait_until has_waiters 1
    answer '{result: 42}'
    INBOX_NAME=other reject
    finish client
    assert prints '[2,1,0,["done",42],["dead",null]]' \
        jq -c '[.selected, .done, .unlisted, (.messages[] | [.state, .result])]' client.out
    assert prints 42 get "/inboxes/default/wait?seq=$(message a .seq)" '.messages[0].result'
}

@test "waiters hold up no other route, and a wait ends with its client or the server" {
    put a
    serve
    for client in 1 2 3 4 5 6 7 8 9; do
        start "client$client" curl -s --noproxy '*' "$URL/wait?id=a&timeout=5m"
    done
    wait_until has_waiters 9
    ask 200 POST /inboxes/default/processor/pause
    stop client1
    wait_until has_waiters 8
    stop server
    assert_equal "$status" 0
}

@test "a wait lists a few MiB, and counts the rest" {
    put_many 7 "\"type\":\"t\""
    answer '{}'
    sql "UPDATE inbox.message SET payload = convert_to(to_json(repeat('x', 1100000))::text, 'UTF8')"
    serve
    assert prints '[7,7,3,4]' get '/wait?type=t' '[.selected, .done, .unlisted, (.messages | length)]'
}
