# What the tests of every transport share. A file sets BROKER and then loads this.
#
# BROKER.bash, beside this file, defines:
#   broker_setup            an empty queue "orders", with its URL in BROKER_URL
#   broker_backlog          how many messages it still owes, while no source is running
#   broker_refuse PASSWORD  let BROKER_URL log in with a password that is refused
# and sets BROKER_PORT, unless it has a broker_use_relay, broker_cut, broker_restore and
# broker_freeze of its own. It may also replace broker_redeliver_soon.
# shellcheck shell=bash

load ../helpers/common

setup() {
    common_setup
    export no_proxy=127.0.0.1
    broker_setup
}

# send MESSAGE...: from the other party. Its file describes the messages.
send() {
    printf '%s\n' "$@" | "$ROOT/tests/transport/peer-client" send "$BROKER"
}

receive() {
    timeout 60 "$ROOT/tests/transport/peer-client" receive "$BROKER" "$1"
}

# envelopes COUNT: with the ids m1, m2 and so on.
envelopes() {
    seq "$1" | sed 's/.*/{"seq":&,"id":"m&","payload":{"order":&}}/'
}

# pad EVERY BYTES: make the payload of every so many of those that large.
pad() {
    awk -v every="$1" -v bytes="$2" 'BEGIN { for (x = "x"; length(x) < bytes;) x = x x }
        NR % every { print; next }
        { sub(/"payload".*/, ""); print $0 "\"payload\":\"" substr(x, 1, bytes) "\"}" }'
}

# publish [URL]: the transport's own publisher, from stdin to verdicts on stdout.
publish() {
    INBOX_URL=${1:-$BROKER_URL} INBOX_ONE_OFF=1 "inbox-$BROKER" publish 3>&1
}

# The outcomes of the verdicts on stdin, by seq.
outcomes() {
    jq -sr 'sort_by(.seq) | map(.outcome) | join(" ")'
}

# fill COUNT
fill() {
    assert_equal "$(envelopes "$1" | publish "$BROKER_URL" | grep -c '"done"')" "$1"
}

# consume NAME [URL]: a source whose receipts the test writes, with `receipts NAME COUNT`.
consume() {
    mkfifo "$1.in"
    INBOX_URL=${2:-$BROKER_URL} start "$1" "inbox-$BROKER" consume <>"$1.in"
}

# deliveries FILE...: how many envelopes sources have printed there, beside their events.
deliveries() {
    cat "$@" | grep -vc '^{"event":'
}

# delivered N FILE...: at least N.
delivered() {
    (($(deliveries "${@:2}") >= $1))
}

receipts() {
    seq "$2" | sed 's/.*/{"id":null,"outcome":"accepted"}/' >"$1.in"
}

# ingest COUNT [PARAMETERS [OPTION...]]: store so many deliveries.
ingest() {
    timeout 120 inbox-ingest --from "$BROKER_URL${2:+&$2}" --limit "$1" "${@:3}"
}

stored() {
    sql "SELECT count(*) FROM inbox.messages WHERE inbox = 'default'"
}

# has_passed SECONDS: for a broker's own timeout, which shows nothing while it does not strike.
has_passed() {
    ((SECONDS > $1))
}

# The pid of the source that a started inbox-ingest runs.
source_of() {
    local pids
    pids=$(cat "/proc/$(pid_of "$1")/task"/*/children) && [[ $pids ]] && echo "${pids% }"
}

# stayed_below MB PID: its peak of memory. Under ASan, memory says nothing.
stayed_below() {
    [[ -n ${SANITIZED-} ]] ||
        assert [ "$(peak_kib "$2")" -lt $(($1 * 1000)) ]
}

# Let what a lost source held come again within seconds. On a slow machine, so may anything else.
broker_redeliver_soon() {
    :
}

# Let BROKER_URL lead through a relay, which broker_cut ends and broker_restore starts again.
broker_use_relay() {
    RELAY_PORT=$(free_port)
    BROKER_URL=${BROKER_URL/:$BROKER_PORT/:$RELAY_PORT}
    broker_restore
}

broker_restore() {
    start relay socat "TCP-LISTEN:$RELAY_PORT,bind=127.0.0.1,fork,reuseaddr,backlog=64,nodelay" \
        "TCP:127.0.0.1:$BROKER_PORT,nodelay"
    wait_until is_listening "$RELAY_PORT"
}

broker_cut() {
    kill -KILL -- "-$(pid_of relay)" && finish relay
}

# Let the broker accept connections and answer nothing.
broker_freeze() {
    broker_use_relay
    kill -STOP -- "-$(pid_of relay)"
}

# block_store: hold back every batch, until `unblock_store`. An ingester's probe still passes.
block_store() {
    echo '{"id":"first","payload":0}' | inbox-ingest -i other
    start blocker sql "$(<"$ROOT/tests/ingest/hold-batches.sql")"
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'PgSleep'"
}

store_is_awaited() {
    sql_is t "SELECT count(*) > 0 FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'"
}

unblock_store() {
    sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'PgSleep'" >/dev/null
}

load "../transport/$BROKER"
