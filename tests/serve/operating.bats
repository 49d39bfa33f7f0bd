#!/usr/bin/env bats
# The routes for settings, replay, cancel and drop.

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
