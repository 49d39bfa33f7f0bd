#!/usr/bin/env bats
# inbox-dlq retry --replace, after an editor that holds numbers as doubles.

load ../helpers/common
load ../helpers/operator

# repair JQ [OPTION...]: of every dead letter. Adding 0 makes any version of jq round as 1.6 does.
repair() {
    inbox-dlq list | jq -c "walk(if type == \"number\" then . + 0 else . end) | $1" |
        inbox-dlq retry --replace - "${@:2}"
}

# stored COLUMNS [ID]
stored() {
    sql "SELECT $1 FROM inbox.messages WHERE id = '${2:-a}'"
}

@test "a repair through jq keeps the numbers that it only rounded, and says so" {
    put a '"version":1.10,"headers":{"h":9007199254740995},'"$(
        )"'"payload":{"currency":"euro","price":19.990,"n":9007199254740993,"far":[1e400],"to":2.50}'
    reject
    run -0 repair '.payload.currency = "EUR" | .payload.to = 3 | .payload.more = 19.99'
    assert_output --regexp "'a' keeps .* 9007199254740995, .* 9007199254740996, and likewise 4 more"
    assert prints '1.10|{"h":9007199254740995}' stored "version, headers"
    assert prints \
        '{"currency":"EUR","price":19.990,"n":9007199254740993,"far":[1e400],"to":3,"more":19.99}' \
        stored payload
}

@test "a number is kept when the repair moves it to the id, or takes it from the first payload" {
    run -65 inbox-ingest <<<'{"payload":{"order":9007199254740993}}'
    repair '.id = .payload.payload.order'
    assert prints '{"order":9007199254740993}' stored payload 9007199254740993
    answer '{}'
    put a '"payload":{"n":9007199254740993}'
    reject
    repair '.payload = 0'
    reject
    repair '.payload = .original_payload'
    assert prints '{"n":9007199254740993}' stored payload
}

@test "a number that could be either of two leaves its letter dead" {
    put a '"payload":[1234567890123456789,1234567890123456790]'
    reject
    run -65 repair 'del(.payload[0])'
    assert_output --partial "may be the stored 1234567890123456789 or 1234567890123456790"
    assert prints 'dead|[1234567890123456789,1234567890123456790]' stored "state, payload"
}

@test "--exact-numbers stores a rounding that was made on purpose" {
    put a '"payload":{"count":1.0}'
    reject
    run -0 repair . --exact-numbers
    assert_output ""
    assert prints '{"count":1}' stored payload
    run -64 inbox-dlq retry --all --exact-numbers
}

@test "of many letters whose numbers are kept, 20 are named and the rest counted" {
    seq -f '{"id":"m%g","payload":1.50}' 23 | inbox-ingest
    reject
    run -0 repair '.type = "t"'
    assert_equal "${#lines[@]}" 21
    assert_line --index 20 --partial "3 more dead letters"
    assert sql_is 23 "SELECT count(*) FROM inbox.messages WHERE payload::text = '1.50' AND type = 't'"
}
