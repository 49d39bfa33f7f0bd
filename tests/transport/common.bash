# What the tests of every transport share. A file sets BROKER and then loads this.
#
# BROKER.bash, beside this file, defines:
#   broker_setup            an empty queue "orders", with its URL in BROKER_URL
#   broker_backlog          how many messages it still owes, while no source is running
#   broker_refuse PASSWORD  let BROKER_URL log in with a password that is refused; not for HTTP
# and sets BROKER_PORT, unless it has a broker_use_relay, broker_cut, broker_restore and
# broker_freeze of its own. If messages are published to another URL than they are consumed from,
# it sets PUBLISH_URL too. It may also replace broker_redeliver_soon, broker_carry_members,
# broker_carry_events, receive_event and the variables below.
# shellcheck shell=bash disable=SC2034

load ../helpers/common

# Where another party finds a published message's id and type, and an event's attributes.
ID_HEADER=litebus-message-id
TYPE_HEADER=litebus-contract-name
EVENT_PREFIX=cloudEvents_
# The headers that a message gains on its way.
ADDED_HEADERS='^(amqp|kafka|sqs)_'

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

# The next message as a CloudEvent: an object of its attributes, with the text of its `data`.
receive_event() {
    receive 1 | jq --arg prefix "$EVENT_PREFIX" '
        (.headers | with_entries(select(.key | startswith($prefix)) | .key |= ltrimstr($prefix)))
        + {datacontenttype: (.content_type // .headers["content-type"]), data: .body}'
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

publish_url() {
    echo "${PUBLISH_URL:-$BROKER_URL}"
}

# publish [URL]: the transport's own publisher, from stdin to verdicts on stdout.
publish() {
    INBOX_URL=${1:-$(publish_url)} INBOX_ONE_OFF=1 "inbox-$BROKER" publish 3>&1
}

# The outcomes of the verdicts on stdin, by seq.
outcomes() {
    jq -sr 'sort_by(.seq) | map(.outcome) | join(" ")'
}

# fill COUNT
fill() {
    assert_equal "$(envelopes "$1" | publish "$(publish_url)" | grep -c '"done"')" "$1"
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

# Let what a lost source held come again within seconds. On a slow machine, so may anything else.
broker_redeliver_soon() {
    :
}

# Let the URLs carry every member of a message, as a broker's do without being asked.
broker_carry_members() {
    :
}

# Likewise, let a CloudEvent be published as one.
broker_carry_events() {
    :
}

# Let the URLs lead through a relay, which broker_cut ends and broker_restore starts again.
broker_use_relay() {
    RELAY_PORT=$(free_port)
    BROKER_URL=${BROKER_URL/:$BROKER_PORT/:$RELAY_PORT}
    [[ -z ${PUBLISH_URL-} ]] || PUBLISH_URL=${PUBLISH_URL/:$BROKER_PORT/:$RELAY_PORT}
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

# block_store: hold back every batch, until `release_batches`. An ingester's probe still passes.
block_store() {
    echo '{"id":"first","payload":0}' | inbox-ingest -i other
    hold_batches
}

store_is_awaited() {
    sql_is t "SELECT count(*) > 0 FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'"
}

load "../transport/$BROKER"
