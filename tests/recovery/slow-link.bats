#!/usr/bin/env bats
# bats file_tags=heavy
# Messages that take longer to cross the link than a statement is given.

load ../process/helpers

large() {
    echo "{\"id\":\"large\",\"payload\":\"$(head -c $((30 << 20)) /dev/zero | tr '\0' x)\"}"
}

@test "a 30 MiB message at 10 Mbit/s is handled, and so are the small ones behind it" {
    large | inbox-ingest
    put 20
    start_proxy --megabits 10
    serve worker --db "$PROXIED" -- wc -c
    wait_until -t 100 prints done=21 depths
    assert_equal "$(messages | jq .attempt | uniq) $(count_lines worker.out)" "1 21"
    assert [ "$(head -n 1 worker.out)" -gt $((30 << 20)) ]
}

@test "a 30 MiB message at 6 Mbit/s is stored, and listed" {
    large | INBOX_NAME=listed inbox-ingest
    large >large.ndjson
    start_proxy --megabits 6
    start list inbox-stat --db "$PROXIED" --inbox listed --messages
    timeout 100 inbox-ingest --db "$PROXIED" large.ndjson
    assert_equal "$(fates)" large:ready
    finish list
    assert_equal "$status $(jq '.payload | length' list.out)" "0 $((30 << 20))"
}
