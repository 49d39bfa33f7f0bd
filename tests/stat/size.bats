#!/usr/bin/env bats
# The store's size, and the advice to set a retention.

load ../helpers/common
load ../helpers/operator

@test "the size follows what is stored, in the table, the JSON and the metrics" {
    put a
    local before after
    before=$(figure .store_bytes)
    put big "\"payload_base64\":\"$(head -c 3000000 /dev/urandom | base64 -w0)\""
    after=$(figure .store_bytes)
    assert [ $((after - before)) -gt 3000000 ]
    assert [ $((after - before)) -lt 4000000 ]
    run -0 inbox-stat
    assert_line --regexp '^The store takes 3\.[0-9] MiB\.$'
    run -0 inbox-stat --prometheus
    assert_line --regexp '^inbox_store_size_bytes 3[0-9]{6}$'
}

@test "while the table of messages is locked, all but the size is shown" {
    put a
    lock message
    assert prints '[1,null]' figure '[.ready, .store_bytes]'
    run -0 inbox-stat --prometheus
    assert_line 'inbox_queue_depth{inbox="default",state="ready"} 1'
    refute_output --partial inbox_store_size_bytes
}

@test "the table says when a large inbox has no retention" {
    put a
    INBOX_NAME=small put a
    sql "SELECT inbox.count('default', '{\"succeeded\": 100000}')"
    run -0 inbox-stat
    assert_output --partial 'default: it has no retention'
    refute_output --partial 'small: it has no retention'
    assert_regex "$(tr -s ' \n' ' ' <<<"$output")" "set -i 'default' keep-payloads"
    inbox-ctl set keep-payloads=7d
    run -0 inbox-stat
    refute_output --partial retention
}

@test "an inbox is also large by its share of the bytes, whichever inboxes are shown" {
    put_many 3
    answer '{}'
    INBOX_NAME=small put a
    INBOX_NAME=small answer '{}'
    # A sparse file stands in for two gibibytes of payloads.
    local file
    file=$(pg_dir shared)/$(sql "SELECT pg_relation_filepath('inbox.original')")
    truncate -s 1G "$file"
    truncate -s 1G "$file.1"
    run -0 inbox-stat -i default
    assert_output --partial 'default: it has no retention'
    run -0 inbox-stat -i small
    truncate -s 0 "$file"
    rm "$file.1"
    refute_output --partial retention
}
