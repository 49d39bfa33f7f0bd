#!/usr/bin/env bats
# Tab, pressed in each real shell.

load ../helpers/common

# completes SHELL, with TYPED|RESULT lines on stdin.
completes() {
    local typed=() expected=() line result
    while IFS='|' read -r line result; do
        typed+=("$line")
        expected+=("$result")
    done
    run -0 timeout 120 "$BATS_TEST_DIRNAME/press-tab" "$1" "${typed[@]}"
    assert_output "$(printf '%s\n' "${expected[@]}")"
}

completes_from_tables() {
    touch orders.ndjson
    completes "$1" <<-'END'
		inbox-db stat|<inbox-db><status>
		inbox-db -v --log-format json u|<inbox-db><-v><--log-format><json><url>
		inbox-db url --sta|<inbox-db><url><--start>
		inbox-db url or|<inbox-db><url><or>
		inbox-db --log-format j|<inbox-db><--log-format><json>
		inbox-db --log-format=t|<inbox-db><--log-format=text>
		inbox-http con|<inbox-http><consume>
		inbox-wait --unf|<inbox-wait><--unfinished>
		inbox-ingest --db l|<inbox-ingest><--db><local>
		inbox-ingest ord|<inbox-ingest><orders.ndjson>
		inbox-ingest -- inbox-am|<inbox-ingest><--><inbox-amqp>
		inbox-ingest -- cat ord|<inbox-ingest><--><cat><orders.ndjson>
	END
}

# shellcheck disable=SC2016
completes_inboxes() {
    local name db=$INBOX_DB
    for name in billing eu:orders 'mail $(touch ran) é'; do
        inbox-ingest -i "$name" <<<'{"id":"a","payload":1}'
    done
    INBOX_NAME=other completes "$1" <<-'END'
		inbox-dlq list -i bi|<inbox-dlq><list><-i><billing>
		inbox-stat --inbox=eu:o|<inbox-stat><--inbox=eu:orders>
		inbox-ctl --inbox ma|<inbox-ctl><--inbox><mail $(touch ran) é>
	END
    assert [ ! -e ran ]
    INBOX_DB='' completes "$1" <<<"inbox-stat -d '$db' -i b|<inbox-stat><-d><$db><-i><billing>"
}

@test "bash completes commands, options, choices, files and programs" {
    completes_from_tables bash
}

# bats test_tags=slow
@test "zsh completes commands, options, choices, files and programs" {
    completes_from_tables zsh
}

# bats test_tags=slow
@test "fish completes commands, options, choices, files and programs" {
    completes_from_tables fish
}

# bats test_tags=slow
@test "bash completes inbox names, as text" {
    completes_inboxes bash
}

# bats test_tags=slow
@test "zsh completes inbox names, as text" {
    completes_inboxes zsh
}

@test "fish completes inbox names, as text" {
    completes_inboxes fish
}

@test "every shell's script covers every tool" {
    for source in "$ROOT"/bin/inbox-*.c; do
        name=$(basename "${source##*/inbox-}" .c)
        for script in "$ROOT"/completions/*; do
            assert grep -qE "inbox-(\{(.*,)?)?$name\b" "$script"
        done
    done
}
