#!/usr/bin/env bats
# inbox-serve: who may ask, and for how much.

load serve

PAUSE=/inboxes/default/processor/pause

@test "a port alone is on loopback, and any other address needs a token" {
    free=$(free_port)
    for token in "" " "; do
        INBOX_TOKEN=$token run -64 inbox-serve --listen "0.0.0.0:$free"
        assert_output --partial INBOX_TOKEN
    done
    run -64 inbox-serve --listen "[::]:$free"
    start server inbox-serve --listen "$free"
    wait_until grep -q "0100007F:$(printf %04X "$free") " /proc/net/tcp
    run -78 inbox-serve --listen "localhost:$free"
    assert_output --partial "in use"
}

@test "an address that is none is refused, and port 0 takes a free one" {
    for address in "" 127.0.0.1 127.0.0.1:99999 :80 name:80 http://127.0.0.1:80; do
        run -64 inbox-serve --listen "$address"
    done
    start server inbox-serve --listen 0 --verbose
    wait_until grep -q listening server.err
    URL=$(grep -o 'http://127.0.0.1:[0-9]*' server.err) ask 200 GET /health
}

@test "with a token, all but the page and /health need it, and it is never logged" {
    put a
    INBOX_TOKEN=$'s3cret\n' serve --verbose
    for path in /metrics /inboxes /inboxes/default/messages /nope; do
        ask 401 GET $path
    done
    assert grep -qi '^www-authenticate: Bearer' headers
    for wrong in 'Bearer s3cre' 'Bearer s3crets' 'Basic s3cret' s3cret Bearer; do
        ask 401 POST $PAUSE -H "Authorization: $wrong"
    done
    assert prints running figure .state
    ask 200 GET /
    ask 200 GET /health
    ask 200 POST $PAUSE -H 'Authorization: Bearer s3cret' -H 'Host: inbox.example'
    refute grep -q s3cret server.err
}

@test "a request that another site's page caused is refused" {
    put a
    serve
    for header in 'Origin: https://other.example' 'Origin: null' 'Origin: http://127.0.0.1:1' \
        'Sec-Fetch-Site: cross-site' 'Sec-Fetch-Site: same-site'; do
        ask 403 POST $PAUSE -H "$header"
        ask 403 GET /inboxes/default/messages -H "$header"
        refute grep -qi '^access-control' headers
    done
    assert prints running figure .state
    ask 200 GET / -H 'Sec-Fetch-Site: cross-site'
    assert grep -qi "^content-security-policy: default-src 'none'.*frame-ancestors 'none'" headers
    ask 200 POST $PAUSE -H "Origin: $URL"
}

@test "without a token, a name that someone pointed at loopback is refused" {
    serve
    for host in rebound.example "localhost.example:$PORT" 127.0.0.1.example a@localhost ""; do
        ask 403 GET /inboxes -H "Host: $host"
    done
    for host in "localhost:$PORT" "[::1]:$PORT" LOCALHOST; do
        ask 200 GET /inboxes -H "Host: $host"
    done
}

@test "a body, or a request that is too long, is refused" {
    put a
    reject
    serve
    ask 413 POST '/inboxes/default/dead-letters/purge?all=true' -d id=b
    ask 413 POST $PAUSE -H 'Transfer-Encoding: chunked' -d x
    ask 414 GET "/inboxes?$(printf %040000d 0)"
    ask 431 GET /inboxes -H "X-Long: $(printf %040000d 0)"
    assert prints '["running",1]' figure '[.state, .dead]'
}

# bats test_tags=slow
@test "a client that never finishes its request is cut off, and holds up no other" {
    serve
    # shellcheck disable=SC2016
    start slow bash -c 'exec >"/dev/tcp/127.0.0.1/$1"; printf "GET /health HTTP/1.1\r\nX: "
        touch begun; while printf x; do sleep 0.2; done' - "$PORT"
    wait_until test -e begun
    ask 200 GET /health
    finish slow
    ask 200 GET /health
}

@test "one connection carries several requests, and many at once are all answered" {
    put a
    serve
    assert prints 100 curl -s --noproxy '*' -o 'same#1' -w '%{num_connects}' "$URL/history?after=[1-3]"
    curl -sf --noproxy '*' --parallel --parallel-immediate --parallel-max 30 -o 'many#1' \
        "$URL/inboxes/default/tenants?limit=[1-120]" 2>log
    assert prints 120 jq -s 'map(.tenants[0].ready) | add' many*
}

# bats test_tags=slow
@test "many clients paging through large messages keep it under 40 MB" {
    for i in {1..60}; do
        printf '{"id":"m%d","payload":"%0100000d"}\n' "$i" 0
    done | inbox-ingest
    serve
    curl -sf --noproxy '*' --parallel --parallel-immediate --parallel-max 16 -o 'page#1' \
        "$URL/inboxes/default/messages?after=[1-32]" 2>log
    assert prints 32 jq -s 'map(select(.messages[0].payload)) | length' page*
    peak=$(peak_kib "$(pid_of server)")
    assert [ $((peak * 1024)) -lt $(((40 + ${SANITIZED:-0} * 600) * 1000000)) ]
}
