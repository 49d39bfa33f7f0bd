# What the tests of inbox-process and of recovery share.
# shellcheck shell=bash

# shellcheck source=tests/helpers/common.bash
source "$ROOT/tests/helpers/common.bash"

PATH=$ROOT/tests/process:$PATH
export INBOX_NAME=default
unset "${!OTEL_@}" TRACEPARENT TRACESTATE

# shellcheck disable=SC2034
WAYS=(single batch stream)
WAY=()

# use_way 'WAY [MORE]': move to the inbox of that name. `drain` and `serve` then run their handlers
# in that way, and by default one process a message.
use_way() {
    export INBOX_NAME=$1
    case ${1%% *} in
    batch) WAY=(--batch-size 10 --batch-wait 50ms) ;;
    stream) WAY=(--stream) ;;
    *) WAY=() ;;
    esac
}

# The same, after ending every job and removing every file that is not hidden.
enter() {
    end_jobs "$TEST_DIR"
    rm -rf "${TEST_DIR:?}"/*
    echo "-- $1"
    use_way "$1"
}

# set_defaults 'OPTION [VALUE]...' ARG...: DEFAULTS gets the options of the way to run and these,
# except for any that an ARG gives too.
set_defaults() {
    local words word arg keep
    read -ra words <<<"${WAY[*]} $1"
    DEFAULTS=()
    for word in "${words[@]}"; do
        if [[ $word == --* ]]; then
            keep=yes
            for arg in "${@:2}"; do
                [[ ${arg%%=*} != "$word" ]] || keep=''
            done
        fi
        [[ ! $keep ]] || DEFAULTS+=("$word")
    done
}

# Run until nothing is due. Unless told otherwise, a retry is due at once.
drain() {
    set_defaults '--drain --retry-delay 0' "$@"
    timeout -k 5 120 inbox-process "${DEFAULTS[@]}" "$@"
}

# serve NAME ARG...: a worker in the background.
serve() {
    set_defaults '--poll 100ms --retry-delay 0' "${@:2}"
    start "$1" inbox-process "${DEFAULTS[@]}" "${@:2}"
}

# put N [MEMBERS]: store m1 to mN. In MEMBERS, & is the message's number.
put() {
    seq "$1" | sed "s|.*|{\"id\":\"m&\",\"payload\":&${2:+,$2}}|" | inbox-ingest
}

# put_for TENANT N [MEMBERS]: store TENANT1 to TENANTN.
put_for() {
    seq "$2" | sed "s|.*|{\"id\":\"$1&\",\"tenant\":\"$1\",\"payload\":&${3:+,$3}}|" | inbox-ingest
}

# put_one ID [MEMBERS]
put_one() {
    echo "{\"id\":\"$1\",\"payload\":0${2:+,$2}}" | inbox-ingest
}

messages() {
    inbox-stat --messages --inbox "$INBOX_NAME" "$@"
}

# field ID JQ-FILTER
field() {
    messages --id "$1" | jq -rc "$2"
}

# Each message as ID:STATE, or ID:REASON if it is dead, in the order accepted.
fates() {
    sql "SELECT string_agg(id || ':' || coalesce(reason, state), ' ' ORDER BY seq)
         FROM inbox.messages WHERE inbox = '$INBOX_NAME' AND state <> 'removed'"
}

# The states that hold messages, as "dead=1 done=9".
depths() {
    local json state found=()
    json=$(inbox-stat --json --inbox "$INBOX_NAME") || return 1
    for state in blocked dead "done" leased ready retrying scheduled; do
        [[ ! $json =~ \"$state\":([1-9][0-9]*) ]] || found+=("$state=${BASH_REMATCH[1]}")
    done
    echo "${found[*]}"
}

counter() {
    inbox-stat --json --inbox "$INBOX_NAME" | jq -r --arg name "$1" '.counters[$name] // 0'
}

has_counted() {
    (($(counter "$1") > 0))
}

has_workers() {
    inbox-stat --json --inbox "$INBOX_NAME" | jq -se ".[0].workers | length == $1"
}

# Whether a worker died with messages in its hands, where no handler fails.
was_redelivered() {
    sql_is t 'SELECT max(attempt) > 1 FROM inbox.messages'
}

# The ids that `each` was given, in order.
ran() {
    cut -d ' ' -f 1 runs | paste -sd ' '
}

# The attempts at which `each` was given this id.
attempts_of() {
    awk -v id="$1" '$1 == id { print $2 }' runs | paste -sd ' '
}

count_lines() {
    wc -l <"$1"
}

# all_gone FILE: of pids.
all_gone() {
    local pid
    [[ -s $1 ]] || return 1
    while read -r pid; do
        is_gone "$pid" || return 1
    done <"$1"
}

# start_proxy [OPTION...]: PROXIED reaches the test's database through it.
start_proxy() {
    local port target=${INBOX_DB##*:}
    port=$(free_port)
    start proxy "$ROOT/tests/recovery/proxy" "$port" "${target%/*}" "$@"
    wait_until is_listening "$port"
    # shellcheck disable=SC2034
    PROXIED="postgresql://tester@127.0.0.1:$port/$TEST_ID?sslmode=disable"
}

# script PATH CODE: an executable.
script() {
    mkdir -p "$(dirname "$1")"
    printf '#!/usr/bin/env bash\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

# sent INBOX: the ids that it holds, in the order accepted.
sent() {
    sql "SELECT string_agg(id, ' ' ORDER BY seq) FROM inbox.messages WHERE inbox = '$1'"
}

# assert_peak_below NAME MIB: the most memory that a job has held. ASan's quarantine holds more.
assert_peak_below() {
    local peak
    peak=$(peak_kib "$(pid_of "$1")")
    assert [ $((peak / 1024)) -lt $(($2 + ${SANITIZED:-0} * 600)) ]
}
