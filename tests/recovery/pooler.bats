#!/usr/bin/env bats
# Every tool through PgBouncer in transaction mode.
# shellcheck disable=SC2016

load ../process/helpers

setup() {
    common_setup
    local port
    port=$(free_port)
    # Two server connections, taken in turn, so that no session state can go unnoticed.
    cat >.pgbouncer.ini <<-END
		[databases]
		$TEST_ID = host=127.0.0.1 port=$(pg_port shared) user=tester
		[pgbouncer]
		listen_addr = 127.0.0.1
		listen_port = $port
		unix_socket_dir =
		auth_type = any
		pool_mode = transaction
		default_pool_size = 2
		server_round_robin = 1
	END
    PATH=$PATH:/usr/sbin start .pgbouncer unprivileged pgbouncer "$TEST_DIR/.pgbouncer.ini"
    wait_until is_listening "$port"
    export INBOX_DB=postgresql://tester@127.0.0.1:$port/$TEST_ID
}

# bats test_tags=slow
@test "services find their work by polling, in every way to run" {
    sql 'CREATE TABLE effect (id text)'
    pass_to() {
        echo "send '{\"inbox\":\"$1\",\"key\":\"k\",\"payload\":0,\"id\":\"'\$id'\"}'"
    }
    serve single -i single -- each "$(pass_to batch)"
    serve batch -i batch --batch-size 5 --batch-wait 0 -- each "$(pass_to stream)"
    serve stream -i stream --stream -- each "$(pass_to forward)"
    serve forward -i forward --to inbox:sql
    serve sql -i sql --sql "INSERT INTO effect VALUES (\$1::json->>'id')"
    INBOX_NAME=sql wait_until has_workers 1
    INBOX_NAME=single put 20 '"key":"k"'
    wait_until -t 60 sql_is "$(seq -f m%g 20)" 'TABLE effect'
    assert_equal "$(cat ./*.err)" ""
}

@test "batches of --sql commit, and a failure among them fails one message" {
    sql 'CREATE TABLE effect (n int CHECK (n <> 42))'
    put 200
    drain -j 2 --batch-size 20 --max-attempts 1 \
        --sql "INSERT INTO effect VALUES ((\$1->>'payload')::int)" 2>/dev/null
    assert_equal "$(depths)" "dead=1 done=199"
    sql_is '199|199' 'SELECT count(*), count(DISTINCT n) FROM effect'
}

@test "inbox-dlq, inbox-stat and inbox-ctl work" {
    inbox-ctl migrate
    put 5
    drain --limit 3 -- each 'exit 65'
    run -0 inbox-dlq
    assert_output --partial rejected
    inbox-dlq show m1
    inbox-dlq list --id m1 | jq -c '.payload = 9' | inbox-dlq retry --replace -
    inbox-dlq purge --id m2
    inbox-ctl cancel --id m4
    inbox-ctl erase --id m3
    inbox-ctl pause
    inbox-ctl resume
    serve worker -- each
    inbox-ctl drain --timeout 1m
    assert_equal "$(depths)" "dead=1 done=2"
    inbox-stat
    inbox-stat --prometheus
    run -1 inbox-stat --check --max-dead 0
    inbox-ctl prune --payloads 0 --ids 0
    assert_equal "$(fates)" m4:cancelled
}

@test "inbox-serve works" {
    put 1
    port=$(free_port)
    start server inbox-serve --listen "127.0.0.1:$port"
    wait_until is_listening "$port"
    ask() {
        curl -sS --fail-with-body --noproxy '*' "${@:2}" "http://127.0.0.1:$port/$1"
    }
    ask health
    ask metrics | grep -q inbox_queue_depth
    ask inboxes/default/messages | grep -q m1
    ask inboxes/default/processor/pause -X POST
    assert_equal "$(inbox-stat --json | jq -r .state)" paused
}
