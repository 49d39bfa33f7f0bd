#!/usr/bin/env bats
# Finding a message: the filters, and the view inbox.messages.

load ../helpers/common
load ../helpers/operator

found() {
    ids inbox-stat --messages "$@"
}

# bats test_tags=slow
@test "each filter selects, filters narrow each other, and a repeated one widens" {
    put a '"type":"t1","tenant":"acme","key":"k1","correlation_id":"c1"'
    put b '"type":"t1","key":"k2"'
    put c '"type":"t2","tenant":"acme"'
    answer 'if .id == "c" then {outcome: "dead", error: "100% of x_y"} else {} end'
    put a '"tenant":"globex"'
    assert prints "a b c a" found
    assert prints "a a" found --id a
    assert prints "a b" found --type t1
    assert prints "a c" found --tenant acme
    assert prints b found --key k2
    assert prints a found --correlation-id c1
    assert prints "c a" found --state dead --state ready
    assert prints c found --reason rejected
    assert prints "" found --reason hook
    assert prints c found --error '0% of x_'
    assert prints "" found --error '1%x'
    assert prints a found --type t1 --tenant acme
    assert prints "a b" found --limit 2
    assert prints "" found --until 1h
}

@test "--where compares a value as it is written, and no payload can make it fail" {
    put odd '"payload":{"order":{"id":17},"x":"\u0000\udc00","y":1e999999}'
    put text '"payload":{"order":{"id":"17"},"lines":[{"sku":"a=b"}],"a=b":null}'
    put big '"payload":{"order":{"id":9007199254740993}}'
    put bytes '"payload_base64":"/wAxNw=="'
    assert prints "odd text" found --where .order.id=17
    assert prints "odd text" found --where '.order.id == 17'
    assert prints text found --where '/order/id="17"'
    assert prints text found --where '.lines[0].sku=a=b' --where '."a=b"=null'
    assert prints odd found --where '.order={ "id": 17 }'
    assert prints big found --where .order.id=9007199254740993
    assert prints "" found --where .order.id=9007199254740992
    assert prints "" found --where .order.id=1
}

@test "--contains finds text in any payload, and behind JSON's escapes" {
    put plain '"payload":"José a/b"'
    put escaped '"payload":{"x":"\\","name":"Jos\u00e9 a\/b"}'
    put bytes '"payload_base64":"/wBKb3PDqQ=="'
    put nested '"payload":"{\"name\":\"Jos\\u00e9\"}"'
    put other '"payload":"Jos\\u00e9"'
    assert prints "plain escaped bytes nested" found --contains José
    assert prints "plain escaped" found --contains José --contains a/b
    assert prints escaped found --where .name='José a/b'
    assert prints "" found --contains "'; DROP SCHEMA inbox; --"
}

@test "a rare match is found across pages and gaps in the seqs" {
    put_many 3000
    answer '{}'
    sql "SELECT setval('inbox.seq', 900000)"
    put last '"payload":2999'
    assert prints "m2999 last" found --where .=2999
    assert prints last found --state ready
    assert prints "m299 m1299" found --contains 299 --limit 2
}

@test "a filter that makes no sense is refused, with its cause" {
    run -64 inbox-stat --messages --state failed
    assert_output --partial "ready|scheduled"
    run -64 inbox-stat --messages --where order=17
    assert_output --partial ".order.id=17"
    run -64 inbox-stat --messages --since '2026-01-01 09:00:00'
    assert_output --partial "no zone"
    run -64 inbox-stat --messages --id $'\xff'
    assert_output --partial "not UTF-8"
}

@test "the view has a row a message, and no payload makes it fail" {
    put a '"type":"t","version":2,"tenant":"acme","headers":{"h":"v"},"payload":{"order":17}'
    reject "no such customer"
    put b '"payload":["\u0000","\ud800",1e999999]'
    put c '"payload_base64":"/wA="'
    assert sql_is "acme|t|2|dead|rejected|1|no such customer|v|17|t" \
        "SELECT tenant, type, version, state, reason, attempt, error, headers->>'h',
                payload->>'order', dead_at > accepted_at FROM inbox.messages WHERE id = 'a'"
    assert sql_is '0|["\u0000","\ud800",1e999999]' \
        "SELECT attempt, payload FROM inbox.messages WHERE id = 'b'"
    assert sql_is '|\xff00' "SELECT payload, payload_bytes FROM inbox.messages WHERE id = 'c'"
}

@test "the view shows a conflict as a dead letter, with the id that it claimed" {
    put a
    put a '"payload":2'
    assert sql_is "dead|a|2|f" "SELECT state, headers->>'inbox-claimed-id', payload, id = 'a'
                                FROM inbox.messages WHERE reason = 'conflict'"
}

@test "the database's own settings change nothing" {
    put a
    reject
    inbox-stat --messages >before
    for setting in "timezone = 'Asia/Kathmandu'" "datestyle = 'SQL, DMY'" "search_path = ''" \
        "standard_conforming_strings = off" "default_transaction_isolation = serializable"; do
        sql "ALTER DATABASE $TEST_ID SET $setting"
    done
    assert prints "$(<before)" inbox-stat --messages --since 1h --error no --contains 1
    inbox-dlq retry --all
    assert prints 1 figure .ready
}

# bats test_tags=slow
@test "a search of large payloads reads each a few times at most" {
    for i in {1..300}; do
        printf '{"id":"m%d","payload":"%0500000d"}\n' "$i" 1
    done | inbox-ingest
    sql "CREATE SEQUENCE reads;
         CREATE OR REPLACE FUNCTION inbox.may_contain(bytes bytea, hint bytea) RETURNS boolean
         LANGUAGE sql AS 'SELECT nextval(''public.reads'') > 0'"
    assert prints 300 inbox-ctl erase --contains 1 --dry-run
    assert [ "$(sql 'SELECT last_value FROM reads')" -lt 900 ]
}

# bats test_tags=slow
@test "a search whose statements are slow does not make them longer" {
    put_many 2501 '"type":"t"'
    sql <<-'SQL'
		ALTER FUNCTION inbox.find RENAME TO quick_find;
		CREATE FUNCTION inbox.find(f inbox.filter, among int8multirange, n integer, bytes bigint,
		                           OUT matches int8multirange, OUT cut bigint) AS $$ BEGIN
		    RAISE NOTICE 'reach %', inbox.size(among);
		    PERFORM pg_sleep(1);
		    SELECT * INTO matches, cut FROM inbox.quick_find(f, among, n, bytes);
		END $$ LANGUAGE plpgsql
	SQL
    inbox-stat --messages --verbose --type none 2>log
    assert_equal "$(grep -oP 'reach \K\d+' log | xargs)" "1000 1000 501"
    inbox-stat --messages --verbose --contains 1 --limit 1 2>log
    assert prints 50 grep -oP 'reach \K\d+' log
}

@test "a Unix time is not taken for a duration that reaches back to 1970" {
    run -64 inbox-dlq purge --since 1767225600
    assert_output --partial "Unix time"
}
