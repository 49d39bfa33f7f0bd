#!/usr/bin/env bats
# --to inbox:NAME, repeated.

load helpers

# bats test_tags=slow
@test "each inbox gets one copy, in the order of its key, and its workers hear of it" {
    put 30 '"key":"k"'
    INBOX_NAME=mail serve worker --poll 1h -- jq -r .id
    INBOX_NAME=mail wait_until has_workers 1
    drain --to inbox:mail --to inbox:billing --to inbox:audit --to inbox:mail
    for inbox in mail billing audit; do
        assert_equal "$(sent "$inbox")" "$(sent default)"
        assert_equal "$(INBOX_NAME=$inbox counter duplicate)" 0
    done
    wait_until prints "$(seq -f m%g 30)" cat worker.out
    assert prints done=30 depths
}

@test "the copies and the completion are one transaction" {
    put 1
    sql "ALTER TABLE inbox.message ADD CONSTRAINT closed CHECK (inbox <> 'z')"
    run -0 drain --to inbox:a --to inbox:z
    assert_equal "$(sent a)" ''
    refute_regex "$(fates)" "done"
    sql 'ALTER TABLE inbox.message DROP CONSTRAINT closed'
    inbox-ctl wake --state scheduled --state retrying
    drain --to inbox:a --to inbox:z
    assert_equal "$(fates) $(sent a) $(sent z)" 'm1:done m1 m1'
}

@test "only inboxes may be several, and each is checked" {
    run -64 drain --to inbox:a --to http://user:secret@127.0.0.1:1/
    assert_output --partial 'only inbox:NAME can be repeated'
    refute_output --partial secret
    run -64 drain --to http://127.0.0.1:1/ --to inbox:a
    assert_output --partial 'only inbox:NAME can be repeated'
    run -64 drain --to inbox:a --to inbox:default
    assert_output --partial 'the inbox being read'
    run -64 drain --to inbox:a --to inbox:
    assert_output --partial 'inbox:NAME needs a name'
}
