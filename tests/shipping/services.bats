#!/usr/bin/env bats
# The crontab's jobs, the units' variables, and the supervisord programs under a private supervisord.

load ../helpers/common
load services

# The variables that a job of the crontab gets, which are those above it.
cron_variables() {
    fill_in crontab | sed -E "/^[*0-9].* $1 /q" | grep -E '^[A-Z_]+='
}

# Run a job of the crontab as cron does: by sh, with its variables and little else.
cron_job() {
    local variables
    mapfile -t variables < <(cron_variables "$1")
    env -i HOME="$TEST_DIR" LOGNAME="$(id -un)" "${variables[@]}" /bin/sh -c \
        "$(fill_in crontab | grep -oP "^[*0-9](\S* +){5}\K$1.*" || echo false)" </dev/null
}

# unit_variables UNIT [INSTANCE]: the variables that a systemd unit gets from the example files.
unit_variables() {
    local file
    fill_in "$1@.service" | sed -n "s|^Environment=\(.*\)%i|\1${2:-orders}|p"
    fill_in "$1@.service" | sed -n "s|^EnvironmentFile=/etc/inbox/%i|${2:-orders}|p" |
        while read -r file; do
            fill_in "$file" | grep -E '^[A-Z_]+='
        done
}

# run_unit UNIT INSTANCE: become its command, with its variables and little else, as under systemd.
run_unit() {
    local variables
    mapfile -t variables < <(unit_variables "$@")
    exec env -i PATH="$PATH" "${variables[@]}" /bin/sh -fc \
        "exec $(fill_in "$1@.service" | sed -n 's/^ExecStart=//p')"
}

# Run a job three times at once. Each must succeed in silence.
overlap() {
    local n
    for n in 1 2 3; do
        start "job$n" cron_job "$1"
    done
    for n in 1 2 3; do
        finish "job$n" 120
        assert_equal "$1 $status $(cat "job$n".*)" "$1 0 "
    done
}

# supervise SED-SCRIPT [FILE]
supervise() {
    cat >private.conf <<-END
		[supervisord]
		nodaemon=true
		childlogdir=$TEST_DIR
		[unix_http_server]
		file=$TEST_DIR/socket
		[supervisorctl]
		serverurl=unix://$TEST_DIR/socket
		[rpcinterface:supervisor]
		supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
	END
    fill_in "${2:-supervisord.conf}" | sed "$1" >>private.conf
    start supervisord env -u INBOX_DB supervisord -c private.conf
}

control() {
    supervisorctl -c private.conf "$@"
}

# Whatever descends from a supervised program has the socket's address in its environment.
descendants() {
    grep -lsxzF "SUPERVISOR_SERVER_URL=unix://$TEST_DIR/socket" /proc/[0-9]*/environ || true
}

# bats test_tags=slow
@test "overlapping runs of the crontab's jobs handle each message once, and print nothing" {
    prepare_orders 300
    # The jobs end by the clock, and leave what they did not reach to the next minute's.
    for _ in {1..10}; do
        overlap inbox-ingest
        overlap inbox-process
        ! has_lines 300 handled || break
    done
    overlap inbox-stat
    overlap inbox-ctl
    assert_each_handled_once 300
}

@test "the crontab's check speaks up about a dead letter" {
    inbox-ingest -i orders <<<'{"id":"a","payload":1}'
    inbox-process -i orders --drain -- sh -c 'exit 65'
    run -1 cron_job inbox-stat
    assert_output --partial dead
}

@test "the crontab and the units give INBOX_FROM to the ingester alone" {
    for variables in cron_variables unit_variables; do
        run -0 $variables inbox-ingest
        assert_line --regexp '^INBOX_FROM=.*queue=orders'
    done
    for job in cron:{process,stat,ctl} unit:{process,prune}; do
        run -0 "${job%:*}_variables" "inbox-${job#*:}"
        assert_line --regexp ^INBOX_DB=
        refute_output --partial queue=orders
    done
}

# bats test_tags=slow
@test "supervisord does not give up on a worker whose handler is missing at the start" {
    prepare_orders 3
    mv handler deploying
    supervise ''
    # By default, it gives up at the fourth.
    wait_until -t 60 awk '/exited: inbox-process/ { n++ } END { exit n < 4 }' supervisord.out
    mv deploying handler
    wait_until -t 60 has_lines 3 handled
    refute grep -qz ^INBOX_FROM= "/proc/$(control pid inbox-process)/environ"
    stop supervisord
    assert_each_handled_once 3
}

# bats test_tags=slow
@test "under supervisord, stop and restart lose nothing and leave no process behind" {
    prepare_orders 500
    supervise 's/--grace 20s/--grace 2s/'
    wait_until has_lines 20 handled
    wait_until control status

    touch hold
    seq -f '{"id":"order-%g"}' 501 600 | queue_publish orders
    wait_until has_lines 1 held
    control restart all

    rm held
    seq -f '{"id":"order-%g"}' 601 700 | queue_publish orders
    wait_until has_lines 1 held
    assert [ -n "$(descendants)" ]
    control stop all
    wait_until prints "" descendants

    rm hold
    control start all
    wait_until -t 120 has_lines 700 handled
    stop supervisord
    wait_until prints "" descendants
    assert_each_handled_once 700
}

# bats test_tags=slow
@test "the gateway's units store a signed webhook, post it on once, and keep the secret" {
    prepare_hooks
    start receiver run_unit inbox-ingest hooks
    start worker run_unit inbox-process hooks
    wait_until prints 200 send_payment evt_1
    prints 200 send_payment evt_1
    prints 401 send_payment evt_2 guess
    assert_relayed_once evt_1
    assert_secret_is_kept "$(pid_of receiver)" "$(pid_of worker)"
    run -0 run_unit inbox-prune hooks
    for job in receiver worker; do
        stop "$job"
        assert_equal "$status" 0
    done
}

@test "the gateway's receiver does not start until its secret is set" {
    GATEWAY_PORT=$(free_port) run -78 run_unit inbox-ingest hooks
    assert_output --partial "set INBOX_WEBHOOK_SECRET"
}

# bats test_tags=slow
@test "under supervisord, the gateway posts each webhook on once across a restart" {
    prepare_hooks
    supervise '' supervisord-hooks.conf
    wait_until prints 200 send_payment evt_1
    prints 401 send_payment evt_3 guess
    assert_relayed_once evt_1
    wait_until control status
    assert_secret_is_kept "$(control pid hooks-ingest)" "$(control pid hooks-process)"
    # The worker's user could read the receiver's environment if it were the same.
    prints "" uniq -d <(grep ^user= "$ROOT/share/service/supervisord-hooks.conf")

    control restart all
    wait_until prints 200 send_payment evt_1
    prints 200 send_payment evt_2
    assert_relayed_once evt_1 evt_2
    stop supervisord
    wait_until prints "" descendants
}
