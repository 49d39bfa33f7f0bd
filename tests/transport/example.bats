#!/usr/bin/env bats
# The source that inbox-envelope(5) shows under SOURCES.

load ../helpers/common

SOURCE=$ROOT/share/examples/spool-source

@test "the example source stores each file, and removes it only after its receipt" {
    mkdir spool
    echo '{"order": 1}' >spool/a.json
    printf 'no JSON\377' >'spool/b "c".json'
    run -0 "$SOURCE" spool </dev/null
    assert_equal "$(find spool -type f | wc -l)" 2
    inbox-ingest --batch-wait 1h -- "$SOURCE" spool
    sql_is $'a.json|13\nb "c".json|8' "SELECT split_part(id, '/', 2), length(payload_bytes)
        FROM inbox.messages ORDER BY 1"
    assert_equal "$(ls -A spool)" ""
}

@test "a later file of the same name is another message, even with the same content" {
    mkdir spool
    for content in 1 2 2; do
        echo "$content" >spool/order.json
        inbox-ingest -- "$SOURCE" spool
    done
    sql_is 'ready|3' "SELECT state, count(*) FROM inbox.messages GROUP BY 1"
}

@test "a file that was stored but not removed is not stored twice, nor mistaken for its successor" {
    mkdir spool
    echo 1 >spool/order.json
    "$SOURCE" spool </dev/null | grep payload | inbox-ingest
    echo 2 >spool/order.json
    inbox-ingest -- "$SOURCE" spool
    sql_is $'ready|\\x310a\nready|\\x320a' "SELECT state, payload_bytes FROM inbox.messages ORDER BY seq"
    assert_equal "$(ls -A spool)" ""
}
