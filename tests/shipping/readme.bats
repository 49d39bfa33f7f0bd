#!/usr/bin/env bats
# What a new user sees first: the README's examples and the demo.

load ../helpers/common

run_examples() {
    env -u INBOX_DB "$BATS_TEST_DIRNAME/run-examples" "$1"
}

@test "the README's examples print what it shows" {
    ln -s "$ROOT/share" share
    run_examples "$ROOT/README.md"
}

@test "an example that prints something else, or fails, is caught" {
    printf '%s\n' '```console' '$ seq 3 |' '    tail -n 2' 2 ... '$ echo a' b '```' >wrong.md
    run -1 run_examples wrong.md
    assert_line --index 0 '$ echo a'
    printf '%s\n' '```console' '$ false' '```' >failing.md
    run -1 run_examples failing.md
    assert_line failed:
}

# bats test_tags=slow
@test "the demo drops duplicates, retries, repairs, relays a webhook, and leaves nothing behind" {
    mkdir spy
    cat >spy/inbox-db <<-END
		#!/bin/sh
		echo "\$XDG_STATE_HOME" >'$TEST_DIR/state'
		'$BIN/inbox-db' status >>'$TEST_DIR/seen'
		exec '$BIN/inbox-db' "\$@"
	END
    chmod +x spy/inbox-db
    PATH=$TEST_DIR/spy:$PATH run -0 "$ROOT/share/demo/run"
    assert_equal "$(grep -c '"duplicate"' <<<"$output")" 2
    assert_equal "$(grep -c ': charged' <<<"$output")" 4
    assert_line "evt_1002: charged in USD on attempt 2"
    assert_line "evt_1003: charged in EUR on attempt 2"
    assert_equal "$(grep '^HTTP ' <<<"$output")" $'HTTP 200\nHTTP 200\nHTTP 401'
    assert_equal "$(grep '^shop: ' <<<"$output")" "shop: evt_2001 says that c_204 has paid"
    grep -oP '127\.0\.0\.1:\K\d+' <<<"$output" | sort -u >ports
    assert has_lines 2 ports
    while read -r port; do
        refute is_listening "$port"
    done <ports
    assert [ ! -e "$(<state)" ]
    pid=$(grep -oP 'pid \K\d+' seen)
    is_gone "$pid"
}
