#!/usr/bin/env bats
# How inbox-wait learns of an end, and what happens to it meanwhile.
# shellcheck disable=SC2016,SC2154

load wait

# notices_during COMMAND...: the payloads of the notifications that it sends for waiters.
notices_during() {
    sql <<-END | sed -n 's/^Asynchronous notification "inbox_ended" with payload "\(.*\)".*/\1/p'
		LISTEN inbox_ended;
		\\! $* >/dev/null
		SELECT;
	END
}

# bats test_tags=slow
@test "it is woken when a message is done, or dead, and not by a retry" {
    put a
    waiter --id a
    answer '{outcome: "retry", after: "1h"}'
    inbox-ctl wake --id a
    answer '{}'
    is_woken_with 0 a:done
    put b '"key":"k"'
    waiter --id b
    reject
    is_woken_with 1 b:rejected
}

# bats test_tags=slow
@test "it is woken when a message is cancelled, erased, superseded or expired" {
    put cancelled
    waiter --id cancelled
    inbox-ctl cancel --id cancelled
    is_woken_with 1 cancelled:cancelled

    put erased
    waiter --id erased
    inbox-ctl erase --id erased
    is_woken_with 1 erased:erased

    put expired '"ttl":"1ms"'
    waiter --id expired
    answer '{}'
    is_woken_with 1 expired:expired

    put superseded '"key":"k"'
    waiter --id superseded
    put successor '"key":"k","supersede":true'
    is_woken_with 1 superseded:superseded
}

@test "it is woken by a crash's dead letter" {
    put a
    hold worker --max-attempts 1
    wait_until test -e started
    waiter --id a
    stop worker KILL
    sql "UPDATE inbox.worker SET expires_at = now()"
    answer '{}'
    is_woken_with 1 a:crashed
}

@test "several waiters are all woken" {
    put a
    start other inbox-wait -v --id a
    start waiter inbox-wait -v --id a
    wait_until prints 2 sleepers
    answer '{}'
    is_woken_with 0 a:done
    finish other
    assert grep -q 'after a notification: 1' other.err
}

@test "a commit that looked for waiters before there was one is not missed" {
    put a
    # The trigger runs at SET CONSTRAINTS, so this stands for a commit that takes long.
    start slow sql <<-'END'
		BEGIN;
		SELECT inbox.cancel('default', '{1}');
		SET CONSTRAINTS ALL IMMEDIATE;
		\! touch ending; until [ -e go ]; do sleep 0.05; done
		COMMIT;
	END
    wait_until test -e ending
    sql_is f "SELECT inbox.watch_endings('{[1,1]}')"
    start waiter inbox-wait --id a
    put b
    wait_until sql_is t "SELECT count(*) > 0 FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event = 'advisory'"
    inbox-ctl cancel --id b
    touch go
    ends_with 1 a:cancelled
    sql_is t "SELECT inbox.watch_endings('{[1,1]}')"
}

@test "workers notify only of messages near one that is waited for, and not for a killed waiter" {
    put_many 600
    prints '' notices_during inbox-ctl cancel --id m1
    waiter --id m2
    prints '3 3' notices_during inbox-ctl cancel --id m3
    prints '' notices_during inbox-ctl cancel --id m600
    stop waiter KILL
    wait_until sql_is 0 "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                         WHERE datname = current_database() AND locktype = 'advisory'"
    prints '' notices_during inbox-process --drain --sql "'SELECT 1'"
    sql_is 597 "SELECT count(*) FROM inbox.messages WHERE state = 'done'"
}

@test "an application's conflict beside a waiter sends nothing, so it can be prepared" {
    put a
    waiter --id a
    echo "SELECT inbox.accept('default', '{\"id\":\"a\",\"payload\":2}')" >conflict.sql
    prints '' notices_during "$PG_BIN/psql" -Xf conflict.sql '"$INBOX_DB"'
    prints conflict jq -r .reason < <(inbox-dlq list)
}

@test "more messages than it can watch at once are all printed" {
    put_many 9000 '"delay":"1h"'
    start waiter inbox-wait --unfinished
    wait_until sql_is 33 "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                          WHERE datname = current_database() AND mode = 'ShareLock'"
    inbox-ctl cancel --id m9000
    wait_until prints m9000:cancelled fates_in waiter.out
    inbox-ctl cancel --all
    finish waiter
    assert_equal "$status $(sort -u waiter.out | wc -l) $(wc -l <waiter.out)" "1 9000 9000"
}

@test "a message that died and was retried between two looks is still waited for" {
    put a
    waiter --id a
    kill -STOP "$(pid_of waiter)"
    reject
    inbox-dlq retry --id a
    stopped_until=$(sql 'SELECT now()')
    kill -CONT "$(pid_of waiter)"
    wait_until prints 1 sleepers "$stopped_until"
    answer '{result: 2}'
    ends_with 0 a:done
}

@test "a message that is replayed is waited for again, and has its new result" {
    submit a >receipt
    answer '{result: 1}'
    inbox-ctl replay --id a
    waiter - <receipt
    answer '{result: 2}'
    is_woken_with 0 a:done
    prints 2 jq .result waiter.out
}

# bats test_tags=slow
@test "it is woken when a running message is cancelled, and when the inbox is dropped" {
    put a
    hold worker
    wait_until test -e started
    waiter --id a
    inbox-ctl cancel --running --id a
    is_woken_with 1 a:cancelled
    stop worker

    put_many 2 '"key":"k"'
    sql "SELECT inbox.accept('unborn', '{\"id\":\"a\",\"payload\":1}')"
    for inbox in default unborn; do
        waiter --unfinished -i "$inbox"
        inbox-ctl drop -i "$inbox" --force
        finish waiter
        assert_equal "$status" 1
        assert grep -q 'after a notification: [1-9]' waiter.err
        assert grep -qE 'removed \(erased\)|not in the database' waiter.err
    done
}

@test "a message that is pruned before it is read is not passed off as whole" {
    put a
    waiter --id a
    kill -STOP "$(pid_of waiter)"
    answer '{result: 1}'
    inbox-ctl prune --payloads 0
    kill -CONT "$(pid_of waiter)"
    ends_with 0 a:done
    assert grep -q 'deleted the payload and result of 1' waiter.err

    put b
    waiter --id b
    kill -STOP "$(pid_of waiter)"
    answer '{}'
    inbox-ctl prune --ids 0
    kill -CONT "$(pid_of waiter)"
    ends_with 1 ''
    assert grep -q '1 of 1 not in the database (seq 2)' waiter.err
}

# bats test_tags=slow
@test "it rides out a crash of the database, and is woken afterwards" {
    use_postgres own
    put a
    waiter --id a
    start brief inbox-wait --id a --timeout 3s
    wait_until prints 2 sleepers
    pg_crash own
    finish brief
    assert_equal "$status" 75
    assert grep -q 'timed out with 1 of 1 unfinished, as far as is known: cannot connect' brief.err
    pg_start own
    wait_until prints 1 sleepers
    answer '{}'
    is_woken_with 0 a:done
}

# bats test_tags=slow
@test "on a standby it looks instead, and gives the standby time to get a new message" {
    use_postgres primary
    put first
    pg_standby copy primary
    sql_on "$(pg_super_url copy)" "SELECT pg_wal_replay_pause()"
    submit a >receipt
    run -75 inbox-wait --db "$(pg_url copy)" --timeout 200ms - <receipt
    assert_output --partial 'not all messages have been found yet'
    since=$(sql 'SELECT now()')
    start waiter inbox-wait --db "$(pg_url copy)" - <receipt
    # Its session has gone on asking for a while, so it has seen that the message is missing.
    wait_until prints 1 sql_on "$(pg_super_url copy)" "SELECT count(*) FROM pg_stat_activity
        WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
          AND backend_start > '$since' AND query_start > backend_start + interval '500 ms'"
    sql_on "$(pg_super_url copy)" "SELECT pg_wal_replay_resume()"
    answer '{}'
    ends_with 0 a:done
}

@test "a role that may only read is woken, and one that may take no lock looks instead" {
    put_many 2
    make_role reader
    super_sql "GRANT USAGE ON SCHEMA inbox TO ${TEST_ID}_reader;
               GRANT SELECT ON inbox.messages TO ${TEST_ID}_reader;
               ALTER ROLE ${TEST_ID}_reader SET default_transaction_read_only = on"
    start waiter as_role reader inbox-wait -v --id m1 --since 1h
    wait_until prints 1 sql_on "$SUPER_DB" "SELECT count(*) FROM pg_locks JOIN pg_stat_activity
        USING (pid) WHERE usename = '${TEST_ID}_reader' AND objid = (-1)::oid AND state = 'idle'
        AND state_change < now() - interval '100 ms'"
    inbox-ctl cancel --id m1
    is_woken_with 1 m1:cancelled

    rm waiter.*
    super_sql "REVOKE EXECUTE ON FUNCTION pg_advisory_lock_shared(integer, integer) FROM PUBLIC"
    start waiter as_role reader inbox-wait -v --id m2
    wait_until grep -q 'cannot ask to be woken' waiter.err
    answer '{}'
    ends_with 0 m2:done
}

@test "through a pooler it looks instead, and leaves no lock in the pool" {
    put a
    port=$(free_port)
    printf '%s\n' '[databases]' "$TEST_ID = host=127.0.0.1 port=$(pg_port shared) user=tester" \
        '[pgbouncer]' 'listen_addr = 127.0.0.1' "listen_port = $port" 'unix_socket_dir =' \
        'auth_type = any' 'pool_mode = transaction' >pool.ini
    PATH=$PATH:/usr/sbin start pool unprivileged pgbouncer "$TEST_DIR/pool.ini"
    wait_until is_listening "$port"
    start waiter inbox-wait --db "postgresql://tester@127.0.0.1:$port/$TEST_ID" --id a
    wait_until grep -q 'login attempt' pool.err
    run -75 inbox-wait --db "postgresql://tester@127.0.0.1:$port/$TEST_ID" --id a --timeout 300ms
    prints '' notices_during inbox-ctl cancel --id a
    ends_with 1 a:cancelled
}
