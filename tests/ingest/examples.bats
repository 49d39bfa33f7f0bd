#!/usr/bin/env bats
# The examples in the manual pages run.

load ingest

# The literal blocks of a page's EXAMPLES, as a script.
examples_of() {
    sed -n '/^\.Sh EXAMPLES/,/^\.Sh /{/^\.Bd/,/^\.Ed/{/^\./d; s/\\e/\\/g; p}}' "$ROOT/man/$1"
}

@test "the examples of inbox-ingest(1) store what they say" {
    run -0 bash -eo pipefail <(examples_of inbox-ingest.1)
    assert_line '{"id":"evt_1","outcome":"duplicate","inbox":"default","seq":1}'
    assert_equal "$(stored 'inbox, key' | head -n 5 | xargs)" "default| default|c7 scans| scans| sns|"
    assert_equal "$(stored 'inbox, id, body' | tail -n 1)" 'orders|17|{"order":17}'
    assert_equal "$(stored 'inbox, id' | sed -n 6,8p | xargs)" "jobs|job-1 events|e1 events|e2"
    assert prints "" inbox-dlq list -i orders
    assert [ ! -e one.json ]
}

@test "the examples of inbox-envelope(5) empty a folder and complete its message" {
    run -0 bash -eo pipefail <(examples_of inbox-envelope.5)
    assert_regex "$(stored)" '^spool/17.json [0-9]{4}-'
    assert [ ! -e spool/17.json ]
    assert sql_is 'done' 'SELECT outcome FROM inbox.finished'
}
