#!/usr/bin/env bats
# inbox-ctl cancel, erase and prune.

load ../helpers/common
load ../helpers/operator

# private ID [KEY]: a message with the word "secret" in every member that can hold it.
private() {
    local members='"tenant":"acme","headers":{"h":"secret"},"payload":{"who":"secret"}' name
    for name in type version content_type correlation_id causation_id traceparent tracestate; do
        members+=",\"$name\":\"secret\""
    done
    put "$1" "$members${2:+,\"key\":\"$2\"}"
}

# backdate INTERVAL: of all that has finished.
backdate() {
    sql "UPDATE inbox.finished SET done_at = done_at - interval '$1'"
}

# bats test_tags=slow
@test "cancel makes waiting messages dead letters, and leaves the others" {
    put finished
    answer '{}'
    put retrying
    answer '{error: "x", after: "1h"}'
    put leased '"key":"k"'
    hold worker --lease-size 1
    wait_until has_lines 1 started
    put blocked '"key":"k"'
    put scheduled '"delay":"1h"'
    put ready
    assert prints 4 inbox-ctl cancel --all --dry-run
    inbox-ctl cancel --all
    assert prints "retrying blocked scheduled ready" ids inbox-dlq list --reason cancelled
    run -1 inbox-ctl cancel --id leased
    touch go
    wait_until prints 2 figure .done
    assert_equal "$(<started)" leased
}

@test "cancelling part of a batch, or of a key, leaves the rest to run in order" {
    put_many 4
    put_many 8 '"key":"k"'
    inbox-ctl cancel --id m1 --id m3 --id m5 --id m7
    assert prints '[3,1,4]' figure '[.ready, .blocked, .dead]'
    assert prints "m2 m4 m6 m8" ids inbox-process --drain -- cat
    assert sql_is 0 "SELECT count(*) FROM inbox.key"
}

@test "a cancelled message that is retried is still not due before its time" {
    put a '"delay":"1h"'
    inbox-ctl cancel --id a
    inbox-dlq retry --id a
    assert prints scheduled message a .state
}

# bats test_tags=slow
@test "erase leaves nothing of a customer in any state, and a replay cannot bring it back" {
    private finished secret-1
    answer '{}'
    private replaced
    reject secret
    inbox-dlq list | jq -c '.payload.more = 1' | inbox-dlq retry --replace -
    answer '{error: "secret", after: "1h"}'
    private dead secret-2
    private blocked secret-2
    reject secret --hold-key
    private ready secret-3
    put bystander
    assert is_stored secret
    assert prints 5 inbox-ctl erase --where .who=secret --dry-run
    inbox-ctl erase --where .who=secret
    refute is_stored secret
    private ready secret-3
    refute is_stored secret
    assert prints "finished replaced dead blocked ready" ids inbox-stat --messages --reason erased
    assert prints '[1,0,0,0,0]' figure '[.ready, .blocked, .retrying, .done, .dead]'
    assert prints bystander ids inbox-process --drain -- cat
}

@test "erase finds a customer in a first payload, and in an invalid letter" {
    put a '"payload":"secret"'
    reject
    inbox-dlq list | jq -c '.payload = 2' | inbox-dlq retry --replace -
    run -65 inbox-ingest <<<'{"id":"b","payload":"secret'
    inbox-ctl erase --contains secret
    refute is_stored secret
}

@test "erasing a key's head lets the next of the key run" {
    put_many 3 '"key":"k"'
    inbox-ctl erase --id m1
    assert prints "m2 m3" ids inbox-process --drain -- cat
}

@test "what a running handler makes of an erased message is not stored, with a key or without" {
    private a
    private b secret-key
    # shellcheck disable=SC2016
    start worker inbox-process -j 2 --limit 2 --lease 1h -- sh -c '
        echo >>started; until [ -e go ]; do sleep 0.05; done
        echo "{\"send\":{\"id\":\"copy\",\"payload\":\"secret\"}}" >&3'
    wait_until has_lines 2 started
    # With no notification, as behind a pooler, the handlers end before their worker knows.
    sql "SELECT inbox.erase('default', ARRAY(SELECT seq FROM inbox.message))"
    touch go
    finish worker
    refute grep -q stopping worker.err
    inbox-ctl erase --tenant acme
    refute is_stored secret
    assert prints "a b" ids inbox-stat --messages --state removed
}

# bats test_tags=slow
@test "a key's next message does not start beside an erased one that is still running" {
    private a secret-key
    private b secret-key
    touch fail
    hold worker -j 2
    wait_until has_lines 1 started
    kill -STOP "$(pid_of worker)"
    start erase inbox-ctl erase --id a
    wait_until prints null message a .payload
    assert prints blocked message b .state
    assert is_running "$(pid_of erase)"
    kill -CONT "$(pid_of worker)"
    finish erase
    assert_equal "$status" 0
    assert prints '["removed",null,[]]' message a '[.state, .key, .errors]'
    wait_until grep -qx b started
}

@test "an erase that times out leaves only the key, which the next prune removes" {
    private a secret-key
    hold worker
    wait_until has_lines 1 started
    kill -STOP "$(pid_of worker)"
    run -1 inbox-ctl erase --tenant acme --timeout 100ms
    assert prints '[null,null,"secret-key"]' message a '[.payload, .type, .key]'
    kill -CONT "$(pid_of worker)"
    wait_until prints 0 figure .leased
    inbox-ctl prune --ids 90d
    refute is_stored secret
    assert prints 0 figure .done
}

# bats test_tags=slow
@test "cancel, retry and erase beside busy workers leave each message in one place" {
    seq 3000 | jq -c '{id: "m\(.)", payload: ., type: "t\(. % 3)"} +
        if . % 2 == 0 then {key: "k\(. % 50)"} else {} end' >input
    for worker in one two; do
        start "$worker" inbox-process --stream --verdict-fd 1 --lease-size 20 --retry-delay 20ms -- \
            jq --unbuffered -c '{seq} + if .attempt == 1 then {error: "again"} else {} end'
    done
    inbox-ingest input
    inbox-ctl cancel --type t1
    start retry inbox-dlq retry --all
    inbox-ctl erase --type t2
    finish retry
    wait_until -t 120 prints '[2000,0,0,0,0,0]' \
        figure '[.done, .ready, .blocked, .leased, .retrying, .dead]'
    assert sql_is "3000|0" \
        "SELECT sum(inbox.size(seqs)), (SELECT count(*) FROM inbox.key) FROM inbox.finished"
}

# bats test_tags=slow
@test "prune drops payloads first and ids later, so de-duplication outlives the data" {
    private old
    answer '{error: "secret"}' --max-attempts 1
    inbox-dlq retry --all
    answer '{}'
    backdate '8 days'
    put recent
    answer '{}'
    run -0 inbox-ctl prune --payloads 7d --ids 90d
    assert_output ""
    assert prints '["done",null,null,[]]' message old '[.state, .payload, .headers, .errors]'
    assert prints 1 message recent .payload
    private old
    assert prints '[2,0]' figure '[.done, .ready]'
    backdate '85 days'
    inbox-ctl prune --payloads 7d --ids 90d
    assert prints recent ids inbox-stat --messages
    private old
    assert prints '[1,1]' figure '[.done, .ready]'
}

@test "prune never touches what is unfinished, dead, or of another inbox" {
    INBOX_NAME=other put theirs
    INBOX_NAME=other answer '{}'
    put dead
    put purged
    reject
    inbox-dlq purge --id purged
    put ready '"key":"k"'
    put blocked '"key":"k"'
    inbox-ctl prune --payloads 0 --ids 0
    assert prints "theirs dead ready blocked" ids inbox-stat --messages --where .=1
    assert prints "" message purged .
}

# bats test_tags=slow
@test "prune works in small steps, even on one large set, while ingest goes on" {
    put_many 9000
    answer '{}' --lease-size 9000
    sql "DELETE FROM inbox.finished;
         INSERT INTO inbox.finished (first_seq, done_at, attempt, inbox, seqs)
         VALUES (1, now(), 1, 'default', '{[1,9000]}')"
    start ingest put_many 12000
    inbox-ctl prune --payloads 0
    finish ingest
    assert sql_is "9000|5" \
        "SELECT count(*), count(DISTINCT xmin::text) FROM inbox.message WHERE payload IS NULL"
    inbox-ctl prune --ids 0
    assert prints '[0,3000]' figure '[.done, .ready]'
    assert sql_is 3000 "SELECT count(*) FROM inbox.message"
}

# bats test_tags=slow
@test "prune, purge and erase take few large messages to a transaction" {
    for type in pruned purged erased; do
        for i in {1..10}; do
            printf '{"id":"%s%d","type":"%s","payload":"%08000000d"}\n' "$type" "$i" "$type" 0
        done | inbox-ingest
        [[ $type != pruned ]] || inbox-process --drain -- true
    done
    inbox-ctl cancel --type purged
    inbox-ctl prune --payloads 0
    inbox-dlq purge --all
    inbox-ctl erase --type erased
    assert sql_is "9 1 9 1 9 1" "SELECT string_agg(size::text, ' ' ORDER BY first) FROM (
        SELECT count(*) size, min(seq) first FROM inbox.message WHERE payload IS NULL
        GROUP BY xmin::text) steps"
}
