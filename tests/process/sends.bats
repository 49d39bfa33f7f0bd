#!/usr/bin/env bats
# Sends and --to inbox:NAME: stored with the completion, or not at all.
# shellcheck disable=SC2016

load helpers

# Code for `each` that sends ID.ATTEMPT to the inbox NAME-out.
SEND='send "{\"inbox\":\"$INBOX_NAME-out\",\"id\":\"$id.$attempt\",\"payload\":0}"'
SEND_FOR_ALL='echo "{\"send\":{\"inbox\":\"out\",\"id\":\"sum.$id.$attempt\",\"payload\":0}}" >&3'

@test "one message is split into thousands, in their order" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        drain -- each 'seq 3000 |
            sed "s/.*/{\"seq\":$seq,\"send\":{\"inbox\":\"$INBOX_NAME-out\",\"id\":&,\"payload\":0}}/" >&3'
        assert_equal "$(fates)" m1:done
        assert_equal "$(sent "$way-out")" "$(seq -s ' ' 3000)"
    done
}

@test "a send with no inbox goes to the handler's own, with every member and token" {
    put_one parent
    export CHILD='{"id":"child","type":"t","tenant":"acme","key":"k","priority":2,"payload":[1.10,1e400]}'
    run -0 drain -- each '[[ $id == parent ]] && send "$CHILD" || echo "$line"'
    assert_output --partial '"payload":[1.10,1e400]'
    assert_equal "$(field child '[.type, .tenant, .key, .priority, .state]')" '["t","acme","k",2,"done"]'
}

# bats test_tags=slow
@test "nothing is sent before the message completes" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve worker -- each "$SEND; touch ready; await go"
        wait_until test -e ready
        assert_equal "$(sent "$way-out")" ""
        touch go
        wait_until prints m1:done fates
        assert_equal "$(sent "$way-out")" m1.1
    done
}

# bats test_tags=slow
@test "an attempt that fails, dies, snoozes or is rejected sends nothing" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 4
        serve worker --immediate-retries 1 -- each '
            [[ -e $id ]] && attempt=later || attempt=first
            '"$SEND"'; [[ -e $id ]] || { touch $id; case $id in
            m1) say \"error\":\"no\" ;;
            m2) say \"outcome\":\"snooze\" ;;
            m3) say \"outcome\":\"dead\" ;;
            m4) kill -KILL $$ ;;
            esac; }'
        wait_until prints "m1:done m2:done m3:rejected m4:done" fates
        assert_equal "$(sent "$way-out" | xargs -n 1 | sort | xargs)" "m1.later m2.later m4.later"
    done
}

# bats test_tags=slow
@test "a cancelled attempt sends nothing" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 1
        serve worker --grace 100ms -- each "$SEND; touch ready; await never"
        wait_until test -e ready
        stop worker
        assert_equal "$(sent "$way-out")" ""
    done
}

# bats test_tags=slow
@test "an invalid send fails its message alone, and drops its other sends" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 5
        drain --retry-delay 1h -- each "$SEND"'; case $id in
            m2) send "{\"payload\":0}" ;;
            m3) send 17 ;;
            m4) send "{\"id\":\"x\",\"inbox\":\"\",\"payload\":0}" ;;
            esac'
        assert_equal "$(fates)" "m1:done m2:retrying m3:retrying m4:retrying m5:done"
        assert_regex "$(field m2 '.errors[0].error')" 'send.*id'
        assert_equal "$(sent "$way-out")" "m1.1 m5.1"
    done
}

# bats test_tags=slow
@test "a send of a known id is a duplicate, and the message completes" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        INBOX_NAME=$way-out put_one m1.1
        put 1
        drain -- each "$SEND; $SEND"
        assert_equal "$(fates) $(sent "$way-out")" "m1:done m1.1"
        assert_equal "$(INBOX_NAME=$way-out counter duplicate)" 2
    done
}

@test "no message completes with a send dropped because it came after the verdict" {
    for way in single batch; do
        enter "$way"
        put 1
        drain --retry-delay 1h -- each "say; $SEND"
        assert_regex "$(fates) $(sent "$way-out")" '^(m1:done m1.1|m1:retrying )$'
    done
}

# bats test_tags=slow
@test "no message completes when the store refuses its send" {
    put 2
    sql "ALTER TABLE inbox.message ADD CHECK (id <> 'm2.1')"
    serve worker --stream --lease 2s -- each "$SEND"
    wait_until prints done=2 depths
    assert_equal "$(sent default-out)" "m1.1 m2.2"
}

@test "a batch's send with no seq is stored when all its messages complete" {
    put 3
    drain --batch-size 3 -- each "[[ \$id != m1 ]] || $SEND_FOR_ALL"
    assert_equal "$(depths) $(sent out)" "done=3 sum.m1.1"
}

@test "if one message fails, a batch's send is dropped and the others run again with no failure" {
    put 3
    drain --batch-size 3 --max-attempts 1 -- each "[[ \$id != m1 ]] || $SEND_FOR_ALL"'
        [[ $id != m2 ]] || say \"outcome\":\"dead\"'
    assert_equal "$(fates) $(sent out)" "m1:done m2:rejected m3:done sum.m1.2"
    assert_equal "$(attempts_of m3)" "1 2"
}

@test "if --after fails for one message, a batch's send is dropped and the others run again" {
    put 3
    drain --batch-size 3 --after 'grep -qv \"m2\"' -- each "[[ \$id != m1 ]] || $SEND_FOR_ALL"
    assert_equal "$(fates) $(sent out)" "m1:done m2:hook m3:done sum.m1.2"
}

@test "a send wakes the workers of its inbox" {
    INBOX_NAME=default-out serve next --poll 1h --lease 10m -- jq -r .id
    INBOX_NAME=default-out wait_until has_workers 1
    put 1
    drain -- each "$SEND"
    wait_until grep -qx m1.1 next.out
}

@test "--to inbox:NAME passes each message on as it is, and keeps a key's order" {
    put 300 '"key":"k","type":"t","version":1,"tenant":"acme","headers":{"n":&},"correlation_id":"c"'
    echo '{"id":"bytes","payload_base64":"AP8="}' | inbox-ingest
    run -0 drain --to inbox:next
    assert_output ""
    assert_equal "$(depths)" done=301
    same='del(.inbox, .seq, .attempt, .accepted_at, .state, .done_at)'
    diff <(messages | jq -c "$same" | sort) <(INBOX_NAME=next messages | jq -c "$same" | sort)
    assert_equal "$(sent next | sed 's/bytes //; s/ bytes//')" "$(seq -f m%g -s ' ' 300)"
}

@test "a send or a copy under the id of another message is kept as a conflict" {
    INBOX_NAME=next put 2
    put_one m1
    run -0 drain --to inbox:next
    assert_output --partial conflict
    put_one sender
    run -0 drain -- each 'send "{\"inbox\":\"next\",\"id\":\"m2\",\"payload\":7}"'
    assert_output --partial conflict
    assert_equal "$(depths) $(INBOX_NAME=next depths)" "done=2 dead=2 ready=2"
    run -0 inbox-dlq list --inbox next
    assert_equal "$(jq -r '"\(.headers["inbox-claimed-id"])=\(.payload)"' <<<"$output" | xargs)" "m1=0 m2=7"
}

@test "--to inbox:NAME does not make a delayed message wait again" {
    put_one a '"delay":"200ms"'
    serve worker --to inbox:next
    wait_until prints a:done fates
    assert_equal "$(INBOX_NAME=next fates)" a:ready
}

@test "--to URL runs the transport's publish as a stream, with the URL in its environment alone" {
    script bin/inbox-fake 'echo "$*" >arguments; echo "$INBOX_URL" >url; exec each'
    put 3
    PATH=$TEST_DIR/bin:$PATH drain --to fake://user:secret@broker
    assert_equal "$(depths) $(count_lines processes) $(<url)" "done=3 1 fake://user:secret@broker"
    assert_regex "$(<arguments)" '^publish'
    refute grep -q secret arguments
}

@test "a transport's exit 64, 69 or 78 ends a one-off run with that status, and fails no message" {
    put 1
    for code in 64 69 78; do
        script bin/inbox-fake "exit $code"
        PATH=$TEST_DIR/bin:$PATH run "-$code" drain --max-attempts 1 --to fake://broker
    done
    assert_equal "$(fates) $(counter failed)" "m1:ready 0"
}

@test "an array of sends fails its message with an error that says what to write" {
    put 1
    drain --max-attempts 1 --verdict-fd 1 -- jq -c '{send: [{id: "a", payload: 1}]}'
    assert_regex "$(field m1 '.errors[0].error')" 'write a line for each envelope'
}
