#!/usr/bin/env bats
# Messages that expire after they are leased.
# bats file_tags=slow

load helpers

has_expired() {
    sql_is t "SELECT expires_at < now() FROM inbox.message WHERE id = '$1' AND inbox = '$INBOX_NAME'"
}

ending_of() {
    field "$1" '"\(.state) \(.reason) \(.attempt // 0)"'
}

@test "a message that expires while it waits for a slot never starts, and frees its key" {
    for way in single batch; do
        enter "$way"
        put_one first
        serve worker --lease-size 30 -- each 'await go'
        wait_until has_lines 1 runs
        put_one brief '"ttl":"2s","key":"k"'
        put_one next '"key":"k"'
        wait_until prints "blocked=1 leased=2" depths
        wait_until has_expired brief
        touch go
        wait_until prints done=2 depths
        assert_equal "$(ran) $(ending_of brief) $(counter expired)" "first next removed expired 0 1"
    done
}

@test "a message that has begun is left to finish, but is not retried at once after its time" {
    put_one good '"ttl":"2s"'
    put_one bad '"ttl":"2s"'
    # shellcheck disable=SC2016
    serve worker -j 2 --immediate-retries 3 -- each 'await go; [[ $id == good ]] || exit 1'
    wait_until has_lines 2 runs
    wait_until has_expired bad
    touch go
    wait_until prints "removed expired 1" ending_of bad
    wait_until prints done=1 depths
    assert_equal "$(count_lines runs)" 2
}

@test "more messages expire than one lease clears, and none of them starts" {
    put 9000 '"ttl":"1ms","key":"k&"'
    sql "UPDATE inbox.expiry SET at = at + interval '1 hour'"
    put_one sound '"key":"k1"'
    drain --stream -- each
    assert_equal "$(ran) $(depths) $(counter expired)" "sound done=1 9000"
}
