#!/usr/bin/env bats
# The recipes that pass messages on, schedule them, or run them again.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load recipes

# bats test_tags=slow
@test "the gateway refuses a forged event, and keeps a real one while the application is down" {
    recipe='A WEBHOOK GATEWAY'
    follow 'A WEBHOOK GATEWAY'
    prints evt_1:done states hooks
    prints cus_7 sql 'SELECT key FROM inbox.messages'
    wait_until eval '! is_listening "$RECEIVER_PORT" && ! is_listening "$APP_PORT"'

    again "$recipe" 'export INBOX_WEBHOOK_SECRET'
    again "$recipe" 'send_event()'
    serve receiver "$(command_in "$recipe" inbox-ingest)"
    wait_until is_listening "$RECEIVER_PORT"
    INBOX_WEBHOOK_SECRET=guess prints 401 send_event '{"id":"forged"}'
    event=$(jq -n --arg note "$AWKWARD é" '{id: "evt_2", $note}')
    prints 200 send_event "$event"
    stop receiver KILL
    worker=$(command_in "$recipe" inbox-process)
    serve worker "${worker/--drain/--retry-delay 100ms}"
    wait_until has_lines 1 worker.err
    serve app "$(command_in "$recipe" HTTPServer)"
    wait_until prints 'evt_1:done evt_2:done' states hooks
    prints 'got evt_2' cat app.txt
    assert [ ! -e ran ]
}

# bats test_tags=slow
@test "the outbox publishes what was committed, and nothing of a transaction that failed" {
    follow 'DESCRIPTION' 'AN OUTBOX'
    db=$(inbox-db url)
    INBOX_DB=$db
    transaction=$(command_in 'AN OUTBOX' BEGIN)
    transaction=${transaction/\"O\'Brien\"/\"\$AWKWARD\"}
    failing=${transaction/COMMIT;/SELECT 1 / 0; COMMIT;}
    run -3 eval "${failing//17/18}"
    eval "${transaction//17/19}"
    prints $'17\n19' sql 'SELECT id FROM shop_order ORDER BY id'

    use_rabbitmq
    serve worker "$(display 'AN OUTBOX/2' | sed "s|amqp://localhost/|$AMQP_URL|")"
    wait_until prints 'order-17-placed:done order-19-placed:done' states outbox
    inbox-ingest -i consumer --from "$AMQP_URL?queue=orders" --limit 1
    prints "order-19-placed|$AWKWARD" \
        sql "SELECT id, payload->>'customer' FROM inbox.messages WHERE inbox = 'consumer'"
    prints 0 queue_count orders
}

# bats test_tags=slow
@test "fan-out gives a late consumer the earlier messages, and the others no second copy" {
    follow 'FAN-OUT TO SEVERAL CONSUMERS'
    inbox-ctl replay -i signups --all
    eval "$(command_in 'FAN-OUT TO SEVERAL CONSUMERS' inbox:crm) --to inbox:late"
    prints user-7:ready states late
    prints user-7:done states welcome
}

# The program of the nightly job, which fails while the file `broken` exists.
make_report() {
    printf '%s\n' '#!/bin/sh' '[ ! -e broken ] && echo "$INBOX_MESSAGE_ID" >>reports' >report
    chmod +x report
}

# Put this test's database and programs in a crontab or a unit.
fill_in() {
    sed -e "s|postgresql://inbox@db.example/inbox|$INBOX_DB|" \
        -e "s|^PATH=|&$TEST_DIR/clock:$BIN:|" \
        -e "s|/usr/local/bin/report|$TEST_DIR/report|"
}

# set_clock TIME: make the jobs' date(1) count from this time, in UTC, and not from the present.
set_clock() {
    mkdir -p clock
    printf '#!/bin/sh\nexec %s "$1" "%s UTC $2" "$3"\n' "$(command -v date)" "$1" >clock/date
    chmod +x clock/date
}

# cron_job N [VARIABLE...]: run the Nth job as cron does. A bare % ends the command.
cron_job() {
    local variables
    mapfile -t variables < <(grep -E '^[A-Z_]+=' crontab.txt)
    env -i "${variables[@]}" "${@:2}" /bin/sh -c "$(grep -oP '^[*0-9](\S* +){5}\K.*' crontab.txt |
        sed -n "$1p" | sed -E 's/(^|[^\\])%.*/\1/; s/\\%/%/g')" </dev/null
}

# run_unit [VARIABLE...]: run its commands as systemd does. A bare % would be a specifier.
run_unit() {
    local variables command
    mapfile -t variables < <(sed -n 's/^Environment=//p' unit)
    ! sed 's/%%//g' unit | grep '[%$]' || return 1
    sed -z 's/\\\n/ /g; s/%%/%/g' unit | sed -n 's/^ExecStart=//p' | while read -r command; do
        xargs env -i PATH="$TEST_DIR/clock:$PATH" "${variables[@]}" "$@" <<<"$command" || exit
    done
}

# on_two_hosts COMMAND...: run it twice at once, in zones whose dates always differ.
on_two_hosts() {
    local host
    start east "$@" TZ=Pacific/Kiritimati
    start west "$@" TZ=Pacific/Pago_Pago
    for host in east west; do
        finish "$host"
        assert_equal "$status $(cat "$host".{out,err})" "0 "
    done
}

@test "two hosts that submit one date make one message" {
    follow 'A NIGHTLY JOB ON TWO HOSTS'
    prints 2027-01-31:done states nightly
}

# bats test_tags=slow
@test "the crontab on two hosts runs one job for each day, which begins at 02:00 UTC" {
    make_report
    display 'With cron/1' | fill_in >crontab.txt
    for time in '2027-03-01 02:00' '2027-03-01 23:00' '2027-03-02 01:00'; do
        set_clock "$time"
        on_two_hosts cron_job 1
    done
    on_two_hosts cron_job 2
    prints 2027-03-01:done states nightly
    # The database was away at 02:00.
    set_clock '2027-03-02 07:00'
    on_two_hosts cron_job 1
    on_two_hosts cron_job 2
    prints $'2027-03-01\n2027-03-02' cat reports

    rm -r clock
    on_two_hosts cron_job 1
    assert_regex "$(states nightly)" '^([0-9]{4}-[0-9]{2}-[0-9]{2}:(done|ready) ?)+$'
}

@test "the timer's service on two hosts runs the day's job once, and retries it if it fails" {
    make_report
    display 'With a systemd timer/1' | fill_in >unit
    set_clock '2027-03-01 02:00'
    touch broken
    run_unit TZ=UTC
    rm broken
    inbox-ctl wake -i nightly --all
    on_two_hosts run_unit
    on_two_hosts run_unit
    prints 2027-03-01 cat reports
    prints 2027-03-01:done states nightly
    assert_equal "$(display 'With a systemd timer/2' | paste -sd ' ')" \
        '[Timer] OnCalendar=*:0/10  [Install] WantedBy=timers.target'
}

# bats test_tags=slow
@test "a split that runs again makes no new parts" {
    follow 'SPLIT AND JOIN'
    inbox-ctl replay -i imports --all
    again 'SPLIT AND JOIN' '-i imports --drain'
    prints 'file-7 0:done file-7 1:done' states parts
}

@test "a join that begins first waits for the parts, with both workers running as services" {
    recipe='SPLIT AND JOIN'
    again "$recipe" 'inbox-ingest -i imports'
    start join again "$recipe" '--timeout 1m'
    for inbox in imports parts; do
        worker=$(command_in "$recipe" "-i $inbox --drain")
        serve "$inbox" "${worker/--drain/}"
    done
    finish join 60
    assert_equal "$status $(<join.out)" "0 42"
}

# bats test_tags=slow
@test "the durable join waits for unfinished parts, and neither join adds up a failed job" {
    recipe='SPLIT AND JOIN'
    again "$recipe" 'inbox-ingest -i imports'
    again "$recipe" 'inbox-ingest -i joins'
    again "$recipe" '-i imports --drain'
    again "$recipe" '-i joins --drain'
    prints '' sql "SELECT id FROM inbox.messages WHERE state = 'done' AND inbox = 'joins'"
    prints 0 jq .counters.failed <(inbox-stat -i joins --json)

    inbox-process -i parts --limit 1 -- sh -c 'exit 65'
    again "$recipe" '-i parts --drain'
    run -1 --separate-stderr again "$recipe" '--timeout 1m'
    assert_output ""
    inbox-ctl wake -i joins --state scheduled
    again "$recipe" '-i joins --drain'
    prints 1 jq .counters.failed <(inbox-stat -i joins --json)

    inbox-dlq retry -i parts --all
    again "$recipe" '-i parts --drain'
    inbox-ctl wake -i joins --all
    again "$recipe" '-i joins --drain'
    prints 42 again "$recipe" 'inbox-stat -i joins'
}

@test "a request that is repeated gets the stored answer, and does not run again" {
    follow 'REQUEST AND REPLY'
    prints '{"total":15}' again 'REQUEST AND REPLY' inbox-wait
    prints 1 jq .attempt reply.json
}

# bats test_tags=slow
@test "a burst of edits is one rebuild, which is due when the first edit was" {
    follow 'DEBOUNCE'
    sql_is 1 'SELECT count(DISTINCT visible_at) FROM inbox.messages'
}

@test "a 429 holds the other messages, and counts as no failure" {
    follow 'THE RATE LIMIT OF AN API'
    prints '[1,0]' jq -c '.counters | [.held, .failed]' <(inbox-stat -i sms --json)
}

@test "the stored rate is shared by all the workers" {
    recipe='THE RATE LIMIT OF AN API'
    eval "$(command_in "$recipe" 'inbox-ctl set' | sed 's|/1s|/1h|')"
    eval "$(command_in "$recipe" inbox-ingest | sed 's/seq 3/seq 20/')"
    again "$recipe" handler=
    again "$recipe" 'echo 200'
    worker=$(command_in "$recipe" inbox-process)
    for _ in 1 2 3; do
        eval "${worker/--drain/--one-pass}"
    done >sent
    prints 5 grep -c ^sent sent
}

# bats test_tags=slow
@test "a replay takes what finished after the deploy, and is safe to repeat during the pause" {
    recipe='REPLAY AFTER A BAD DEPLOY'
    follow 'REPLAY AFTER A BAD DEPLOY'
    again "$recipe" pause
    again "$recipe" replay
    run again "$recipe" replay
    again "$recipe" resume
    prints $'invoice-2\ninvoice-3' again "$recipe" 'jq -r .id'
    prints $'1\n3\n3' sql 'SELECT attempt FROM inbox.messages ORDER BY seq'
}
