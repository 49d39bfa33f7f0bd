#!/usr/bin/env bats
# bats file_tags=heavy
# The chaos run notices what it should.
# shellcheck disable=SC2016

load ../process/helpers

export BATS_TEST_TIMEOUT=900

# chaos_until PATTERN OPTION...: sabotage does harm only if a fault hits at the wrong moment, which
# a run may miss. One that does is followed by another, on a fresh database.
chaos_until() {
    for seed in {1..10}; do
        start chaos env -u BATS_VERSION -u INBOX_NAME "$BATS_TEST_DIRNAME/chaos/run" \
            mixed --seed "$seed" "${@:2}"
        finish chaos 800
        output=$(<chaos.out)
        [[ ! $output =~ $1 ]] || break
        common_teardown
        common_setup
    done
    assert_output --regexp "$1"
    assert_equal "$status" 1
}

@test "without the fence, a late result is applied twice" {
    chaos_until 'FAILED (effect twice|sent by two attempts)' \
        --faults 40 --only 'freeze proxy' --sabotage fence
}

@test "with the ack before the commit, messages are lost" {
    chaos_until 'FAILED lost' --faults 30 --only 'kill ingester' --sabotage ack
}

@test "with limits that are not set, the load passes each of them" {
    chaos_until "FAILED concurrency passed.*FAILED rate passed.*tenant's concurrency.*tenant's rate" \
        --faults 30 --only 'freeze proxy' --sabotage limits
}

@test "without their keys, webhooks reach the application out of order" {
    start chaos env -u BATS_VERSION -u INBOX_NAME "$BATS_TEST_DIRNAME/chaos/run" \
        webhooks --count 20000 --sabotage keys
    finish chaos 800
    output=$(<chaos.out)
    assert_output --regexp 'FAILED went backwards.*FAILED overtook an unfinished webhook'
    assert_equal "$status" 1
}
