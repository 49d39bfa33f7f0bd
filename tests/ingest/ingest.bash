# What the tests of inbox-ingest share.
# shellcheck shell=bash

# shellcheck source=tests/helpers/common.bash
source "$ROOT/tests/helpers/common.bash"

PATH=$ROOT/tests/ingest:$PATH

# envelopes FIRST LAST: with the ids mFIRST to mLAST.
envelopes() {
    seq "$1" "$2" | sed 's/.*/{"id":"m&","payload":{"n":&}}/'
}

# repeated COUNT CHARACTER
repeated() {
    head -c "$1" /dev/zero | tr '\0' "$2"
}

install_schema() {
    inbox-ingest </dev/null
}

# stored [COLUMNS]: of the messages that are no dead letters, in the order accepted.
stored() {
    sql "SELECT ${1:-id} FROM inbox.message, convert_from(payload, 'UTF8') body
         WHERE seq NOT IN (SELECT seq FROM inbox.dead) ORDER BY seq"
}

# letters COLUMNS: of the invalid dead letters. `body` has bytes past ASCII in octal.
letters() {
    sql "SELECT $1 FROM inbox.message JOIN inbox.dead USING (seq) JOIN inbox.failure USING (seq),
                        encode(payload, 'escape') body
         WHERE reason = 'invalid' ORDER BY seq"
}

# holds N: rows of any kind.
holds() {
    sql_is "$1" 'SELECT count(*) FROM inbox.message'
}

# The number of messages in each transaction.
batch_sizes() {
    sql 'SELECT count(*) FROM inbox.message GROUP BY accepted_at ORDER BY min(seq)' | xargs
}

counter() {
    sql "SELECT coalesce(sum((counts->>'$1')::bigint), 0) FROM inbox.tally"
}

outcomes() {
    jq -r .outcome "$@" | xargs
}

# Run the pipeline that a note on stdin gives for ingesting letters again.
follow_note() {
    local pipeline
    pipeline=$(grep -oP 'letters again with the right options: \K.*') &&
        bash -o pipefail -c "$pipeline"
}

# Make feed.fifo, which gives what `feed` copies and never ends.
open_feed() {
    mkfifo feed.fifo
    exec {FEED}<>feed.fifo
}

# start_fed COMMAND...: as the job "ingest", with that as its stdin.
start_fed() {
    open_feed
    start ingest "$@" <feed.fifo
}

feed() {
    cat >&"$FEED"
}

# Block the storing of new messages, but not a probe, until `release_batches`.
lock_store() {
    install_schema
    hold_batches
}

commit_is_blocked() {
    sql_is 1 "SELECT count(*) FROM pg_stat_activity
              WHERE datname = current_database() AND wait_event_type = 'Lock'"
}

# Its main thread has nothing to do.
is_asleep() {
    grep -q '^State:.S' "/proc/$(pid_of "$1")/status"
}

# with_memory_limit MIB COMMAND...: in that much address space. ASan reserves terabytes, so
# under it there is no limit.
with_memory_limit() {
    (
        [[ -n ${SANITIZED-} ]] || ulimit -v $(($1 * 1024))
        exec "${@:2}"
    )
}
