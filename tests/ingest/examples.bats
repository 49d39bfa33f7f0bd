#!/usr/bin/env bats
# The examples in the manual pages run.
# shellcheck disable=SC2016

load ingest

# The literal blocks of a page's EXAMPLES, as a script.
examples_of() {
    sed -n '/^\.Sh EXAMPLES/,/^\.Sh /{/^\.Bd/,/^\.Ed/{/^\./d; s/\\e/\\/g; p}}' "$ROOT/man/$1"
}

@test "the commands that open inbox-ingest(1) print what it shows" {
    "$ROOT/tests/shipping/displays" "$ROOT/man/inbox-ingest.1" DESCRIPTION |
        "$ROOT/tests/shipping/run-examples" -
    assert_equal "$(stored | xargs)" "evt_1 18"
}

@test "a repeated run stores its messages again only if their ids are random" {
    for _ in 1 2; do
        envelopes 1 1 | inbox-ingest -i own
        echo '{"n":1}' | inbox-ingest -i path --raw --id-from .n
        echo '{"n":1}' | inbox-ingest -i given --raw --id a
        echo '{"n":1}' | inbox-ingest -i hash --raw --missing-id hash
        echo '{"n":1}' | inbox-ingest -i random --raw --missing-id random
    done
    assert_equal "$(stored inbox | xargs)" "own path given hash random random"
}

@test "the examples of inbox-ingest(1) store what they say" {
    run -0 bash -eo pipefail <(examples_of inbox-ingest.1)
    # The purged dead letter keeps its row.
    run stored 'inbox, id, key'
    assert_equal "$(grep -v invalid- <<<"$output" | xargs)" "default|w1|c7 regions|north| \
regions|south| jobs|job-1| events|e1| events|e2| default|evt_2| orders|17|"
    assert_equal "$(stored body | tail -n 1)" '{"order":17}'
    assert prints "" inbox-dlq list -i orders
    assert [ ! -e one.json ]
}

@test "the stream handler in inbox-envelope(5) completes its message" {
    envelopes 1 1 | inbox-ingest
    run -0 bash -eo pipefail <(examples_of inbox-envelope.5)
    assert sql_is 'done' 'SELECT outcome FROM inbox.finished'
}
