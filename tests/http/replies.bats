#!/usr/bin/env bats
# What an application's answers, and its absence, lead to.
# bats file_tags=slow
# shellcheck disable=SC2016

load http

fates() {
    messages '"\(.id):\(.state)"' | xargs
}

error_of() {
    messages "select(.id == \"$1\") | .errors[-1].error"
}

# due_in ID: how long after its last error, to the nearest hundred seconds.
due_in() {
    sql "SELECT round(extract(epoch FROM due_at - (SELECT max(at) FROM inbox.failure f WHERE f.seq = m.seq)) / 100) * 100
        FROM inbox.messages m WHERE id = '$1'"
}

@test "each status has its outcome, and a redirect is not followed" {
    start_application
    for code in 200 202 302 400 401 404 413 415 422 500 503; do
        order "$code" "status: $code, body: \"why\n$code\", headers: {Location: \"/elsewhere\"}"
    done
    deliver
    assert_equal "$(fates)" "200:done 202:done 302:retrying 400:dead 401:retrying 404:retrying \
413:dead 415:dead 422:dead 500:retrying 503:retrying"
    prints $'HTTP 422: why\n422' error_of 422
    prints 11 wc -l <app.out
}

@test "dead_on adds statuses, and with none takes the usual ones away" {
    start_application
    order a 'status: 410'
    order b 'status: 400'
    deliver dead_on=404,410
    order c 'status: 410'
    order d 'status: 400'
    deliver dead_on=none,410
    prints 'a:dead b:dead c:dead d:retrying' fates
}

@test "a busy application holds the tenant for its Retry-After, and no attempt is spent" {
    start_application
    order a 'status: 429, headers: {"Retry-After": "600"}' 'tenant: "north"'
    order b '' 'tenant: "north"'
    order c "status: 503, headers: {\"retry-after\": \"$(LC_ALL=C date -ud '+1220 seconds' '+%a, %d %b %Y %T GMT')\"}" \
        'tenant: "south"'
    order d 'status: 429' 'tenant: "east"'
    order e '' 'tenant: "west"'
    deliver '' --max-attempts 1 --retry-delay 300s
    prints 'a:scheduled b:ready c:scheduled d:scheduled e:done' fates
    assert_equal "$(due_in a) $(due_in c) $(due_in d)" '600 1200 300'
    prints '["east","north","south"]' jq -c '.holds | map(.tenant) | sort' < <(inbox-stat --json)
}

@test "an application that limits its rate makes no dead letter, though others succeed between" {
    start_application
    jq -nc 'range(60) | {id: ., payload: {do: {limit: 4}}}' | inbox-ingest
    start worker inbox-process -j 16 --to "$APP" --max-attempts 1 --retry-delay 200ms --backoff fixed
    wait_until -t 90 sql_is 60 "SELECT count(*) FROM inbox.messages WHERE state IN ('done', 'dead')"
    prints 60 counter succeeded
    sql_is t 'SELECT max(attempt) > 2 FROM inbox.messages'
}

@test "a message that alone is always answered with 429 does not stall the rest for ever" {
    start_application
    order stubborn 'status: 429'
    start worker inbox-process --to "$APP" --max-attempts 2 --retry-delay 100ms --backoff fixed
    wait_until eval 'order "$SRANDOM" "" && prints 1 counter dead_lettered'
    prints stubborn messages 'select(.state == "dead") | .id'
}

@test "hold= says what a busy application holds" {
    start_application
    for scope in inbox none; do
        export INBOX_NAME=$scope
        order a 'status: 429, headers: {"Retry-After": "600"}' 'tenant: "north"'
        order b '' 'tenant: "north"'
        order c '' 'tenant: "south", priority: -1'
        deliver hold=$scope
    done
    INBOX_NAME=inbox prints 'a:scheduled b:ready c:ready' fates
    INBOX_NAME=none prints 'a:scheduled b:done c:done' fates
}

@test "a timeout and a broken answer are retries, and an endless answer is cut off" {
    start_application
    for fault in hang-up garbage truncated endless-headers endless; do
        order "$fault" "fault: \"$fault\""
    done
    deliver result=1 2>log
    prints 'hang-up:retrying garbage:retrying truncated:retrying endless-headers:retrying endless:done' fates
    grep -q 'response to endless is not kept' log
    order slow 'await: "never"'
    deliver timeout=2s
    order slower 'await: "never"'
    deliver '' --timeout 3s
    prints "the request to 127.0.0.1:$APP_PORT timed out after 2s" error_of slow
    prints "the request to 127.0.0.1:$APP_PORT timed out after 3s" error_of slower
}

@test "a kept connection that closes with no answer costs one more request, however many are kept" {
    start_application
    jq -nc 'range(8) | {id: ., payload: {do: {await: "go"}}}' | inbox-ingest
    start worker inbox-process -j 8 --to "$APP" --retry-delay 1h
    wait_until has_lines 8 app.out
    touch go
    wait_until prints 8 counter succeeded
    order fatal 'fault: "hang-up"'
    wait_until prints 1 counter failed
    prints 2 grep -c fatal app.out
}

@test "only with result=1 is a JSON answer kept" {
    start_application
    order unasked 'body: "{}"'
    deliver
    order json 'body: "{\"total\":\n19.990}\n"'
    order text 'body: "ok"'
    order none ''
    order large 'body: ([range(20000)] | tojson)'
    deliver result=1
    run sql 'SELECT id, state, result FROM inbox.messages ORDER BY seq'
    assert_output $'unasked|done|\njson|done|{"total": 19.990}\ntext|done|\nnone|done|\nlarge|done|'
}

@test "a one-off run exits 69 when nothing answers, and spends no attempt" {
    order a ''
    order b ''
    run -69 deliver '' -j 2 --max-attempts 1
    assert_output --partial "no connection to 127.0.0.1:$APP_PORT"
    prints 'a:ready b:ready' fates
}

@test "a service holds only itself while there is no connection, and spends no attempt" {
    jq -nc 'range(50) | {id: ., payload: 0}' | inbox-ingest
    start worker inbox-process -j 2 --to "$APP" --max-attempts 1 --retry-delay 200ms
    wait_until sql_is t 'SELECT count(*) >= 4 FROM inbox.failure'
    sql_is worker "SELECT DISTINCT split_part(hold, ':', 1) FROM inbox.failure"
    sql_is t 'SELECT count(error) < 20 FROM inbox.messages'
    start_application
    wait_until -t 90 prints 50 counter succeeded
}

@test "keys stay in order through every kind of failure" {
    start_application
    failures=('status: 500' 'status: 429' 'fault: "hang-up"' 'fault: "truncated"' 'await: "never"')
    for key in 0 1 2 3 4; do
        order "$key-a" "${failures[key]}, until: 2" "key: \"$key\""
        order "$key-b" '' "key: \"$key\""
    done
    order dead-a 'status: 400' 'key: "dead"'
    order dead-b '' 'key: "dead"'
    start worker inbox-process -j 8 --to "$APP#timeout=2s" --retry-delay 100ms
    wait_until prints 10 counter succeeded
    run jq -sr 'map(.headers | .["inbox-id"]) | group_by(.[:1])[] | map(.[-1:]) | add' app.out
    assert_output --regexp $'^(aa+b+\n){5}a$'
}

@test "on TERM the requests under way are finished, and no more begin" {
    start_application
    jq -nc 'range(10) | {id: ., payload: {do: {await: "go"}}}' | inbox-ingest
    start worker inbox-process -v -j 3 --to "$APP" --grace 1m
    wait_until has_lines 3 app.out
    kill -TERM "$(pid_of worker)"
    wait_until grep -q stopping worker.err
    touch go
    finish worker
    assert_equal "$status" 0
    prints 3 counter succeeded
    prints 3 wc -l <app.out
}

@test "a crash of the transport counts only against the message that caused it" {
    start_application
    for id in a b poison c; do
        order "$id" ''
    done
    cat >fragile <<-'END'
		#!/bin/sh
		# The transport, but it dies of one message before it has sent any.
		read -r first
		rest=$(timeout 1 cat)
		case $first$rest in *poison*) kill -KILL $$ ;; esac
		printf '%s\n' "$first" "$rest" | "$@"
	END
    chmod +x fragile
    deliver '' -j 4 --use ./fragile --max-attempts 1 --retry-delay 0
    prints 'a:done b:done poison:dead c:done' fates
    prints crashed messages '.reason // empty'
}

@test "a transport that freezes is replaced" {
    start_application
    order a ''
    start worker inbox-process --to "$APP" --timeout 2s --retry-delay 0
    wait_until prints 1 counter succeeded
    kill -STOP "$(transport_of worker)"
    order b ''
    wait_until prints 2 counter succeeded
}
