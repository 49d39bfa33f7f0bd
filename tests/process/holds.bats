#!/usr/bin/env bats
# A verdict's `hold`.

load helpers

# hold SCOPE [MEMBERS]: code for `each`, which asks for that hold.
hold() {
    printf "say '%s'" "\"hold\":\"$1\"${2:+,$2}"
}

end_holds() {
    sql 'UPDATE inbox.hold SET ends_at = now()'
}

make_due() {
    sql 'UPDATE inbox.ticket SET due_at = now() WHERE due_at > now()'
}

# bats test_tags=slow
@test "a hold of the inbox stops every worker, and spends no other message's attempt, in each way" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 100
        drain --lease-size 10 -- each "$(hold inbox '"after":"1h","error":"it is down"')"
        held=$(count_lines runs)
        assert [ "$held" -le 10 ]
        drain -j 4 -- each
        assert_equal "$(count_lines runs)" "$held"
        assert_equal "$(depths) $(counter held)" "ready=$((100 - held)) scheduled=$held $held"
        assert sql_is 0 "SELECT max(attempt) FROM inbox.messages WHERE state = 'ready'"
        assert_equal "$(field m1 '.errors[0].error')" "it is down"
    done
}

@test "another worker gives back what it had leased" {
    put 20
    serve busy --lease-size 19 -- each 'await go'
    wait_until prints "leased=19 ready=1" depths
    drain -- each "$(hold inbox '"after":"1h"')"
    wait_until prints "leased=1 ready=18 scheduled=1" depths
    touch go
    wait_until prints "done=1 ready=18 scheduled=1" depths
}

@test "a hold of a tenant stops that tenant alone, also in another worker's hands" {
    put 10 '"tenant":"a"'
    seq 10 | sed 's/.*/{"id":"b&","tenant":"b","payload":0}/' | inbox-ingest
    serve busy --lease-size 18 -- each 'await go'
    wait_until prints "leased=18 ready=2" depths
    drain --tenant a -- each "$(hold tenant '"after":"1h"')"
    wait_until prints "leased=11 ready=8 scheduled=1" depths
    touch go
    wait_until prints "done=11 ready=8 scheduled=1" depths
    drain -- each
    assert_equal "$(depths)" "done=11 ready=8 scheduled=1"
}

@test "messages with no tenant are held as one tenant" {
    put 3
    put_one other '"tenant":"b"'
    drain -- each "[[ \$id == other ]] || $(hold tenant '"after":"1h"')"
    assert_equal "$(fates)" "m1:scheduled m2:ready m3:ready other:done"
}

@test "a hold of a worker leaves the others to work, and goes with it" {
    put 1
    serve broken --poll 1h -- each "$(hold worker '"after":"1h"')"
    wait_until prints scheduled=1 depths
    serve sound --poll 1h -- cat
    wait_until has_workers 2
    put 30
    wait_until prints "done=29 scheduled=1" depths
    assert_equal "$(ran)" m1
    stop broken
    assert sql_is 0 'SELECT count(*) FROM inbox.hold'
}

@test "a drain exits when it is held itself" {
    put 5
    run drain -- each "$(hold worker '"after":"1h"')"
    assert_success
    assert_equal "$(ran)" m1
}

# bats test_tags=slow
@test "when a hold ends one other message goes first, and the rest follow once it has run" {
    for scope in inbox tenant worker; do
        enter "$scope"
        put_one holder '"priority":9'
        serve worker -j 8 -- each "
            [[ \$id != holder || -e go ]] || $(hold "$scope" '"after":"1h"')
            [[ \$id == holder ]] || await go"
        wait_until prints scheduled=1 depths
        put 10
        make_due
        end_holds
        wait_until has_lines 2 runs
        sleep 0.6 # two more looks
        assert_equal "$(ran) $(depths)" "holder m1 leased=1 ready=10"
        touch go
        wait_until prints done=11 depths
        assert sql_is 0 'SELECT count(*) FROM inbox.hold'
    done
}

# bats test_tags=slow
@test "in an outage the messages take turns to go first, one for each hold, and none fails" {
    for scope in inbox tenant; do
        enter "$scope"
        put_one urgent '"priority":9'
        put 2
        serve worker --max-attempts 1 -- each "[[ -e up ]] || $(hold "$scope" '"after":"50ms"')"
        wait_until has_lines 12 runs
        assert_equal "$(cut -d ' ' -f 1 runs | uniq -d)" ''
        assert_equal "$(head -3 runs | cut -d ' ' -f 1 | paste -sd ' ')" "urgent m1 m2"
        touch up
        wait_until prints done=3 depths
    done
}

@test "a message that is alone goes first itself, and does not fail" {
    put 1
    serve worker --max-attempts 1 -- each "((attempt > 3)) || $(hold inbox '"after":"20ms"')"
    wait_until prints done=1 depths
}

# bats test_tags=slow
@test "a message that holds again after others have succeeded spends an attempt" {
    for scope in inbox tenant worker; do
        enter "$scope"
        put_one poison '"priority":9'
        put 100
        serve worker --max-attempts 3 -- each "[[ \$id != poison ]] || $(hold "$scope" '"after":"20ms"')"
        wait_until -t 60 prints "dead=1 done=100" depths
        assert_equal "$(attempts_of poison) $(field poison .reason)" "1 2 3 4 attempts"
    done
}

# bats test_tags=slow
@test "other tenants' successes count against no message of a tenant that is still down" {
    put 2 '"tenant":"down"'
    serve worker --max-attempts 1 -- each "[[ \$id != m? ]] || $(hold tenant '"after":"20ms"')"
    for nth in $(seq 10); do
        put_one "fine$nth" '"tenant":"up"'
        wait_until has_lines $((nth * 3)) runs
    done
    assert_equal "$(counter dead_lettered)" 0
}

@test "a retry with a hold spends its own attempt, and is not run again at once" {
    put 2
    drain --immediate-retries 3 --max-attempts 1 -- each "$(hold inbox '"outcome":"retry","after":"1h"')"
    assert_equal "$(ran) $(fates)" "m1 m1:attempts m2:ready"
}

@test "another message's immediate retry does not start during a hold" {
    put 2
    serve worker -j 2 --immediate-retries 3 -- each "
        if [[ \$id == m1 ]]; then await both; $(hold inbox '"after":"1h"')
        else touch both; await go; say '\"outcome\":\"retry\"'; fi"
    wait_until prints "leased=1 scheduled=1" depths
    touch go
    wait_until prints "ready=1 scheduled=1" depths
    assert_equal "$(attempts_of m2)" 1
}

@test "a hold lasts an hour at most, and without a time it backs off up to a minute" {
    local minutes="SELECT round(extract(epoch FROM ends_at - now()) / 20) * 20 FROM inbox.hold
                   WHERE inbox = '\$INBOX_NAME'"
    put 5
    drain -- each "$(hold inbox '"after":"2d"')"
    assert sql_is 3600 "${minutes/\$INBOX_NAME/default}"
    use_way other
    put 5
    for seconds in 20 40 60 60; do
        drain --retry-delay 20s -- each "$(hold inbox)"
        assert sql_is "$seconds" "${minutes/\$INBOX_NAME/other}"
        end_holds
    done
}

# bats test_tags=slow
@test "if the worker that has the first message dies, another message goes first" {
    put 5
    drain -- each "$(hold inbox '"after":"1h"')"
    end_holds
    serve victim --lease 2s -- each 'await never'
    wait_until has_lines 2 runs
    serve worker -j 4 -- each
    stop victim KILL
    wait_until prints "done=4 scheduled=1" depths
}
