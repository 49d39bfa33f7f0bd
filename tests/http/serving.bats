#!/usr/bin/env bats
# A receiver under strain: its limits, the database's absence, and restarts.
# bats file_tags=slow

load http

status_of() {
    curl -sS -o /dev/null -w '%{http_code}\n' "${@:2}" "http://127.0.0.1:$PORT$1"
}

stored() {
    sql 'SELECT count(*) FROM inbox.messages'
}

@test "there is a health route, and other paths and methods are refused" {
    receive verify=stripe
    prints 200 status_of /health
    prints 200 status_of /health --head
    prints 404 status_of /
    prints 405 status_of /in
    prints 401 status_of '/in/?from=stripe' -d 1
    prints 404 status_of /inner -d 1
    wait_until prints 1 counter refused_other
}

@test "with no commit the answer is 503, health fails, and the request is stored all the same" {
    receive verify=none
    hold_batches
    answers 503 1 -H 'Idempotency-Key: a'
    grep -qi '^retry-after: 1' head
    prints 503 status_of /health
    prints 0 stored
    release_batches
    wait_until prints 200 status_of /health
    prints 1 stored
    wait_until prints 1 counter refused_busy
}

@test "requests that arrive together share a commit" {
    receive verify=none
    kill -STOP "$(transport_of ingest)"
    start burst crowd "$PORT" burst 100
    wait_until grep -q ready burst.out
    kill -CONT "$(transport_of ingest)"
    wait_until prints 100 stored
    sql_is t 'SELECT count(DISTINCT xmin::text) <= 10 FROM inbox.message'
}

@test "--batch-wait cannot make a request miss its answer" {
    receive verify=none --batch-wait 1h
    wait_until prints 200 post 1 -H 'Idempotency-Key: a'
}

@test "a request past a limit of size gets a clear answer, however it is sent" {
    receive verify=github --max-bytes 100KiB
    head -c 102401 /dev/zero >large
    forged=(-H 'X-Hub-Signature-256: sha256=00')
    answers 413 @large "${forged[@]}"
    grep -q 'limit of 102400 bytes' answer
    answers 413 @large "${forged[@]}" -H 'Transfer-Encoding: chunked'
    answers 413 '' "${forged[@]}" -H 'Content-Length: 99999999999'
    prints '1 413' crowd "$PORT" oversize 20000000
    signed 200 github a 1 -H "Long: $(printf %7500s '' | tr ' ' x)"
    signed 431 github b 1 -H "Long: $(printf %8500s '' | tr ' ' x)"
    signed 431 github c 1 -H "Long: $(printf %50000s '' | tr ' ' x)"
    wait_until prints 5 counter refused_size
    prints 1 stored
}

@test "a body as large as GitHub's largest is stored" {
    receive verify=github
    jq -nc '{pad: ("x" * 25000000)}' >large
    sdk github a <large >signature
    wait_until prints 200 post @large -H @signature
    sql_is 'ready|25000010' 'SELECT state, length(payload_bytes) FROM inbox.messages'
}

@test "a thousand slow and silent clients keep nobody out, cost little, and are cut off" {
    receive verify=github
    printf 1 | sdk github a >signature
    start drip crowd "$PORT" drip
    start stall crowd "$PORT" stall 1002
    wait_until grep -q ready stall.out
    answers 200 1 -H @signature
    finish stall 60
    finish drip 60
    prints $'ready\n668 408\n334 closed' cat stall.out
    prints '1 408' cat drip.out
    stayed_below 40 "$(transport_of ingest)"
    assert [ "$(grep -c inbox-http: ingest.err)" -lt 20 ]
}

@test "with no descriptors left, the oldest connection makes way for a new one" {
    start ingest bash -c 'ulimit -n 256 && exec "$@"' - \
        inbox-ingest --from "webhook://127.0.0.1:$PORT/in?verify=github"
    wait_until is_listening "$PORT"
    printf 1 | sdk github a >signature
    start stall crowd "$PORT" stall 900
    wait_until grep -q ready stall.out
    answers 200 1 -H @signature
    finish stall 60
    assert [ "$(awk '$2 == "closed" { print $1 }' stall.out)" -gt 700 ]
}

@test "large forged bodies share a bounded room, and keep no request out" {
    receive verify=github --max-bytes 8MiB
    jq -nc '{pad: ("x" * 4000000)}' >large
    sdk github a <large >signature
    start hoard crowd "$PORT" hoard 30 7
    wait_until grep -q ready hoard.out
    wait_until prints 200 post @large -H @signature
    stayed_below 80 "$(transport_of ingest)"
}

@test "a flood of bad signatures is counted where inbox-stat shows it, in few lines of the log" {
    receive verify=github
    refute grep refused <(inbox-stat)
    prints '3000 401' crowd "$PORT" forge 3000
    signed 200 github a 1
    wait_until prints 3000 counter refused_signature
    inbox-stat | xargs | grep -q 'a request was refused .* 3000 for a bad signature'
    inbox-stat --prometheus | grep -qx 'inbox_ingress_refused_signature_total{inbox="default"} 3000'
    prints '5 401' crowd "$PORT" forge 5
    stop ingest
    prints 3005 counter refused_signature
    assert [ "$(grep -c inbox-http: ingest.err)" -lt 20 ]
    grep -q 'another secret' ingest.err
    prints 1 stored
}

@test "on TERM it stops listening, and answers what it has" {
    receive verify=none
    start late crowd "$PORT" finish_later
    wait_until grep -q ready late.out
    kill -TERM "$(pid_of ingest)"
    wait_until eval "! is_listening $PORT"
    touch go
    finish ingest
    assert_equal "$status" 0
    finish late
    prints $'ready\n1 200' cat late.out
    prints 1 stored
}

@test "restarts that overlap refuse and reset no connection" {
    JOB=ingest0 receive verify=none
    start steady crowd "$PORT" steady 8
    for round in 1 2 3 4 5; do
        wait_until sql_is t "SELECT count(*) > $(stored) + 50 FROM inbox.messages"
        JOB=ingest$round receive verify=none
        stop "ingest$((round - 1))"
        assert_equal "$status" 0
    done
    touch stop
    finish steady
    # A slow machine may earn a 503, which is an answer too.
    refute grep -Ev ' (200|503)$' steady.out
    wait_until prints "$(awk '{ sent += $1 } END { print sent }' steady.out)" stored
}

@test "a receiver for another inbox or path does not get a share of the port" {
    receive verify=none
    run -78 timeout 60 inbox-ingest -i other --from "webhook://127.0.0.1:$PORT/in?verify=none"
    assert_output --partial "cannot listen on 127.0.0.1:$PORT: Address already in use"
    run -78 timeout 60 inbox-ingest --from "webhook://127.0.0.1:$PORT/other?verify=none"
}

@test "--limit and --idle-exit end a receiver, with its answers given" {
    receive verify=none --limit 1
    answers 200 1 -H 'Idempotency-Key: a'
    finish ingest
    assert_equal "$status" 0
    timeout 60 inbox-ingest --from "webhook://127.0.0.1:$PORT/in?verify=none" --idle-exit 200ms
}

@test "a receiver that reaches its limit under load ends cleanly" {
    for round in 1 2 3 4 5 6; do
        rm -f stop
        JOB=ingest$round receive verify=none --limit 200 -i "$round"
        start "steady$round" crowd "$PORT" steady 32
        finish "ingest$round"
        touch stop
        finish "steady$round"
        refute grep -i fatal "ingest$round.err"
        assert [ "$(awk '$2 == 200 { print $1 }' "steady$round.out")" -le 200 ]
    done
}

@test "a request that is on its way when the limit is reached gets its 503" {
    receive verify=none --limit 1
    start late crowd "$PORT" finish_later
    wait_until grep -q ready late.out
    answers 200 1 -H 'Idempotency-Key: a'
    wait_until eval "! is_listening $PORT"
    touch go
    finish late
    prints $'ready\n1 503' cat late.out
}

@test "behind nginx, which ends the TLS, signatures hold and refusals pass through" {
    mkdir tls
    make_certificates tls
    front=$(free_port)
    receive verify=stripe --max-bytes 10KiB
    start_nginx "$front" "listen 127.0.0.1:$front ssl;
        ssl_certificate $PWD/tls/server.pem; ssl_certificate_key $PWD/tls/server.key;
        location /hooks/stripe { proxy_pass http://127.0.0.1:$PORT/in;
                                 proxy_set_header X-Forwarded-For \$remote_addr; }"
    export TO=https://localhost:$front/hooks/stripe
    signed 200 stripe - $'{"id":"evt_1",\r\n"é":1}' --cacert tls/ca.pem -H 'Transfer-Encoding: chunked'
    answers 401 '{"id":"evt_2"}' --cacert tls/ca.pem -H @signature
    signed 413 stripe - "$(printf %20000s '')" --cacert tls/ca.pem
    prints 'evt_1 127.0.0.1' messages '"\(.id) \(.headers["x-forwarded-for"])"'
}
