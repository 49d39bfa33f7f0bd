#!/usr/bin/env bats
# The handlers in share/examples, and the examples of the manual.
# bats file_tags=slow

load helpers

handlers_work() {
    for way in "${WAYS[@]}"; do
        enter "$way"
        inbox-ingest <<-'END'
			{"id":"a","payload":{"order":17,"amount":19.99,"note":"é \\n \"x\""}}
			{"id":"b","payload":{"order":18,"amount":0}}
			{"id":"c","payload":{"order":19,"amount":5}}
		END
        run -0 --separate-stderr drain -- "$ROOT/share/examples/handlers/$way.$1"
        assert_output $'charged order 17\ncharged order 19'
        assert_equal "$(fates)" "a:done b:rejected c:done"
        assert_regex "$(field b '.errors[0].error')" 'nothing to charge'
    done
}

@test "the handlers in sh work" {
    handlers_work sh
}

@test "the handlers in Python work" {
    handlers_work py
}

@test "the handlers in PHP work" {
    handlers_work php
}

@test "the handlers in Node work" {
    handlers_work mjs
}

# Run each display of a page that begins with a prompt, by itself and on an empty schema.
page_works() {
    local displays=("$ROOT/tests/shipping/displays" "$ROOT/man/$1") name names
    mapfile -t names < <("${displays[@]}" | sed -n 's/^session //p')
    assert [ "${#names[@]}" -gt 0 ]
    for name in "${names[@]}"; do
        sql 'SET client_min_messages = warning; DROP SCHEMA IF EXISTS inbox CASCADE'
        enter default
        unset INBOX_NAME
        "${displays[@]}" "$name" | "$ROOT/tests/shipping/run-examples" -
    done
}

@test "the examples of inbox-process(1) print what it shows" {
    page_works inbox-process.1
}

@test "the examples of inbox(7) print what it shows" {
    page_works inbox.7
}

@test "the examples of inbox-envelope(5) print what it shows" {
    page_works inbox-envelope.5
}
