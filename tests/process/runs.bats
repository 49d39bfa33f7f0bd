#!/usr/bin/env bats
# --key-run: several messages of a key in one lease.
# shellcheck disable=SC2016

load helpers

# So that a worker takes a whole run before it knows its handler's pace.
RUN=(--key-run 100 --lease-size 100)

# A batch handler that prints its ids on a line, and fails if one of them is $1.
BATCH='ids=$(jq -r .id | paste -sd " "); echo "$ids" >>batches; [[ " $ids " != *" $0 "* ]]'

# put_keys N KEYS: m1 to mN, whose keys take turns.
put_keys() {
    seq "$1" | jq -c "{id: \"m\(.)\", key: \"k\(. % $2)\", payload: .}" | inbox-ingest
}

# bats test_tags=slow
@test "a worker takes up to N of a key, and by default one" {
    put 6 '"key":"k"'
    serve plain --lease-size 100 -- each 'await go'
    wait_until prints "blocked=5 leased=1" depths
    enter runs
    put 6 '"key":"k"'
    serve worker --key-run 4 --lease-size 100 -- each 'await go'
    wait_until prints "blocked=2 leased=4" depths
    put_one late '"key":"k"'
    touch go
    wait_until prints done=7 depths
    assert_equal "$(ran)" "m1 m2 m3 m4 m5 m6 late"
}

# bats test_tags=slow
@test "the messages of a run start one after the other, on two workers of 8 slots" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 30 '"key":"k"'
        for worker in one two; do
            serve "$worker" -j 8 --key-run 25 --lease-size 100 -- \
                each 'mkdir inside || touch overlap; sleep 0.01; rmdir inside'
        done
        wait_until prints done=30 depths
        assert [ ! -e overlap ]
        assert_equal "$(ran)" "$(seq -f m%g -s ' ' 30)"
    done
}

# bats test_tags=slow
@test "any outcome but done ends a run, and the rest go back in order with no attempt spent" {
    for way in single stream; do
        for verdict in 'error":"no=retrying' 'outcome":"snooze=retrying' 'outcome":"dead=rejected'; do
            enter "$way ${verdict//[^a-z]/}"
            put 5 '"key":"k"'
            VERDICT="\"${verdict%=*}\"" drain "${RUN[@]}" -j 3 --retry-delay 1h -- \
                each '[[ $id != m2 ]] || say "$VERDICT"'
            assert_equal "$(ran)" "m1 m2"
            assert_regex "$(fates)" "^m1:done m2:(${verdict#*=}|scheduled) m3:blocked m4:blocked m5:blocked$"
            assert_equal "$(field m3 .attempt) $(counter persist_skipped)" "0 0"
            inbox-ctl cancel --id m2
            drain "${RUN[@]}" -- each
            assert_equal "$(ran)" "m1 m2 m3 m4 m5"
        done
    done
}

@test "a run goes on after a retry at once, and past a dead letter under --no-hold-key" {
    put 5 '"key":"k"'
    drain "${RUN[@]}" --immediate-retries 1 --no-hold-key -- each 'case $id.$attempt in
        m2.1) say \"error\":\"no\" ;; m4.*) say \"outcome\":\"dead\" ;; esac'
    assert_equal "$(ran)" "m1 m2 m2 m3 m4 m5"
    assert_equal "$(fates)" "m1:done m2:done m3:done m4:rejected m5:done"
}

@test "runs share a batch in order, and the keys share it evenly" {
    put_keys 12 2
    drain --batch-size 8 --lease-size 8 --key-run 100 -- bash -c "$BATCH" none
    assert_equal "$(<batches)" $'m1 m2 m3 m4 m5 m6 m7 m8\nm9 m10 m11 m12'
}

@test "in a batch, what follows a failure goes back whatever its verdict, and runs no hook" {
    put_keys 6 2
    SEND='{"inbox":"out","id":"x","payload":0}' drain --batch-size 10 --key-run 10 \
        --retry-delay 1h --after 'jq -r .id' -- each 'case $id in
        m1) say \"error\":\"no\" ;; m3) send "$SEND" ;; m5) say \"outcome\":\"dead\" ;;
        esac' >hooked
    assert_equal "$(fates)" "m1:retrying m2:done m3:blocked m4:done m5:blocked m6:done"
    assert_equal "$(paste -sd ' ' hooked)" "m2 m4 m6"
    assert_equal "$(field m3 .attempt) $(field m5 .attempt) $(counter dead_lettered)" "0 0 0"
    sql_is 0 "SELECT count(*) FROM inbox.messages WHERE inbox = 'out'"
}

# bats test_tags=slow
@test "a failed batch's halves run in order, and only the message at fault fails" {
    for jobs in 1 4; do
        enter "jobs $jobs"
        put 8 '"key":"k"'
        drain -j "$jobs" --batch-size 8 --key-run 8 --max-attempts 1 -- bash -c "$BATCH" m6
        assert_equal "$(fates)" \
            "m1:done m2:done m3:done m4:done m5:done m6:attempts m7:blocked m8:blocked"
        assert_equal "$(grep -v m6 batches | paste -sd ' ')" "m1 m2 m3 m4 m5"
    done
}

@test "a run whose types have different handlers keeps its order across their batches" {
    seq 9 | jq -c '{id: "m\(.)", key: "k", type: (if . % 3 == 0 then "b" else "a" end), payload: .}' |
        inbox-ingest
    drain -j 2 --batch-size 9 --group-by type --key-run 9 -- bash -c "$BATCH" none
    assert_equal "$(paste -sd , batches)" "m1 m2,m3,m4 m5,m6,m7 m8,m9"
}

@test "a message does not start beside one that its --before hook has failed" {
    put 3 '"key":"k"'
    drain --batch-size 10 --key-run 10 --retry-delay 1h --before 'jq -e ".id != \"m2\""' -- each
    assert_equal "$(ran); $(fates)" "m1; m1:done m2:retrying m3:blocked"
}

@test "a run stops before a message that is not due, and holds up no other key" {
    put 4 '"key":"k"'
    put_one later '"key":"k","delay":"1h"'
    put_one last '"key":"k"'
    serve worker -j 4 --key-run 10 -- each '[[ $id != m1 ]] || await go'
    wait_until prints "blocked=2 leased=4" depths
    put_one other '"key":"j"'
    wait_until prints "done" field other .state
    touch go
    wait_until prints "blocked=1 done=5 scheduled=1" depths
}

# bats test_tags=slow
@test "after a crash a run repeats from its first unrecorded message, and nobody is blamed" {
    put 5 '"key":"k"'
    serve worker "${RUN[@]}" --lease 500ms -- each '[[ $id != m3 ]] || await never'
    wait_until prints "done=2 leased=3" depths
    kill -KILL "$(pid_of worker)"
    serve next "${RUN[@]}" -j 4 -- each
    wait_until prints done=5 depths
    assert_equal "$(ran); $(counter failed)" "m1 m2 m3 m3 m4 m5; 0"
}

# bats test_tags=slow
@test "a message in a run that kills its workers becomes the only dead letter" {
    put 6 '"key":"k"'
    for _ in {1..6}; do
        serve worker "${RUN[@]}" --lease 200ms --max-attempts 1 --no-hold-key -- \
            each '[[ $id != m4 ]] || { touch hit; await never; }'
        wait_until bash -c '[[ -e hit ]] || inbox-stat --json | grep -q \"done\":5'
        [[ -e hit ]] || break
        kill -KILL "$(pid_of worker)"
        finish worker || true
        rm hit
    done
    assert_equal "$(fates)" "m1:done m2:done m3:done m4:crashed m5:done m6:done"
}

@test "a worker that stops gives back the rest of its run" {
    put 4 '"key":"k"'
    serve worker "${RUN[@]}" -v -- each 'await go'
    wait_until test -s runs
    kill -TERM "$(pid_of worker)"
    wait_until grep -q stopping worker.err
    touch go
    finish worker
    assert_equal "$(fates); $(field m3 .attempt)" "m1:done m2:ready m3:blocked m4:blocked; 0"
}

# bats test_tags=slow
@test "followers that are cancelled or erased never start, and the others keep their order" {
    for first in "done" failed; do
        enter "$first"
        put 5 '"key":"k"'
        FIRST=$first serve worker "${RUN[@]}" --heartbeat 50ms -- each \
            '[[ $id$attempt != m11 ]] || { await go; [[ $FIRST == done ]] || say \"error\":\"no\"; }'
        wait_until prints leased=5 depths
        start cancel inbox-ctl cancel --running --id m2
        start erase inbox-ctl erase --id m4
        wait_until sql_is 2 'SELECT count(*) FROM inbox.worker w, inbox.called_off(w.id)'
        asked=$(sql 'SELECT now()')
        wait_until sql_is t "SELECT max(seen_at) > '$asked'::timestamptz + '100ms' FROM inbox.worker"
        touch go
        wait_until prints "m1:done m2:cancelled m3:done m5:done" fates
        assert_equal "$(cut -d ' ' -f 1 runs | uniq | paste -sd ' ')" "m1 m3 m5"
    done
}

@test "followers that went back can be superseded" {
    put 3 '"key":"k","type":"t"'
    serve worker "${RUN[@]}" --retry-delay 1h -- each 'await go; say \"error\":\"no\"'
    wait_until prints leased=3 depths
    put_one other '"key":"k","type":"u","supersede":true'
    touch go
    wait_until prints "blocked=3 retrying=1" depths
    stop worker
    put_one new '"key":"k","type":"t","supersede":true'
    assert_equal "$(fates)" "other:ready new:blocked"
}

# bats test_tags=slow
@test "under a limit a worker takes one message of a key" {
    inbox-ctl set concurrency=50
    put 3 '"key":"k"'
    serve worker "${RUN[@]}" -- each 'await go'
    wait_until prints "blocked=2 leased=1" depths
}

@test "--to inbox: takes runs with no option, and its copies keep their order" {
    put_keys 600 3
    drain --to inbox:copy
    assert [ "$(counter passes)" -lt 60 ]
    sql_is "600|t" "SELECT count(*), bool_and(is_next) FROM (
        SELECT substr(id, 2)::int - lag(substr(id, 2)::int) OVER (PARTITION BY key ORDER BY seq) = 3
               AS is_next FROM inbox.messages WHERE inbox = 'copy') steps"
}

@test "a run is not recorded past an outcome that cannot be" {
    put 3 '"key":"k"'
    super_sql "ALTER TABLE inbox.result ADD CHECK (value <> '1')"
    serve worker "${RUN[@]}" --lease 300ms -- each '[[ $id$attempt != m11 ]] || say \"result\":1,\"outcome\":\"done\"'
    wait_until prints done=3 depths
    assert_regex "$(ran)" '^m1 (m2 (m3 )?)?m1 m2 m3$'
}

@test "nothing starts after a message with followers has asked for a hold" {
    put_keys 6 2
    drain "${RUN[@]}" -- each \
        '[[ $id != m1 ]] || say \"hold\":\"inbox\",\"after\":3600'
    assert_equal "$(ran)" m1
}

@test "a worker goes on when a retry at once in a run cannot be recorded" {
    inbox-ctl migrate
    super_sql "ALTER TABLE inbox.failure ADD CHECK (error <> 'no')"
    put 3 '"key":"k"'
    serve worker "${RUN[@]}" --lease 300ms --immediate-retries 1 -- \
        each '[[ $id$attempt != m11 ]] || say \"error\":\"no\"'
    wait_until prints done=3 depths
}

@test "a follower that goes back is not counted as a dead letter" {
    script handlers/a 'echo "{\"outcome\":\"snooze\",\"after\":3600}" >&3'
    put_one m1 '"key":"k","type":"a"'
    put_one m2 '"key":"k","type":"unknown"'
    run drain -v "${RUN[@]}" --handlers handlers --fail-on dead
    assert_equal "$(counter dead_lettered)" 0
    assert_success
}

@test "followers that --sql never ran do not count towards --limit" {
    put 10 '"key":"k"'
    drain --limit 10 --batch-size 10 --max-attempts 1 --no-hold-key \
        --sql "SELECT 1 / ((\$1->>'payload')::int - 1)"
    assert_equal "$(depths)" "dead=1 done=9"
}

@test "no --after hook runs behind one that has ended the run" {
    put 3 '"key":"k"'
    drain --key-run 10 --batch-size 10 --hook-failure dead \
        --after 'sh -c "echo $INBOX_MESSAGE_ID >>hooked; [ $INBOX_MESSAGE_ID != m1 ]"' -- each
    assert_equal "$(fates); $(paste -sd ' ' hooked)" "m1:hook m2:blocked m3:blocked; m1"
}

@test "followers spend no attempt when the handler gives a verdict and then exits with 1" {
    put 4 '"key":"k"'
    drain --key-run 10 --batch-size 10 --retry-delay 1h -- \
        each 'say \"error\":\"no\"; exit 1'
    assert_equal "$(fates)" "m1:retrying m2:blocked m3:blocked m4:blocked"
    assert_equal "$(field m2 .attempt) $(field m4 .attempt)" "0 0"
}

@test "a batch has one span, when a half that waited joins other messages" {
    put 8 '"key":"k"'
    drain --key-run 10 -j 2 --lease-size 8 --batch-size 4 --spans spans -- \
        each '[[ $id$attempt != m11 ]] || exit 1'
    assert [ "$(jq -s '[.. | select(.key? == "messaging.batch.message_count")] | length' spans)" \
        -le "$(count_lines processes)" ]
    jq -c '.. | select(.key? == "messaging.batch.message_count").value.intValue' spans >counts
    refute grep -x '"1"' counts # no batch had one message
}

# bats test_tags=slow
@test "under random failures each key's messages succeed in order, in every way to run" {
    # A batch's handler stops a key at its first failure, as it must. It fails by verdict or by exit.
    local handler='
        [[ $stopped != *" $key "* ]] || continue
        case $(((${id#m} * 7919 + attempt * 104729 + SEED) % 1009 % 12)) in
        0) say \"error\":\"no\" ;; 1) say \"outcome\":\"snooze\",\"after\":0 ;; 2) exit 1 ;;
        *) echo "$key ${id#m}" >>succeeded; say; continue ;;
        esac
        [[ ! $INBOX_BATCH_LENGTH ]] || stopped+=" $key "'
    for way in "${WAYS[@]}"; do
        for seed in 1 2; do
            enter "$way $seed"
            put_keys 60 4
            SEED=$seed serve worker -j 3 --key-run 7 --lease-size 30 --max-attempts 100 \
                --immediate-retries $((seed - 1)) -- each "$handler"
            wait_until -t 60 prints done=60 depths
            run awk '$2 > last[$1] + 4 { print "out of order:", $0 } $2 > last[$1] { last[$1] = $2 }' succeeded
            assert_output ""
            assert_equal "$(sort -u succeeded | wc -l)" 60
        done
    done
}
