#!/usr/bin/env bats
# A verdict's result.
# shellcheck disable=SC2016

load helpers

results() {
    sql "SELECT string_agg(id || '=' || coalesce(result::text, ''), ' ' ORDER BY seq)
        FROM inbox.messages WHERE inbox = '$INBOX_NAME'"
}

# bats test_tags=slow
@test "a result is kept token for token with done alone, in each way to run" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 5
        drain --retry-delay 1h -- each 'case $id in
            m1) say \"result\":[19.990,\"\\u0000\"] ;;
            m2) say \"result\":false,\"outcome\":\"done\" ;;
            m3) say \"result\":1,\"outcome\":\"dead\" ;;
            m4) say \"result\":1,\"error\":\"no\" ;;
            m5) say \"result\":null ;;
            esac'
        prints 'm1=[19.990,"\u0000"] m2=false m3= m4= m5=' results
        inbox-stat --messages --id m1 | grep -qF '"result":[19.990,"\u0000"],'
    done
}

@test "the result of a line that decides nothing is kept if the handler exits 0" {
    put 3
    drain --max-attempts 2 -- sh -c 'case $INBOX_MESSAGE_ID$INBOX_ATTEMPT in m22) exit 0 ;; esac
        echo "{\"result\":$INBOX_ATTEMPT}" >&3; [ "$INBOX_MESSAGE_ID" = m1 ]'
    assert_equal "$(fates)" 'm1:done m2:done m3:attempts'
    prints 'm1=1 m2= m3=' results
}

@test "a result past 64 KiB is dropped with a note, and its message is done" {
    put 2
    run -0 drain --verdict-fd 1 -- jq -c '{seq, result: ("x" * (65533 + (.id[1:] | tonumber)))}'
    assert_output --partial 'the result of m2 is not kept'
    sql_is $'done|65536\ndone|' 'SELECT state, length(result::text) FROM inbox.messages ORDER BY seq'
}

@test "a result can be searched, goes with its payload, and is no member of an input" {
    put 3
    drain --verdict-fd 1 -- jq -c '{seq, result: "for \(.id | ascii_upcase)"}'
    prints m2 jq -r .id < <(inbox-stat --messages --contains 'for M2')
    inbox-stat --messages | inbox-ingest -i copy
    sql "SELECT inbox.accept('copy', '{\"id\":\"sql\",\"payload\":1,\"result\":2}')"
    sql_is '4|0|0' "SELECT count(*), count(headers), count(result) FROM inbox.messages WHERE inbox = 'copy'"
    inbox-ctl erase --id m1
    prints 'm1= m2="for M2" m3="for M3"' results
    inbox-ctl prune --payloads 0
    sql_is 0 'SELECT count(*) FROM inbox.result'
}
