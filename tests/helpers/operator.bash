# For the tests of inbox-dlq, inbox-stat, inbox-ctl and inbox-serve: ways into each state.
# shellcheck shell=bash

# put ID [MEMBERS]: one message, whose payload is 1 unless the members have one.
put() {
    local members=${2:+,$2}
    [[ $members == *'"payload'* ]] || members+=',"payload":1'
    printf '{"id":"%s"%s}\n' "$1" "$members" | inbox-ingest
}

# put_many N [MEMBERS]: m1 to mN, each with its number as the payload, and for & in the members.
put_many() {
    seq "$1" | sed "s/.*/{\"id\":\"m&\",\"payload\":&${2:+,$2}}/" | inbox-ingest
}

# answer VERDICT [OPTION...]: give all that is due this verdict, a jq object made from the envelope.
answer() {
    inbox-process --drain --stream --verdict-fd 1 "${@:2}" -- \
        jq --unbuffered -c "{seq} + $1" 2>>answer.err
}

# reject [ERROR [OPTION...]]: make all that is due a dead letter. ERROR is a jq string's inside.
reject() {
    answer "{outcome: \"dead\", error: \"${1:-no}\"}" "${@:2}"
}

# hold NAME [OPTION...]: a worker whose handlers note their id in `started` and wait for `go`.
hold() {
    # shellcheck disable=SC2016
    start "$1" inbox-process "${@:2}" -- sh -c \
        'echo "$INBOX_MESSAGE_ID" >>started; until [ -e go ]; do sleep 0.05; done; [ ! -e fail ]'
}

# ids COMMAND...: the ids of the envelopes that it prints, on one line.
ids() {
    local -
    set -o pipefail
    "$@" | jq -r .id | paste -sd ' '
}

# figure JQ [OPTION...]: from inbox-stat --json.
figure() {
    inbox-stat --json "${@:2}" | jq -cr "$1"
}

# message ID JQ
message() {
    inbox-stat --messages --id "$1" | jq -cr "$2"
}

# lock TABLE: until `unlock`.
lock() {
    PGAPPNAME=locker start locker sql "BEGIN; LOCK inbox.$1; SELECT pg_sleep(200)"
    wait_until sql_is 1 "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'locker' AND wait_event = 'PgSleep'"
}

unlock() {
    sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = 'locker'" >/dev/null
}

# on_terminal COMMAND...: what it writes to a terminal, without the carriage returns.
on_terminal() {
    python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" </dev/null | sed 's/\r$//'
}

# Fail if stdin has a control character but for line breaks, or a direction override.
is_harmless() {
    ! LC_ALL=C grep -aP '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]'
}

# Whether any row of any table has this text, as it is or as bytes.
is_stored() {
    "$PG_BIN/pg_dump" --data-only "$INBOX_DB" >dump
    grep -q -e "$1" -e "$(printf %s "$1" | od -An -tx1 | tr -d ' \n')" dump
}

# store_hold SCOPE ID: the message asked for a hold of an hour, such as 'inbox' or 'tenant:acme'.
store_hold() {
    sql "INSERT INTO inbox.hold (inbox, scope, began_at, ends_at, holder, streak, holders)
         SELECT inbox, '$1', now(), now() + '1h', seq, 0, inbox.set_of(ARRAY[seq])
         FROM inbox.message WHERE id = '$2';
         UPDATE inbox.failure SET hold = '$1'
         WHERE seq = (SELECT seq FROM inbox.message WHERE id = '$2')"
}
