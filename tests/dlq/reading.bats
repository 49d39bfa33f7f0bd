#!/usr/bin/env bats
# Commands that only look change nothing, not even the schema.

load ../helpers/common
load ../helpers/operator

DRY_RUNS=('inbox-dlq retry' 'inbox-dlq purge' 'inbox-ctl cancel' 'inbox-ctl erase')

@test "with no schema, a look shows nothing and installs none" {
    for command in inbox-dlq 'inbox-dlq list' 'inbox-dlq list --table -i orders' \
        'inbox-dlq list -' 'inbox-stat --messages --contains x --since 1h'; do
        run -0 eval "$command" <<<'{"seq":1}'
        assert_output ""
    done
    run -1 inbox-dlq show a
    assert_output --partial "no message 'a'"
    for command in "${DRY_RUNS[@]}"; do
        assert prints 0 eval "$command --all --all-inboxes --dry-run"
        run -1 eval "$command --all --dry-run"
        assert_output --partial "no inbox 'default'"
    done
    assert sql_is 0 "SELECT count(*) FROM pg_namespace WHERE nspname = 'inbox'"
}

# bats test_tags=slow
@test "looks and dry runs work on a standby" {
    use_postgres primary
    put a '"key":"k"'
    reject
    pg_standby standby primary
    INBOX_DB=$(pg_url standby)
    export INBOX_DB
    assert sql_is t "SELECT pg_is_in_recovery()"
    assert prints a ids inbox-dlq list --contains k
    for command in inbox-dlq 'inbox-dlq show a'; do
        run -0 eval "$command"
        assert_output --partial rejected
    done
    for command in "${DRY_RUNS[@]}" 'inbox-dlq retry --replace'; do
        assert prints 1 eval "inbox-dlq list | $command - --dry-run"
    done
}
