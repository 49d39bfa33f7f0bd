#!/usr/bin/env bats
# inbox-serve: what other users of the machine, proxies and the metrics' token get.

load serve

INBOX=/inboxes/default

# as_other_user COMMAND...: run it with a curl that is another user's. Only root has a second user at
# hand, so anyone else sends a proxy's header, which must have the same effect.
as_other_user() {
    local program
    program=$(type -P curl)
    ((EUID == 0)) || set -- "$@" -H 'Via: 1.1 proxy'
    chmod 777 .
    rm -f headers body
    (
        # shellcheck disable=SC2317
        curl() { unprivileged env -C "$TEST_DIR" "$program" "$@"; }
        "$@"
    )
}

# assert_kept_out [as_other_user] ask: with these words before each request, and $OPTIONS after it.
assert_kept_out() {
    local path
    for path in / /inboxes $INBOX/processor $INBOX/messages; do
        run -0 "$@" 403 GET "$path" "${OPTIONS[@]}"
        assert_output --partial INBOX_TOKEN
    done
    for path in 'dead-letters/purge?all=true' 'dead-letters/retry?all=true' processor/pause; do
        "$@" 403 POST "$INBOX/$path" "${OPTIONS[@]}"
    done
    "$@" 200 GET /health "${OPTIONS[@]}"
    "$@" 200 GET /metrics "${OPTIONS[@]}"
    assert prints '["running",1]' get $INBOX/processor '[.state, .dead]'
}

# Whether the server has closed each connection that its client closed.
has_caught_up() {
    ! grep -qE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$PORT") [0-9A-F:]+ 08 " /proc/net/tcp
}

# bats test_tags=slow
@test "without a token, another user gets only /health and /metrics, over IPv4 and IPv6" {
    put a
    reject
    addresses=(127.0.0.1 127.0.0.2)
    ! grep -qs '^0*1 ' /proc/net/if_inet6 || addresses+=('[::1]')
    for address in "${addresses[@]}"; do
        ADDRESS=$address serve
        assert_kept_out as_other_user ask
        stop server
    done
}

# bats test_tags=slow
@test "without a token, a proxy gets only /health and /metrics, even if it is the same user's" {
    put a
    reject
    serve
    for mark in '-HForwarded: for=192.0.2.1' '-Hx-forwarded-for: 192.0.2.1' '-HVia: 1.1 proxy' \
        '-HX-Real-IP: 192.0.2.1' --http1.0; do
        OPTIONS=("$mark")
        assert_kept_out ask
    done
    assert prints '["a"]' get $INBOX/messages '[.messages[].id]'
}

@test "a client that closed before it could be identified is not taken for root" {
    put a
    serve
    kill -STOP "$(pid_of server)"
    # shellcheck disable=SC2016
    unprivileged bash -c 'printf "POST $1 HTTP/1.1\r\nHost: localhost\r\n\r\n" \
        >"/dev/tcp/127.0.0.1/$2"' - $INBOX/processor/pause "$PORT"
    kill -CONT "$(pid_of server)"
    wait_until has_caught_up
    assert prints running figure .state
}

@test "with a token, another user who has it gets everything" {
    put a
    INBOX_TOKEN=s3cret serve
    as_other_user ask 200 GET /
    as_other_user ask 401 GET /metrics
    as_other_user ask 200 GET $INBOX/messages -H 'Authorization: Bearer s3cret'
}

@test "INBOX_METRICS_TOKEN opens /metrics and nothing else" {
    put a
    INBOX_TOKEN=s3cret INBOX_METRICS_TOKEN=$'scrape\n' serve
    ask 401 GET /metrics
    for token in scrape s3cret; do
        ask 200 GET /metrics -H "Authorization: Bearer $token"
    done
    ask 401 GET /inboxes -H 'Authorization: Bearer scrape'
    ask 401 POST $INBOX/processor/pause -H 'Authorization: Bearer scrape'
    INBOX_TOKEN=same INBOX_METRICS_TOKEN=same run -64 inbox-serve --listen "$PORT"
    assert_output --partial "the same as INBOX_TOKEN"
}

@test "INBOX_METRICS_TOKEN alone closes /metrics to others, and takes nothing from the user" {
    put a
    INBOX_METRICS_TOKEN=scrape serve
    run -0 as_other_user ask 401 GET /metrics
    assert_output --partial INBOX_METRICS_TOKEN
    as_other_user ask 200 GET /metrics -H 'Authorization: Bearer scrape' -H 'Host: inbox.example'
    as_other_user ask 403 GET $INBOX/messages -H 'Authorization: Bearer scrape'
    ask 200 GET /metrics
    ask 200 GET $INBOX/messages
    INBOX_METRICS_TOKEN=scrape run -64 inbox-serve --listen "0.0.0.0:$PORT"
}
