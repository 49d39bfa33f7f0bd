# What the tests of inbox-wait share.
# shellcheck shell=bash

# shellcheck source=tests/helpers/common.bash
source "$ROOT/tests/helpers/common.bash"
# shellcheck source=tests/helpers/operator.bash
source "$ROOT/tests/helpers/operator.bash"

# submit ID [MEMBERS [OPTION...]]: store a message, and print its receipt.
submit() {
    echo "{\"id\":\"$1\",\"payload\":1${2:+,$2}}" | inbox-ingest --print receipts "${@:3}"
}

# sleepers [SINCE]: how many sessions have asked to be woken, and fell asleep after that time.
sleepers() {
    sql "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
         WHERE datname = current_database() AND locktype = 'advisory' AND mode = 'ShareLock'
           AND (classid, objid) = (inbox.waiter_lock()::oid, (-1)::oid)
           AND state = 'idle' AND state_change < now() - interval '100 ms'
           AND state_change > '${1:--infinity}'"
}

# waiter ARG...: start one, and return once it sleeps.
waiter() {
    rm -f waiter.out waiter.err
    start waiter inbox-wait -v "$@"
    wait_until prints 1 sleepers
}

# ends_with STATUS FATES: the waiter exits, and has printed these, each as ID:STATE or ID:REASON.
ends_with() {
    finish waiter
    cat waiter.err
    # shellcheck disable=SC2154
    assert_equal "$status $(fates_in waiter.out)" "$1 $2"
}

# The same, and it was a notification that made it check.
is_woken_with() {
    ends_with "$@"
    assert grep -q 'after a notification: [1-9]' waiter.err
}

fates_in() {
    jq -r '.id + ":" + (.reason // .state)' "$1" | paste -sd ' '
}
