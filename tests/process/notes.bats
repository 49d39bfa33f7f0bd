#!/usr/bin/env bats
# Notes that repeat are summed up.

load ../helpers/common
load ../helpers/operator

# noted EVENT FILE: how many lines the event has, and how many notes they stand for.
noted() {
    jq -rs --arg event "$1" 'map(select(.event == $event)) | "\(length) \(map(.count // 1) | add)"' "$2"
}

@test "failures with different errors take a few lines, which count every dead letter" {
    put_many 500
    answer '{outcome: (if .payload > 200 then "dead" else "retry" end), after: "1h",
             error: "no \(.id)"}' --log-format json
    assert prints "11 200" noted retry_scheduled answer.err
    assert prints "11 300" noted dead_lettered answer.err
    assert grep -q '"message":"m201 is a dead letter (rejected): no m201"' answer.err
    assert grep -q '"290 more in [0-9]*s, the latest: m500 is a dead letter' answer.err
}

@test "a hold is noted with its scope and its error, and counted" {
    put a '"tenant":"acme"'
    put b
    answer '{hold: "tenant", after: "1h", error: "too many"}' --log-format json
    put c '"tenant":"other"'
    answer '{hold: "inbox", error: "down"}' --log-format json --retry-delay 10s
    run -0 jq -rs 'map(select(.event == "held").message) | sort[]' answer.err
    assert_output 'a put the tenant acme on hold for 1h: too many
b put the messages with no tenant on hold for 1h: too many
c put the inbox on hold for 10s or more: down'
    assert prints 3 figure .counters.held
}

# bats test_tags=slow
@test "a message that expires in the worker's hands is noted when verbose" {
    printf '%s\n' '{"id":"first","payload":1}' '{"id":"second","ttl":"8s","payload":1}' | inbox-ingest
    hold worker --verbose --lease-size 2
    wait_until prints 2 figure .leased
    wait_until sql_is t "SELECT expires_at < now() - interval '1s' FROM inbox.message WHERE id = 'second'"
    touch go
    wait_until grep -q 'second has expired' worker.err
}

# bats test_tags=slow
@test "an idle worker writes the sum when its time comes" {
    put_many 15
    start worker inbox-process --log-format json --stream --verdict-fd 1 -- \
        jq --unbuffered -c '{seq, outcome: "dead", error: "no"}'
    wait_until -t 90 prints "11 15" noted dead_lettered worker.err
}

@test "inbox-ingest sums up its notes too, but not in a dry run" {
    seq -f '{"id":%g' 30 >bad
    inbox-ingest --log-format json bad 2>real || true
    assert prints "11 30" noted quarantined real
    inbox-ingest --log-format json --dry-run bad 2>dry || true
    assert prints "30 30" noted quarantined dry
}
