#!/usr/bin/env bats
# The helpers give what tests/README.md says they do.

load ../helpers/common

@test "a test's database is empty and belongs to a role that is no superuser" {
    sql_is "0|f" "SELECT (SELECT count(*) FROM pg_stat_user_tables), rolsuper
                  FROM pg_roles WHERE rolname = current_user"
    sql "CREATE SCHEMA mine"
    prints on super_sql "SHOW is_superuser"
}

# bats test_tags=slow
@test "a private PostgreSQL keeps its commits through a crash, and its standby can take over" {
    use_postgres main
    sql "CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 7 AS n"
    pg_crash main
    run -2 sql "SELECT 1"
    pg_start main
    pg_standby spare main
    pg_stop main
    pg_promote spare
    prints 8 sql_on "$(pg_url spare)" "UPDATE s.t SET n = n + 1 RETURNING n"
}

@test "a background job reads the caller's stdin, hears INT and reports its status" {
    start reader sh -c 'cat; exit 3' <<<hello
    finish reader
    assert_equal "$status $(<reader.out)" "3 hello"
    start sleeper sleep 100
    wait_until prints sleep cat "/proc/$(pid_of sleeper)/comm"
    stop sleeper INT
    assert_equal "$status" 130
}

@test "wait_until fails at its deadline and says what it saw" {
    run -1 wait_until -t 0 sql_is 2 "SELECT 1"
    assert_output --partial "expected '2', got '1'"
}

@test "RabbitMQ has classic and quorum queues and a certificate that verifies" {
    use_rabbitmq
    for kind in classic quorum; do
        queue_declare "$kind" "$kind"
        seq 100 | queue_publish "$kind"
        wait_until prints 100 queue_count "$kind"
    done
    openssl s_client -connect "127.0.0.1:$AMQPS_PORT" -CAfile "$AMQP_CA" \
        -verify_hostname localhost -verify_return_error </dev/null
}

# bats test_tags=slow
@test "work is counted only on a server without autovacuum" {
    run -1 rows_read
    assert_output --partial 'call use_quiet_postgres'
    use_quiet_postgres
    sql 'CREATE SCHEMA inbox; CREATE TABLE inbox.t AS SELECT generate_series(1, 7)'
    assert prints 7 growth_of rows_read sql 'TABLE inbox.t'
}
