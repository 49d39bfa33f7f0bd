# For tests that call the store's functions, or keep an application's transaction open.
# shellcheck shell=bash

# shellcheck source=tests/process/helpers.bash
source "$ROOT/tests/process/helpers.bash"

WORKER="'00000000-0000-0000-0000-000000000001'"

join_worker() {
    sql "SELECT inbox.join($WORKER, '$INBOX_NAME', NULL, 'host', 1, 600000, 5, true)" >/dev/null
}

# lease_call COUNT [TENANT]: a call that leases for the worker of `join_worker`.
lease_call() {
    echo "inbox.lease_due($WORKER, 1, '$INBOX_NAME', nullif('${2-}', ''), NULL, false, $1, 1 << 30)"
}

# ids_in STATE
ids_in() {
    sql "SELECT string_agg(id, ' ' ORDER BY seq) FROM inbox.messages
         WHERE inbox = '$INBOX_NAME' AND state = '$1'"
}

# accept_call ID [MEMBERS]: a statement that accepts a message.
accept_call() {
    echo "SELECT inbox.accept('$INBOX_NAME', '{\"id\":\"$1\",\"payload\":0${2:+,$2}}');"
}

# accept ID [MEMBERS]
accept() {
    sql_is accepted "$(accept_call "$@")"
}

# session NAME: a connection that runs what `tell` and `ask` give it, and prints to NAME.out.
session() {
    mkfifo "$1.in"
    # shellcheck disable=SC2016
    PGAPPNAME=$1 start "$1" sh -c 'exec psql -XAtq -v ON_ERROR_STOP=1 "$INBOX_DB" <>"$0"' "$1.in"
}

# tell NAME STATEMENTS: without waiting for them.
tell() {
    echo "$2" >"$1.in"
}

# ask NAME STATEMENTS: fails if they do, or if they do not end.
ask() {
    local mark=ended-$SRANDOM
    tell "$1" "$2"$'\n'"\\echo $mark"
    wait_until -t 10 grep -qx "$mark" "$1.out"
}

# waiting_for KIND: how many sessions wait for a lock of this kind, such as transactionid.
waiting_for() {
    sql "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = '$1'"
}

# As `fates`, with the removed messages too.
endings() {
    sql "SELECT string_agg(id || ':' || coalesce(reason, state), ' ' ORDER BY seq)
         FROM inbox.messages WHERE inbox = '$INBOX_NAME'"
}

# buffers_of STATEMENT [EARLIER]: the buffers that it reads, after those statements in its session.
buffers_of() {
    sql <<<"${2-} EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) $1" | sed -n '/^\[/,$p' |
        jq '.[0].Plan | ."Shared Hit Blocks" + ."Shared Read Blocks"'
}

# tallied NAME: a counter, as the table has it.
tallied() {
    sql "SELECT coalesce(sum((counts ->> '$1')::bigint), 0) FROM inbox.tally WHERE inbox = '$INBOX_NAME'"
}
