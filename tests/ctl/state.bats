#!/usr/bin/env bats
# inbox-ctl pause, resume, drain and migrate.

load ../helpers/common
load ../helpers/operator

# bats test_tags=slow
@test "pause returns once nothing is in flight, and nothing starts until resume" {
    put_many 3
    hold worker --poll 10m
    wait_until has_lines 1 started
    start pause inbox-ctl pause
    wait_until prints '["paused",1]' figure '[.state, .leased]'
    assert is_running "$(pid_of pause)"
    touch go
    finish pause
    assert_equal "$status" 0
    put late
    inbox-process --drain -- false
    assert prints '[0,1,3]' figure '[.leased, .done, .ready]'
    assert_equal "$(cat pause.out pause.err)" ""
    inbox-ctl resume
    wait_until prints 4 figure .done
}

@test "a pause that times out exits 1, and the inbox stays paused" {
    put a
    hold worker
    wait_until has_lines 1 started
    run -1 inbox-ctl pause --timeout 100ms
    assert_output --partial "1 still in flight"
    assert prints paused figure .state
    touch go
}

# bats test_tags=slow
@test "pause and drain wait for the handler of a message that was erased" {
    for command in pause drain; do
        rm -f started
        put "$command"
        inbox-ctl resume
        hold worker
        wait_until has_lines 1 started
        kill -STOP "$(pid_of worker)"
        inbox-ctl erase --id "$command"
        run -1 inbox-ctl "$command" --timeout 100ms
        assert_output --regexp '1 (still )?in flight'
        kill -CONT "$(pid_of worker)"
        inbox-ctl "$command" --timeout 30s
        assert is_running "$(pid_of worker)"
        stop worker
    done
}

@test "pause does not wait for ever for a worker that died" {
    put a
    hold worker --lease 10m
    wait_until has_lines 1 started
    stop worker KILL
    start pause inbox-ctl pause
    wait_until prints '["paused",1]' figure '[.state, .leased]'
    sql "UPDATE inbox.worker SET expires_at = now()"
    finish pause
    assert_equal "$status" 0
    assert prints '[0,1]' figure '[.leased, .ready]'
}

@test "drain gives what was due one try, leaves the rest, and pauses" {
    put_many 3
    put later '"delay":"1h"'
    touch fail
    hold worker --retry-delay 0
    wait_until has_lines 1 started
    start drain inbox-ctl drain
    wait_until prints draining figure .state
    put meanwhile
    touch go
    finish drain
    assert_equal "$status" 0
    assert_equal "$(xargs <started)" "m1 m2 m3"
    assert prints '["paused",4,1,0]' figure '[.state, .ready, .scheduled, .leased]'
}

@test "drain goes through all that was due of a key" {
    put_many 3 '"key":"k"'
    start drain inbox-ctl drain
    wait_until prints draining figure .state
    start worker inbox-process -- true
    finish drain
    assert prints '["paused",3]' figure '[.state, .done]'
}

@test "at its timeout drain exits 1, and the inbox goes on draining" {
    put a
    run -1 inbox-ctl drain --timeout 100ms
    assert_output --partial "1 to start, but no worker"
    assert prints draining figure .state
    inbox-process --drain -- true
    assert prints '["paused",1]' figure '[.state, .done]'
}

@test "a drain with nothing due needs no worker" {
    put a '"delay":"1h"'
    inbox-ctl drain
    assert prints paused figure .state
}

# bats test_tags=slow
@test "a drain says that it has no worker, and fails if someone resumes" {
    put a
    start drain inbox-ctl drain
    wait_until grep -q "no worker" drain.err
    inbox-ctl resume
    finish drain
    assert_equal "$status" 1
    assert grep -q resumed drain.err
}

@test "a command affects one inbox unless given --all-inboxes" {
    INBOX_NAME=a put x
    INBOX_NAME=b put x
    for command in pause resume drain 'cancel --all' 'erase --all' 'prune --ids 1d'; do
        # shellcheck disable=SC2086
        run -1 inbox-ctl $command
        assert_output --partial "the inboxes are: a, b"
    done
    inbox-ctl pause -i b
    assert prints $'running\npaused' figure .state
    INBOX_NAME=b inbox-ctl pause --all-inboxes
    assert prints $'paused\npaused' figure .state
}

@test "an option or argument that a command would ignore is refused" {
    for words in '' 'pause --tenant acme' 'pause orders' 'pause --dry-run' 'prune' \
        'prune --ids 1d --type t' 'prune --payloads 2d --ids 1d' cancel erase \
        'cancel --state leased' 'pause -i a --all-inboxes' 'migrate --all'; do
        # shellcheck disable=SC2086
        run -64 inbox-ctl $words
    done
}

@test "migrate installs the schema, and is safe to repeat" {
    run -0 inbox-ctl migrate
    assert_output ""
    inbox-ctl migrate
    assert sql_is 0 "SELECT count(*) FROM inbox.messages"
}

@test "migrate --print needs no database, and its SQL installs what the tools use" {
    INBOX_DB="host=$TEST_DIR/none" inbox-ctl migrate --print >schema.sql
    sql <schema.sql
    run -0 inbox-ctl migrate --verbose
    refute_output --partial installed
    put a
    assert prints 1 figure .ready
}
