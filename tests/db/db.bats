#!/usr/bin/env bats
# The private database.
# bats file_tags=slow

load ../helpers/common

local_sql() {
    sql_on "$(inbox-db url)" "$1"
}

server_pid() {
    inbox-db status | sed -n 's/.*pid //p'
}

# Stop the server, and leave its settings as initdb writes them, as release 0.1 did.
reset_settings() {
    inbox-db stop
    sed -i '/^search_path/d' "$XDG_STATE_HOME/inbox/db/data/postgresql.conf"
}

is_locked() {
    ! flock --nonblock "$1" true
}

# schema_of TABLE
schema_of() {
    local_sql "SELECT relnamespace::regnamespace FROM pg_class WHERE oid = '$1'::regclass"
}

@test "start is silent, and what is committed outlives a stop" {
    run -0 inbox-db start
    refute_output
    local_sql "CREATE TABLE kept AS SELECT 17"
    pid=$(server_pid)
    run -0 inbox-db stop
    refute_output
    is_gone "$pid"
    run -1 inbox-db status
    assert_output stopped
    prints 17 sql_on "$(inbox-db url --start)" "TABLE kept"
}

@test "status, stop and url create nothing" {
    run -1 inbox-db status
    inbox-db stop
    run -0 inbox-db url
    assert_output --regexp '^postgresql://'
    assert [ ! -e "$XDG_STATE_HOME" ]
}

@test "the server syncs, has no network port, and is its owner's alone" {
    inbox-db start
    prints "on|" local_sql "SELECT current_setting('fsync'), current_setting('listen_addresses')"
    prints $'700\n700\n700' stat -c %a "$XDG_STATE_HOME"/inbox{,/db,/db/.s.PGSQL.5432}
}

@test "the server has nothing in /dev/shm for logind to remove, whatever its files say" {
    inbox-db start
    grep -q '^dynamic_shared_memory_type = posix' "$XDG_STATE_HOME/inbox/db/data/postgresql.conf"
    run -0 local_sql "SELECT pg_read_file('/proc/self/maps', 0, 1000000)"
    assert_output --partial /pg_dynshmem/
    refute_output --partial /dev/shm/
}

@test "a user's tables go to public, and their names never reach ours" {
    echo '{"id":"a","payload":1}' | INBOX_DB=local inbox-ingest
    local_sql "DROP TABLE IF EXISTS message CASCADE; CREATE TABLE orders ()"
    prints public schema_of orders
    prints a local_sql "SELECT id FROM inbox.messages"
}

@test "tables that a user already has in our schema are found by their bare names" {
    echo '{"id":"a","payload":1}' | INBOX_DB=local inbox-ingest
    local_sql "CREATE TABLE inbox.orders AS SELECT 17"
    reset_settings
    inbox-db start
    prints 17 local_sql "TABLE orders"
    local_sql "CREATE TABLE refunds ()"
    prints public schema_of refunds
}

@test "a search path of the user's own is kept" {
    inbox-db start
    local_sql "ALTER SYSTEM SET search_path = shop"
    reset_settings
    inbox-db start
    prints shop local_sql "SHOW search_path"
}

@test "several first callers at once share one server" {
    for n in 1 2 3 4 5; do
        start "caller$n" inbox-db url --start
    done
    for n in 1 2 3 4 5; do
        finish "caller$n" 120
        assert_equal "$status" 0
        sql_on "$(<"caller$n.out")" "SELECT pg_postmaster_start_time()" >>seen
    done
    assert_equal "$(sort -u seen | wc -l)" 1
}

@test "it needs no environment but HOME, which may be closed to others and oddly named" {
    home="$TEST_DIR/Zoë's 100% home"
    mkdir -m 700 "$home"
    mkdir "$home/.local"
    ln -s "$home/.local/state" .state
    url=$(env -i HOME="$home" "$BIN/inbox-db" url --start)
    prints 1 sql_on "$url" "SELECT 1"
}

@test "it works for an ordinary user" {
    cp "$BIN/inbox-db" .
    mkdir -m 777 .state
    url=$(unprivileged "$TEST_DIR/inbox-db" url --start)
    prints 1 unprivileged "$PG_BIN/psql" -XAtc "SELECT 1" "$url"
    unprivileged "$TEST_DIR/inbox-db" stop
    run -2 sql_on "$url" "SELECT 1"
}

@test "the server keeps none of its caller's descriptors, environment or session" {
    exec 7>held
    flock 7
    SECRET=hunter2 env --block-signal --ignore-signal inbox-db start
    exec 7>&-
    flock --nonblock held true
    pid=$(server_pid)
    assert_equal "$(cut -d ' ' -f 6 "/proc/$pid/stat")" "$pid"
    local_sql "CREATE TABLE seen (line text); COPY seen FROM PROGRAM 'env'"
    run -0 local_sql "TABLE seen"
    refute_output --partial hunter2
    assert_line --regexp '^PATH='
    inbox-db stop
}

@test "a killed server starts again, though its pid has gone to another process" {
    inbox-db start
    local_sql "CREATE TABLE kept AS SELECT 17"
    pid=$(server_pid)
    owner=$(stat -c %u "$XDG_STATE_HOME/inbox/db")
    kill -KILL "$pid"
    wait_until is_gone "$pid"
    run -1 inbox-db status
    start heir setpriv --reuid="$owner" sleep 1000
    wait_until prints sleep cat "/proc/$(pid_of heir)/comm"
    sed -i "1s/.*/$(pid_of heir)/" "$XDG_STATE_HOME"/inbox/db/{data/postmaster.pid,.s.PGSQL.5432.lock}
    inbox-db start
    prints 17 local_sql "TABLE kept"
    is_running "$(pid_of heir)"
}

@test "a first start that was interrupted is repeated" {
    # This initdb leaves half a cluster, and outlives its caller until it is told to go.
    mkdir -m 777 stalling
    cat >stalling/initdb <<-END
		#!/bin/bash
		'$PG_BIN/initdb' --no-sync "\$@" && rm -r "\${!#}/global" && touch '$TEST_DIR/stalling/half'
		while [ -e '$TEST_DIR/hold' ]; do sleep 0.05; done
	END
    chmod 755 stalling/initdb
    touch hold
    INBOX_PG_BIN=$TEST_DIR/stalling start first inbox-db start
    wait_until test -e stalling/half
    stop first KILL
    start second inbox-db start
    wait_until is_locked "$XDG_STATE_HOME/inbox"
    rm hold
    finish second 120
    assert_equal "$status" 0
    prints 1 local_sql "SELECT 1"
}

@test "a server that refuses to start is exit 78, with its reason" {
    inbox-db start
    inbox-db stop
    echo "shared_buffers = plenty" >>"$XDG_STATE_HOME/inbox/db/data/postgresql.conf"
    run -78 inbox-db start
    assert_output --regexp 'postgresql.conf" contains errors.*server.log'
}

@test "server programs of another major version are exit 78, with both versions" {
    inbox-db start
    inbox-db stop
    echo 12 >"$XDG_STATE_HOME/inbox/db/data/PG_VERSION"
    run -78 inbox-db start
    assert_output --regexp 'incompatible.* version 12, .* version [0-9]+'
}

@test "missing binaries and an unusable directory are exit 78, with a hint" {
    INBOX_PG_BIN=$TEST_DIR run -78 inbox-db start
    assert_output --partial "no initdb"
    touch file
    for state in "$TEST_DIR/file" "$TEST_DIR/a,b" "$TEST_DIR/$(printf %0100d 0)"; do
        XDG_STATE_HOME=$state run -78 inbox-db start
        assert_output --partial "set XDG_STATE_HOME"
    done
}

@test "a wrong command line is exit 64" {
    run -64 inbox-db
    run -64 inbox-db restart
    run -64 inbox-db start now
    run -64 inbox-db stop --start
}
