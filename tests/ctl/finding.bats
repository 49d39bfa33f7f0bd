#!/usr/bin/env bats
# What --contains, --where and a date find, and so what an erase takes.

load ../helpers/common
load ../helpers/operator

base64_of() {
    printf %b "$1" | base64 -w 0
}

# bats test_tags=slow
@test "--contains finds an address wherever it is stored, and erase takes what was listed" {
    put early-error
    answer '{error: "no mailbox ada@example.org", after: "0s"}' --limit 1
    reject 'something else'
    put quoted-error
    reject 'bad body {\"to\":\"ada\\u0040example.org'
    put replaced '"payload":"ada@example.org"'
    reject
    inbox-dlq list --id replaced | jq -c '.payload = 1' | inbox-dlq retry --replace -
    put pruned '"correlation_id":"ada@example.org"'
    inbox-ctl cancel --id pruned
    inbox-dlq purge --id pruned
    members=(type version key content_type correlation_id causation_id traceparent tracestate)
    for member in "${members[@]}"; do
        printf '{"id":"%s","%s":"to ada@example.org","payload":1}\n' "$member" "$member"
    done | inbox-ingest
    inbox-ingest <<-'LINES'
		{"id":"header","headers":{"to":["ada\u0040example.org"]},"payload":1}
		{"id":"header-name","headers":{"ada@example.org":1},"payload":1}
		{"id":"nested","payload":{"Message":"{\"to\":\"ada\\u0040example.org\"}"}}
		{"id":"half-pair","payload":"\udc00 ada\u0040example.org"}
		{"id":"text","payload_text":"{\"to\":\"ada\\u0040example.org\""}
		{"id":"bystander","headers":{"to":"bob\u0040example.org"},"payload":"ada"}
	LINES
    wanted="early-error quoted-error replaced pruned ${members[*]} header header-name nested"
    wanted+=" half-pair text"
    assert prints "$wanted" ids inbox-stat --messages --contains ada@example.org
    assert prints 17 inbox-ctl erase --contains ada@example.org --dry-run
    run -0 inbox-ctl erase --contains ada@example.org
    assert_output ""
    assert prints "$wanted" ids inbox-stat --messages --reason erased
    refute is_stored 'ada.\{1,7\}example'
    refute is_stored ada@example.org
}

@test "--contains sees through a pair of surrogates and an invalid letter's base64, but not our own words" {
    put smile '"payload":"\ud83d\ude00"'
    reject 'a \\ in it'
    run -65 put bad "\"priority\":\"high\",\"payload_base64\":\"$(base64_of '\xffada@example.org')\""
    assert prints smile ids inbox-dlq list --contains 😀 --contains 'in it'
    assert prints 1 inbox-ctl erase --contains ada@example.org --reason invalid --dry-run
    assert prints "" ids inbox-dlq list --contains attempt
}

@test "erase says when the text is in an id or a tenant, which stay reserved" {
    put welcome-ada@example.org '"payload":"secret"'
    put a '"tenant":"ada@example.org","payload":"secret"'
    put b '"payload":"secret of ada@example.org"'
    run -0 inbox-ctl erase --contains ada@example.org
    assert_output --regexp "the id or tenant of 2 .* prune --ids"
    refute is_stored secret
    inbox-ctl prune --ids 0
    refute is_stored ada@example.org
}

@test "--where reads JSON that is stored as bytes, as text or in a string" {
    put bytes "\"payload_base64\":\"$(base64_of '{\r\n  "to": "ada\\u0040example.org"\r\n}\n')\""
    put marked "\"payload_base64\":\"$(base64_of '\xef\xbb\xbf{"to":"ada@example.org"}')\""
    put text '"payload_text":"{\"to\":\"ada@example.org\"}"'
    put string '"payload":"{\"to\":\"ada@example.org\"}"'
    put other '"payload_text":"{\"cc\":\"ada@example.org\"}"'
    put broken '"payload_text":"{\"to\":\"ada@example.org\""'
    assert prints "bytes marked text string" ids inbox-stat --messages --where .to=ada@example.org
    inbox-ctl erase --where .to=ada@example.org
    assert prints "other broken" ids inbox-stat --messages --state ready
}

# accepted_at ID TIME
accepted_at() {
    put "$1"
    sql "UPDATE inbox.message SET accepted_at = '$2' WHERE id = '$1'"
}

@test "a date is its first instant in TZ, also where midnight is skipped" {
    accepted_at before '2018-11-03 23:59:59.999999-03'
    accepted_at first '2018-11-04 01:00:00-02'
    accepted_at last '2018-11-04 23:59:59.999999-02'
    accepted_at after '2018-11-05 00:00:00-02'
    day=(inbox-stat --messages --since 2018-11-04 --until 2018-11-05)
    assert prints "first last" ids env TZ=America/Sao_Paulo "${day[@]}"
    assert prints "before first" ids env TZ=UTC "${day[@]}"
    assert prints 1 env TZ=America/Sao_Paulo inbox-ctl erase --until 2018-11-04 --dry-run
}

@test "yesterday and today are local days" {
    # A zone in which it is about noon, so that the day cannot end during the test.
    export TZ=NOON$(($(date -u +%-H) - 12)):07
    accepted_at older "$(date -d 'yesterday 00:00 1 second ago' -Iseconds)"
    accepted_at first "$(date -d 'yesterday 00:00' -Iseconds)"
    accepted_at last "$(date -d 'yesterday 23:59:59' -Iseconds)"
    accepted_at newer "$(date -d 'today 00:00' -Iseconds)"
    assert prints "first last" ids inbox-stat --messages --since yesterday --until today
}

@test "a date that does not exist, or is written another way, is refused with the cause" {
    for date in 2026-02-29 2026-31-01 2026-01-00 0000-01-01; do
        run -64 inbox-stat --messages --until $date
        assert_output --partial "--until: there is no date $date"
    done
    for date in 31/01/2026 2026-1-31 2026-01 20260131 ''; do
        run -64 inbox-stat --messages --since "$date"
        assert_output --regexp '2026-01-31, yesterday|empty'
    done
    inbox-stat --messages --since 2028-02-29
}

# See inbox.places: a scan for each match can hide live messages from every later search.
# bats test_tags=slow
@test "a search scans the indexes of sets once for a page, however scattered its matches are" {
    scans="SELECT sum(idx_scan) FROM pg_stat_user_indexes
           WHERE indexrelname IN ('ticket_seqs', 'finished_seqs')"
    use_quiet_postgres
    seq 600 | jq -c '{id: "m\(.)", payload: ., type: "t\(. % 2)", priority: (. % 7)}' | inbox-ingest
    answer '{}' --limit 300
    before=$(statistic "$scans")
    assert prints 300 inbox-ctl erase --type t1 --dry-run
    after=$(statistic "$scans")
    assert [ $((after - before)) -le 4 ]
}
