# PostgreSQL: the run's shared server, and private ones for tests that break theirs.
# shellcheck shell=bash

# sql [PSQL-OPTION...] [STATEMENT]: rows as a|b. Without a statement it reads stdin.
sql() {
    sql_on "$INBOX_DB" "$@"
}

super_sql() {
    sql_on "$SUPER_DB" "$@"
}

sql_on() {
    local options=(-XAtq -v ON_ERROR_STOP=1 -d "$1")
    shift
    (($# == 0)) || options+=("${@:1:$#-1}" -c "${!#}")
    PGCLIENTENCODING=UTF8 "$PG_BIN/psql" "${options[@]}"
}

# Wait until all other sessions have ended, and what they did is in the statistics. PostgreSQL 14
# shows reports late but in order, so this makes one of its own and waits for that.
await_statistics() {
    local mark=mark_$SRANDOM
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
                         WHERE datname = current_database() AND backend_type = 'client backend'" &&
        sql "CREATE TABLE $mark (); SELECT FROM $mark" >/dev/null &&
        wait_until sql_is t "SELECT pg_stat_get_numscans('$mark'::regclass) > 0"
}

# sql_is EXPECTED STATEMENT
sql_is() {
    prints "$1" sql "$2"
}

# make_role NAME [OPTIONS]: a role of this test's own, which SQL knows as ${TEST_ID}_NAME.
make_role() {
    super_sql "CREATE ROLE ${TEST_ID}_$1 LOGIN PASSWORD 'secret' ${2-}"
}

# as_role NAME COMMAND...
as_role() {
    INBOX_DB=${INBOX_DB/tester/${TEST_ID}_$1:secret} "${@:2}"
}

# The data directory, which also holds the socket and server.log.
pg_dir() {
    if [[ $1 == shared ]]; then
        echo "$TEST_RUN/postgres/shared"
    else
        echo "$TEST_RUN/postgres/${TEST_DIR##*/}-$1"
    fi
}

pg_port() {
    cat "$(pg_dir "$1")/port"
}

# The ordinary role's connection string, for this test's database.
pg_url() {
    echo "postgresql://tester@127.0.0.1:$(pg_port "$1")/$TEST_ID"
}

# pg_super_url NAME [DATABASE]
pg_super_url() {
    echo "host=$(pg_dir "$1") port=$(pg_port "$1") user=postgres dbname=${2:-$TEST_ID}"
}

pg_control() {
    local dir
    dir=$(pg_dir "$1")
    shift
    (exec_detached unprivileged "$PG_BIN/pg_ctl" -s -D "$dir" -l "$dir/server.log" "$@") \
        </dev/null && return 0
    tail "$dir/server.log" >&2
    return 1
}

# The cluster that all others are copied from.
pg_make_template() {
    local dir=$TEST_RUN/postgres/template
    mkdir -m 700 "$TEST_RUN/postgres"
    ((EUID != 0)) || chown nobody "$TEST_RUN/postgres"
    unprivileged "$PG_BIN/initdb" -D "$dir" -U postgres -E UTF8 --no-locale -A trust -N >/dev/null
    cat >"$dir/pg_hba.conf" <<-END
		local all         all                  trust
		local replication all                  trust
		host  all         tester 127.0.0.1/32  trust
		host  all         all    127.0.0.1/32  scram-sha-256
	END
    printf '%s\n' "listen_addresses = '127.0.0.1'" "fsync = off" "max_connections = 200" \
        >>"$dir/postgresql.conf"
    echo "CREATE ROLE tester LOGIN" |
        unprivileged "$PG_BIN/postgres" --single -D "$dir" -c log_checkpoints=off postgres \
            >/dev/null
}

# pg_configure NAME [SETTING=VALUE...]: give a new data directory its port and settings.
pg_configure() {
    local dir
    dir=$(pg_dir "$1")
    free_port >"$dir/port"
    printf '%s\n' "port = $(<"$dir/port")" "unix_socket_directories = '$dir'" "${@:2}" \
        >>"$dir/postgresql.conf"
}

# pg_start NAME [SETTING=VALUE...]: a new server, or one that was stopped, on its old port.
pg_start() {
    if [[ ! -d $(pg_dir "$1") ]]; then
        cp -a "$TEST_RUN/postgres/template" "$(pg_dir "$1")"
        pg_configure "$@"
    fi
    pg_control "$1" start
}

pg_stop() {
    pg_control "$1" stop -m fast
}

# No checkpoint and no goodbye: the next start recovers from the log.
pg_crash() {
    pg_control "$1" stop -m immediate
}

# pg_standby NAME PRIMARY: a streaming standby.
pg_standby() {
    unprivileged "$PG_BIN/pg_basebackup" -d "$(pg_super_url "$2")" -D "$(pg_dir "$1")" -RN -c fast &&
        pg_configure "$1" && pg_control "$1" start
}

pg_promote() {
    pg_control "$1" promote
}

# use_postgres NAME [SETTING=VALUE...]: point INBOX_DB and SUPER_DB at an empty database there.
use_postgres() {
    [[ $1 == shared ]] || pg_start "$@" || return 1
    sql_on "$(pg_super_url "$1" postgres)" "CREATE DATABASE $TEST_ID OWNER tester" || return 1
    INBOX_DB=$(pg_url "$1")
    SUPER_DB=$(pg_super_url "$1")
    export INBOX_DB SUPER_DB
}

drop_test_database() {
    sql_on "$(pg_super_url shared postgres)" "DROP DATABASE IF EXISTS $TEST_ID WITH (FORCE)" || true
}

# End the server of a data directory, even a frozen one.
end_cluster() {
    local pid
    { read -r pid <"$1/postmaster.pid"; } 2>/dev/null || return 0
    grep -qsx postgres "/proc/$pid/comm" || return 0
    kill -QUIT "$pid" && kill -CONT "$pid" 2>/dev/null
    wait_until is_gone "$pid"
}

# End the private servers of the test in this directory, those of inbox-db too.
end_postgres() {
    local dir
    for dir in "$TEST_RUN/postgres/${1##*/}"-* "$1/.state/inbox/db/data"; do
        [[ -d $dir ]] || continue
        end_cluster "$dir" || true
        rm -rf "$dir"
    done
}

# Block the storing of new messages, but not a probe, until `release_batches`.
hold_batches() {
    start batch-holder sql "$(<"$ROOT/tests/helpers/hold-batches.sql")"
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'PgSleep'"
}

release_batches() {
    sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'PgSleep'" >/dev/null
}
