# What the tests of credentials that expire share.
# shellcheck shell=bash

# put FILE TEXT: at once, since it may be read at any time.
put() {
    echo "$2" >"$1.new"
    mv "$1.new" "$1"
}

# The first message is there from the start, since a worker runs its publisher only for one.
start_both_ways() {
    envelopes 1 | inbox-ingest -i outbox
    start worker inbox-process -v -i outbox --to "$BROKER_URL" --retry-delay 200ms
    start ingest inbox-ingest -v --from "$BROKER_URL"
}

# carries COUNT: one more message, the COUNTth, goes from the outbox by the broker to the inbox.
carries() {
    envelopes "$1" | inbox-ingest -i outbox
    wait_until -t 60 prints "$1" stored
}

# both_say COUNT PATTERN
both_say() {
    (($(grep -c "$2" worker.err) >= $1 && $(grep -c "$2" ingest.err) >= $1))
}
