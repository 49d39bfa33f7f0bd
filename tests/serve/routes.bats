#!/usr/bin/env bats
# inbox-serve: each route.

load serve

INBOX=/inboxes/default

@test "/metrics and /inboxes say what inbox-stat says" {
    put a
    answer '{}'
    serve
    assert prints "$(inbox-stat --prometheus)" ask 200 GET /metrics
    assert grep -qi '^content-type: text/plain; version=0.0.4' headers
    assert prints "$(inbox-stat --json)" get /inboxes '.inboxes[]'
    assert prints "$(inbox-stat --json)" ask 200 GET $INBOX/processor
}

# bats test_tags=slow
@test "it outlasts its database: /health follows it, and the scrapes that failed are counted" {
    use_postgres private
    put a
    pg_stop private
    serve
    assert prints '{"status":"unavailable"}' ask 503 GET /health
    ask 503 GET /metrics
    ask 503 GET /metrics
    ask 503 GET /inboxes
    pg_start private
    assert prints '{"status":"ok"}' ask 200 GET /health
    for _ in 1 2; do
        run -0 ask 200 GET /metrics
        assert_line 'inbox_diagnostics_unavailable_total{inbox="default"} 2'
    done
}

@test "pause, drain and resume change the state, and a timeout is 504" {
    put a
    serve
    ask 200 POST $INBOX/processor/pause
    assert_equal "$(jq -r .state body) $(figure .state)" "paused paused"
    ask 504 POST "$INBOX/processor/drain?timeout=100ms"
    assert prints draining figure .state
    ask 200 POST $INBOX/processor/resume
    assert prints running figure .state
    start worker inbox-process -- true
    ask 200 POST "$INBOX/processor/drain?timeout=1m"
    assert prints '["paused",1]' jq -c '[.state, .done]' body
}

# bats test_tags=slow
@test "drains that wait leave room for a resume, and do not hold up a stop" {
    serve
    for name in a b c d; do
        INBOX_NAME=$name put x
        start "$name" curl -s --noproxy '*' -X POST "$URL/inboxes/$name/processor/drain?timeout=10m"
        wait_until prints draining figure .state -i "$name"
    done
    run -0 ask 503 POST /inboxes/a/processor/drain
    assert_output --partial "too many"
    ask 200 POST /inboxes/a/processor/resume
    wait_until grep -q resumed a.out
    assert is_running "$(pid_of b)"
    stop server
    assert_equal "$status" 0
}

@test "messages takes the commands' filters, and carries a payload as it came" {
    put a '"correlation_id":"c 1&2","payload":{"n":12345678901234567890}'
    reject
    put b
    serve
    assert prints "{\"messages\":[$(inbox-dlq list)],\"next\":null}" \
        ask 200 GET "$INBOX/messages?state=dead"
    for query in correlation_id=c+1%262 correlation-id=c%201%262 where=.n%3D12345678901234567890 \
        'where=.n=12345678901234567890' 'id=a&id=c&since=1h'; do
        assert prints '["a"]' get "$INBOX/messages?$query" '[.messages[].id]'
    done
}

# bats test_tags=slow
@test "paging gives each message once, and bounds a page in count and in bytes" {
    put_many 250
    serve
    assert prints '[100,100]' get $INBOX/messages '[(.messages | length), .next]'
    after=0
    while [[ $after != null ]]; do
        get "$INBOX/messages?limit=7&contains=1&after=$after" '.messages[].id' >>paged
        after=$(jq .next body)
    done
    assert_equal "$(<paged)" "$(seq -f m%g 250 | grep 1)"
    for i in {1..10}; do
        printf '{"id":"big%d","type":"big","payload":"%01000000d"}\n' "$i" 0
    done | inbox-ingest
    assert prints true get "$INBOX/messages?type=big" '(.messages | length) < 10 and .next > 250'
}

@test "retry and purge need a selection, and touch dead letters only" {
    put_many 5
    reject 'error \(.payload)'
    put waiting
    run -65 inbox-ingest <<<bad
    serve
    ask 400 POST $INBOX/dead-letters/purge
    ask 400 POST "$INBOX/dead-letters/purge?all=false"
    ask 400 POST "$INBOX/dead-letters/purge?until=30"
    assert prints '{"changed":6,"invalid":0,"complete":true}' \
        ask 200 POST "$INBOX/dead-letters/purge?all=true&dry_run=true"
    ask 200 POST "$INBOX/dead-letters/purge?seq=1&seq=6"
    ask 200 POST "$INBOX/dead-letters/retry?error=error+2&priority=9"
    assert prints '["ready",9]' message m2 '[.state, .priority]'
    assert prints '{"changed":3,"invalid":1,"complete":true}' \
        ask 200 POST "$INBOX/dead-letters/retry?all=true&spread=3h"
    assert prints '[3,2,1]' figure '[.ready, .scheduled, .dead]'
    assert prints removed message m1 .state
}

@test "a retry takes a conflict only when it is asked for, and says how many it left" {
    put a
    reject
    for payload in 2 3; do
        put a "\"payload\":$payload"
    done
    serve
    assert prints '{"changed":1,"invalid":0,"conflicts":2,"complete":true}' \
        ask 200 POST "$INBOX/dead-letters/retry?all=true"
    seq=$(get "$INBOX/messages?reason=conflict" '.messages[0].seq')
    for query in "seq=$seq" reason=conflict; do
        assert prints '{"changed":1,"invalid":0,"complete":true}' \
            ask 200 POST "$INBOX/dead-letters/retry?$query"
    done
    assert prints '[3,0]' figure '[.ready, .dead]'
}

@test "any inbox's name can be given, and an unknown one is 404" {
    INBOX_NAME='a/b c+é?' put a
    serve
    assert prints 1 get /inboxes/a%2Fb%20c+%C3%A9%3F/processor .ready
    for request in 'GET /processor' 'GET /messages' 'POST /processor/pause' \
        'POST /dead-letters/retry?all'; do
        ask 404 "${request% *}" "/inboxes/nope${request#* }"
        assert grep -q "the inboxes are: a/b" body
    done
}

@test "with --inbox it serves no other" {
    put a
    INBOX_NAME=other put b
    serve --inbox other
    assert prints '["other"]' get /inboxes '[.inboxes[].inbox]'
    ask 404 POST $INBOX/processor/pause
    refute grep -q default <(ask 200 GET /metrics)
}

# bats test_tags=slow
@test "a wrong route, method or parameter is refused with its cause, and changes nothing" {
    put a
    reject
    serve
    for path in /nope /inboxes/ /inboxes/%00/processor /inboxes/%ff/processor /../page.js; do
        ask 404 GET "$path"
    done
    ask 405 GET $INBOX/processor/pause
    assert grep -qi '^allow: POST' headers
    for query in tpye=t id= id=a%00b id=%zz seq=x limit=0 spread=1m state=ready verbose %ff=1; do
        ask 400 POST "$INBOX/dead-letters/purge?all=true&$query"
        assert jq -e '.error | length > 0' body
    done
    ask 400 GET "$INBOX/messages?limit=1001"
    ask 400 POST "$INBOX/processor/drain?timeout=1h"
    assert prints '["running",1]' figure '[.state, .dead]'
}

# bats test_tags=slow
@test "every route refuses a parameter that it does not take" {
    put a
    serve
    sed -n 's/^ *{"\(GET\|POST\)", "\([^"]*\)".*/\1 \2/p' "$ROOT/lib/serve/routes.c" >routes
    assert has_lines 20 routes
    while read -r method path; do
        ask 400 "$method" "${path/\*/$INBOX}?colour=red"
        assert grep -q colour body
    done <routes
    ask 400 POST "$INBOX/processor/resume?timeout=1s"
    ask 400 POST "$INBOX/messages/cancel?all=true&timeout=1s"
    ask 400 GET "$INBOX/processor?inbox=default"
    assert prints '["running",1]' figure '[.state, .ready]'
}

@test "an inbox can be named in the query, where no proxy tidies it" {
    INBOX_NAME=x/../a put a
    INBOX_NAME=a put a
    serve --inbox x/../a
    assert prints x/../a get '/inbox/processor?inbox=x/../a' .inbox
    ask 404 GET '/inbox/processor?inbox=a'
    for query in '' inbox= inbox=%ff 'inbox=x/../a&inbox=a'; do
        ask 400 GET "/inbox/processor?$query"
    done
    for path in /messages /history /dead-letters; do
        refute grep -q '"inbox":"a"' <(ask 200 GET $path)
    done
}

# bats test_tags=slow
@test "a brief listing has no payload, and one that has no time still comes to an end" {
    put a '"tenant":"acme","key":"k","payload":"secret"'
    reject "$(printf 'long %.0s' {1..500})"
    INBOX_NAME=other put_many 1500
    serve
    assert prints '[1,"acme","dead",true,true,true]' get '/messages?brief=true&contains=secret' \
        '.messages[] | [.seq, .tenant, .state, .holds_key, .has_payload, (.error | length <= 200)]'
    refute grep -q secret body
    assert prints "$(inbox-dlq --json | jq -r .group)" get '/messages?brief=true&seq=1' '.messages[].group'
    after=0
    while [[ $after != null ]]; do
        get "/messages?brief=true&contains=m1500&within=0&after=$after" '.messages[].id' >>found
        jq '.searched // 1' body >>shares
        after=$(jq .next body)
    done
    assert_equal "$(<found)" m1500
    assert sort -cgu shares
    ask 400 GET '/messages?within=1m'
}

@test "tenants are the first rows of inbox-stat --by tenant" {
    put_many 3 '"tenant":"t&"'
    put more '"tenant":"t2"'
    serve
    assert prints "$(inbox-stat --by tenant --json | jq -cs '[.[:2][].tenant, 1]')" \
        get "$INBOX/tenants?limit=2" '[.tenants[].tenant, .others]'
    ask 404 GET /inboxes/nope/tenants
}

# bats test_tags=slow
@test "the history is kept with nobody looking, and is there while the database is down" {
    use_postgres private
    put_many 3
    serve
    wait_until prints '[3,0,0,3,0,0]' get $INBOX/history '.inboxes[0].samples[0][2:]'
    pg_stop private
    assert prints '["default",3]' get /history '.inboxes[] | [.inbox, .samples[0][2]]'
    assert prints '[]' get "/history?after=$((EPOCHSECONDS + 60))" '.inboxes[0].samples'
}

# bats test_tags=slow
@test "each file of the console is served as it is, with its type" {
    serve
    while read -r file; do
        ask 200 GET "/$file" | cmp - "$ROOT/share/page/$file"
        assert grep -qiE "^content-type: (text|image)/(${file##*.}|javascript)" headers
    done < <(find "$ROOT/share/page" -type f -printf '%P\n')
    assert prints "$(<"$ROOT/share/page/index.html")" ask 200 GET /
}
