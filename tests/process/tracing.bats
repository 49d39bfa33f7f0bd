#!/usr/bin/env bats
# Spans, by the messaging conventions of OpenTelemetry.
# shellcheck disable=SC2016

load helpers

TRACE=0af7651916cd43dd8448eb211c80319c
PARENT=b7ad6b7169203331
CONTEXT="\"traceparent\":\"00-$TRACE-$PARENT-01\""

# spans FILE FILTER: over the array of spans, each with its attributes as the object `a`.
spans() {
    jq -src "[.[].resourceSpans[].scopeSpans[].spans[] |
              .a = (.attributes | map({key, value: (.value | .[] | tostring)}) | from_entries)] | $2" "$1"
}

start_collector() {
    port=$(free_port)
    start collector collector "$port" "$@"
    wait_until is_listening "$port"
    export OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:$port
}

@test "each message has a CONSUMER span within its producer's trace" {
    for way in single stream; do
        enter "$way"
        put 2 "$CONTEXT"
        drain --spans spans -- each
        assert_equal "$(spans spans 'map([.name, .kind, .traceId, .parentSpanId]) | unique[] | @tsv')" \
            "process $way	5	$TRACE	$PARENT"
        assert_equal "$(spans spans 'map(.a["messaging.message.id"]) | sort')" '["m1","m2"]'
        assert_equal "$(spans spans '.[0].a | [.["messaging.destination.name", "messaging.operation.type",
            "messaging.operation.name"], has("messaging.system")]')" "[\"$way\",\"process\",\"process\",true]"
        assert_equal "$(spans spans 'map(.spanId | select(test("^[0-9a-f]{16}$"))) | unique | length')" 2
    done
}

@test "a message with no context, or a broken one, begins a trace" {
    put_one none
    put_one broken '"traceparent":"00-zz"'
    put_one zero "\"traceparent\":\"00-00000000000000000000000000000000-$PARENT-01\""
    drain --spans spans -- true
    assert_equal "$(spans spans 'map(select((.parentSpanId // "") == "") | .traceId |
        select(test("^[0-9a-f]{32}$") and test("[^0]"))) | unique | length')" 3
}

@test "a batch has one span, with its count and a link to each message's context" {
    put 3 "\"traceparent\":\"00-$TRACE-000000000000000&-01\""
    drain --batch-size 3 --spans spans -- true
    assert_equal "$(spans spans 'map([.name, .a["messaging.batch.message_count"], .links[].spanId])')" \
        '[["process default","3","0000000000000001","0000000000000002","0000000000000003"]]'
}

@test "the handler's context is the span, and its sends inherit it" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1 "$CONTEXT"
        drain --spans spans -- each 'echo "$TRACEPARENT" >variable; echo "$line" >envelope
            send "{\"inbox\":\"$INBOX_NAME-out\",\"id\":\"child\",\"payload\":0}"'
        span=$(spans spans '.[] | "00-\(.traceId)-\(.spanId)-01"')
        [[ $way != stream ]] || jq -r .traceparent envelope >variable
        assert_equal "$(<variable)" "$span"
        assert_equal "$(INBOX_NAME=$way-out field child .traceparent)" "$span"
    done
}

@test "with tracing off, the handler and its sends have the message's own context" {
    put 1 "$CONTEXT"
    run -0 drain -- each 'echo "$TRACEPARENT"; send "{\"inbox\":\"out\",\"id\":\"child\",\"payload\":0}"'
    assert_output "00-$TRACE-$PARENT-01"
    assert_equal "$(INBOX_NAME=out field child .traceparent)" "$output"
}

@test "one span covers the immediate retries and the settlement" {
    put 1
    drain --spans spans --immediate-retries 2 -- each 'date +%s%N >>began; ((attempt == 3)) || exit 1'
    assert_equal "$(spans spans length) $(count_lines began)" "1 3"
    settled=$(sql "SELECT (extract(epoch FROM done_at) * 1e9)::bigint FROM inbox.messages")
    assert [ "$(spans spans '.[0].startTimeUnixNano')" -le "$(head -n 1 began)" ]
    assert [ "$(spans spans '.[0].endTimeUnixNano')" -ge "$settled" ]
}

@test "a failure's span has the status ERROR and an error.type" {
    put 2
    drain --spans spans --max-attempts 1 -- each '[[ $id == m1 ]] || exit 1'
    assert_equal "$(spans spans 'map([.status.code == 2, (.a | has("error.type"))])')" \
        '[[false,false],[true,true]]'
}

@test "--sql and --to inbox: have spans too, and --spans appends" {
    put_one a
    drain --spans spans --sql 'SELECT $1::json'
    put_one b
    drain --spans spans --to inbox:next
    assert_equal "$(spans spans 'map(.a["messaging.message.id"])')" '["a","b"]'
}

@test "a file for spans that cannot be opened is refused before any lease" {
    put 1
    run drain --spans missing/spans -- true
    assert_failure
    assert_output --partial missing/spans
    assert_equal "$(fates)" m1:ready
}

@test "spans are posted to OTEL_EXPORTER_OTLP_ENDPOINT, the last of them before the exit" {
    start_collector
    put 5
    OTEL_SERVICE_NAME=billing drain -- true
    assert_equal "$(spans collector.out length)" 5
    assert_equal "$(jq -r '[.path, .headers["content-type"], (.resourceSpans[].resource.attributes[] |
        select(.key == "service.name").value.stringValue)] | @tsv' collector.out | uniq)" \
        "/v1/traces	application/json	billing"
}

# bats test_tags=slow
@test "a collector that never answers holds up neither the work nor the exit" {
    start_collector silent
    serve worker --stream -- each
    put_one first
    wait_until has_lines 1 collector.out
    put 3000
    wait_until -t 60 prints done=3001 depths
    stop worker
    assert_equal "$status" 0
}

@test "a collector that is down fails no message" {
    put 3
    OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:$(free_port) drain -- true
    assert_equal "$(depths)" done=3
}

# bats test_tags=slow
@test "a span has the kind of an error, and none of its text" {
    start_collector
    put_one stderr
    drain --spans spans --retry-delay 1h -- sh -c 'echo card 4111-x >&2; exit 1'
    put_one verdict
    drain --spans spans -- each 'say \"outcome\":\"dead\",\"error\":\"4111-x\"'
    put_one statement
    drain --spans spans --max-attempts 1 --sql "SELECT ('4111-x' || \$1::text)::integer"
    assert_equal "$(messages | grep -c 4111-x)" 3
    assert_equal "$(spans collector.out 'map(.a["error.type"])')" '["retry","dead","dead"]'
    refute grep 4111-x collector.out spans
}

# bats test_tags=slow
@test "OTEL_TRACES_EXPORTER decides whether spans are posted" {
    start_collector
    for exporter in none NONE console 'console, otlp' otlp nonsense; do
        put_one "$exporter"
        OTEL_TRACES_EXPORTER=$exporter drain --spans spans -- true
    done
    assert_equal "$(spans collector.out 'map(.a["messaging.message.id"])')" \
        '["console, otlp","otlp","nonsense"]'
    assert_equal "$(spans spans length)" 6
}

# samples SAMPLER ARG IDS: of five messages, these get a span, and their handlers the sampled flag.
samples() {
    enter "$1 $2"
    for trace in low:3fffffffffffff high:c0000000000000; do
        for flag in 0 1; do
            echo "{\"id\":\"${trace%:*}$flag\",\"payload\":0,
                   \"traceparent\":\"00-${TRACE:0:18}${trace#*:}-$PARENT-0$flag\"}"
        done
    done | inbox-ingest
    [[ $2 == 0.25 ]] || put_one root
    OTEL_TRACES_SAMPLER=$1 OTEL_TRACES_SAMPLER_ARG=$2 drain --spans spans -- \
        sh -c 'case $TRACEPARENT in *-01) echo "$INBOX_MESSAGE_ID" ;; esac' >flagged
    assert_equal "$(spans spans 'map(.a["messaging.message.id"]) | join(" ")')" "$3"
    assert_equal "$(xargs <flagged)" "$3"
}

# bats test_tags=slow
@test "OTEL_TRACES_SAMPLER and its argument choose the spans" {
    samples '' '' "low1 high1 root"
    samples always_off '' ""
    samples always_on '' "low0 low1 high0 high1 root"
    samples parentbased_always_off '' "low1 high1"
    samples traceidratio 0.25 "high0 high1"
    samples parentbased_traceidratio 0 "low1 high1"
    samples traceidratio 7 "low0 low1 high0 high1 root"
    samples xray '' "low1 high1 root"
}

# bats test_tags=slow
@test "an endpoint with no scheme gets its headers over TLS or not at all" {
    export OTEL_EXPORTER_OTLP_HEADERS=x-api-key=hunter2 OTEL_EXPORTER_OTLP_CERTIFICATE=ca.pem
    start_collector
    put_one plain
    OTEL_EXPORTER_OTLP_ENDPOINT=localhost:$port run -0 drain -- true
    assert_output --partial "some spans are lost"
    refute grep hunter2 collector.out
    stop collector

    make_certificates .
    start_collector tls
    put_one secure
    OTEL_EXPORTER_OTLP_ENDPOINT=localhost:$port drain -- true
    assert_equal "$(jq -r '.headers["x-api-key"]' collector.out)" hunter2
}

# bats test_tags=slow
@test "the collector's headers are on no command line" {
    start_collector silent
    put 1
    OTEL_EXPORTER_OTLP_HEADERS=x-api-key=hunter2 serve worker -- true
    wait_until grep -q hunter2 collector.out
    run -0 ps -ww -o args= --ppid "$(pid_of worker)"
    assert_output --partial curl
    refute_output --partial hunter2
}
