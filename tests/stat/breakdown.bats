#!/usr/bin/env bats
# inbox-stat --by.

load ../helpers/common
load ../helpers/operator

# by WHAT JQ [OPTION...]
by() {
    inbox-stat --by "$1" --json "${@:3}" | jq -cr "$2"
}

# bats test_tags=slow
@test "every state is counted for its tenant and its type, the most unfinished first" {
    put finished '"tenant":"gone","type":"gone"'
    answer '{}'
    put dead '"tenant":"a","type":"x"'
    reject
    put_many 2 '"tenant":"b","type":"x"'
    answer '{error: "later", after: "1h"}'
    put head '"tenant":"a","type":"y","key":"k"'
    hold worker --lease-size 1
    wait_until has_lines 1 started
    put_many 3 '"tenant":"a","type":"x","key":"k"'
    sql "SELECT inbox.accept('default', '{\"id\":\"app\",\"tenant\":\"a\",\"key\":\"k\",\"payload\":1}')"
    printf '{"id":"%s","type":"%s","payload":1}\n' p x q y r y | inbox-ingest
    put later '"delay":"1h"'
    depths='.ready, .scheduled, .blocked, .leased, .retrying, .dead'
    run -0 by tenant "[.tenant, $depths]"
    assert_output '["a",0,0,4,1,0,1]
[null,3,1,0,0,0,0]
["b",0,0,0,0,2,0]'
    run -0 by type "[.type, $depths]"
    assert_output '["x",1,0,3,0,2,1]
["y",2,0,0,1,0,0]
[null,0,1,1,0,0,0]'
    run -0 inbox-stat --by tenant
    assert_line --index 0 --regexp '^INBOX +TENANT +READY +SCHED +BLOCKED +LEASED +RETRY +DEAD +OLDEST +CAUSE$'
    assert_line --index 2 --regexp '^default +- +3 +1 +0 +0 +0 +0 +[0-9]+s +-$'
}

@test "each row has its own ages, and neither a dead letter nor a delayed message has one" {
    put dead '"tenant":"dead","type":"dead"'
    reject
    put old '"tenant":"old","type":"old"'
    put delayed '"tenant":"delayed","type":"delayed","delay":"9h"'
    sql "UPDATE inbox.message SET accepted_at = accepted_at - interval '1h';
         UPDATE inbox.ticket SET due_at = due_at - interval '1h'"
    put new '"tenant":"new","type":"new"'
    for what in tenant type; do
        run -0 by $what "[.$what, (.oldest_ready_seconds, .oldest_unfinished_seconds | . / 3600 | floor)]"
        assert_output $'["delayed",0,0]\n["new",0,0]\n["old",1,1]\n["dead",0,0]'
    done
}

# bats test_tags=slow
@test "it reads no finished message" {
    use_quiet_postgres
    put_many 20000
    answer '{}'
    put waiting
    fetched="SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'message'"
    before=$(statistic "$fetched")
    assert prints 1 by type .ready
    assert prints 1 by tenant .ready
    assert prints $((before + 1)) statistic "$fetched"
}

# bats test_tags=slow
@test "names are harmless on a terminal, and a long one stays whole" {
    long=$(printf 'x%.0s' {1..70})
    put a '"tenant":"\u001b[2J\u009b\u202e","type":"\u001b]0;\u0007\u009b"'
    put b "\"tenant\":\"$long\""
    for options in tenant type 'tenant --json' 'type --json'; do
        # shellcheck disable=SC2086
        on_terminal inbox-stat --by $options >shown
        assert has_lines 2 shown
        assert is_harmless <shown
    done
    assert_regex "$(inbox-stat --by tenant)" "$long"
}

@test "it covers each inbox or the one named, and installs nothing" {
    assert prints "No message is unfinished or dead." inbox-stat --by type
    assert sql_is "" "SELECT to_regnamespace('inbox')"
    put a
    sql "SELECT inbox.accept('app', '{\"id\":\"a\",\"payload\":1}')"
    assert prints $'app\ndefault' by tenant .inbox
    assert prints app by type .inbox -i app
    run -1 inbox-stat --by tenant -i other
    run -64 inbox-stat --by key
    run -64 inbox-stat --by tenant --watch
}
