#!/usr/bin/env bats
# inbox.accept and the view inbox.messages.
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    inbox-ctl migrate
}

# accept_each INBOX FILE: the outcome of each line, or "quarantined" if it raises an error.
accept_each() {
    sql <<-SQL
		CREATE TEMP TABLE given (n serial, line text);
		\\copy given (line) FROM PROGRAM 'sed "s/\\r/\\x03/g" $2' (FORMAT csv, DELIMITER E'\\x01', QUOTE E'\\x02')
		CREATE FUNCTION pg_temp.try(line text) RETURNS text LANGUAGE plpgsql AS \$\$
		BEGIN
		    RETURN inbox.accept('$1', replace(line, E'\\x03', E'\\r'));
		EXCEPTION WHEN data_exception THEN
		    RETURN 'quarantined';
		END \$\$;
		SELECT pg_temp.try(line) FROM (SELECT line FROM given ORDER BY n) ordered;
	SQL
}

# The stored bytes of an inbox's valid messages, with a delay or a ttl counted from the acceptance.
rows_of() {
    sql "SELECT to_jsonb(m) - '{seq,inbox,accepted_at,visible_at,expires_at}'::text[],
                CASE WHEN id LIKE 'ttl%' THEN (expires_at - accepted_at)::text ELSE expires_at::text END,
                CASE WHEN id LIKE 'delay%' THEN (visible_at - accepted_at)::text ELSE visible_at::text END
         FROM inbox.message m WHERE inbox = '$1' AND seq NOT IN (SELECT seq FROM inbox.dead)
         ORDER BY seq"
}

# both_say OUTCOME FILE
both_say() {
    sed "s/.*/$1/" "$2" >expected
    inbox-ingest -i tool --keep-going --print receipts -- cat "$2" >printed || true
    jq -r .outcome printed >receipts
    accept_each function "$2" >results
    paste expected receipts results <(cut -c 1-150 "$2") | awk '$1 != $2 || $1 != $3' >differences
    assert_equal "$(<differences)" ""
    diff <(rows_of tool) <(rows_of function)
}

repeat() {
    printf "%$2s" '' | tr ' ' "$1"
}

@test "inbox.accept and inbox-ingest store the same bytes for the same good envelopes" {
    cp "$BATS_TEST_DIRNAME/envelopes/good.ndjson" .
    cat >>good.ndjson <<-END
		{"id":"$(repeat i 1024)","key":"$(repeat k 1024)","payload":0}
		{"id":"names","type":"$(repeat t 255)","tenant":"$(repeat t 255)","payload":0}
		{"id":"escaped version","version":"$(repeat e 127 | sed 's/e/\\u00e9/g')v","payload":0}
		{"id":"deep","payload":$(repeat '[' 1000)$(repeat ']' 1000)}
		{"id":"brackets","payload":"$(repeat '[' 3000)"}
	END
    both_say accepted good.ndjson
    assert_equal "$(rows_of tool | wc -l)" "$(count_lines good.ndjson)"
    both_say duplicate good.ndjson
}

@test "inbox.accept raises an error for each envelope that inbox-ingest quarantines" {
    cp "$BATS_TEST_DIRNAME/envelopes/bad.ndjson" .
    cat >>bad.ndjson <<-END
		{"id":"$(repeat i 1025)","payload":0}
		{"id":"key","key":"$(repeat k 1025)","payload":0}
		{"id":"type","type":"$(repeat t 256)","payload":0}
		{"id":"tenant","tenant":"$(repeat t 256)","payload":0}
		{"id":"version","version":"$(repeat v 256)","payload":0}
		{"id":"headers","headers":{"h":"$(repeat h 1048576)"},"payload":0}
		{"id":"deep","payload":$(repeat '[' 1001)$(repeat ']' 1001)}
	END
    both_say quarantined bad.ndjson
    assert_equal "$(rows_of function)" ""
}

# bats test_tags=slow
@test "inbox.accept and inbox-ingest agree on generated envelopes, and store the same" {
    "$BATS_TEST_DIRNAME/envelopes/generate" "${SEED:-1}" "${COUNT:-1500}" >generated
    inbox-ingest -i tool --keep-going --print receipts -- cat generated >printed 2>notes || true
    jq -r .outcome printed >receipts
    accept_each function generated >results
    paste receipts results <(cut -b 1-150 generated) | awk '$1 != $2' | head -n 30 >differences
    assert_equal "$(<differences)" ""
    assert has_lines 1000 <(grep -x accepted results)
    assert has_lines 1000 <(grep -x quarantined results)
    run -0 sql "
        SELECT left(t.id, 40), t.visible_at, f.visible_at, t.expires_at, f.expires_at
        FROM (SELECT * FROM inbox.message WHERE inbox = 'tool' AND id NOT LIKE 'invalid-%') t
        FULL JOIN (SELECT * FROM inbox.message WHERE inbox = 'function') f USING (id, tenant),
        LATERAL (SELECT '{seq,inbox,accepted_at,visible_at,expires_at}'::text[] AS apart,
                        t.accepted_at - f.accepted_at AS lag) given
        WHERE to_jsonb(t) - apart IS DISTINCT FROM to_jsonb(f) - apart
           OR t.visible_at IS DISTINCT FROM f.visible_at
              AND t.visible_at IS DISTINCT FROM f.visible_at + lag
           OR t.expires_at IS DISTINCT FROM f.expires_at
              AND t.expires_at IS DISTINCT FROM f.expires_at + lag
        LIMIT 30"
    assert_output ""
}

@test "an envelope on several lines is stored the same by both" {
    printf '{"id":"a",\r\n"headers":{\n"h":\r\n1\n},"x":[\r\r\n],\n"payload":[1,\r\n2,\n\n3]\n}' >pretty
    inbox-ingest -i tool pretty
    sql "SELECT inbox.accept('function', '$(<pretty)')"
    assert_equal "$(rows_of function)" "$(rows_of tool)"
}

@test "a message is stored with the application's transaction, or not at all" {
    sql <<-END
		BEGIN; SELECT inbox.accept('default', '{"id":"undone","key":"k","payload":0}'); ROLLBACK;
		BEGIN; SELECT inbox.accept('default', '{"id":"kept","key":"k","payload":0}'); COMMIT;
	END
    drain -- each
    assert_equal "$(fates)" kept:done
}

@test "an open transaction that has accepted a message holds up no other" {
    put_one first
    mkfifo commands
    start application sh -c 'exec psql -XAtq "$INBOX_DB" <commands'
    exec {commands}>commands
    echo "BEGIN; SELECT inbox.accept('default', '{\"id\":\"slow\",\"payload\":0}');" >&"$commands"
    wait_until grep -qx accepted application.out
    put_one quick
    drain -- each
    echo "COMMIT;" >&"$commands"
    exec {commands}>&-
    finish application
    drain -- each
    assert_equal "$(ran)" "first quick slow"
}

@test "the session's settings do not change what is stored" {
    envelope='{"id":"é\\","visible_at":"2031-02-03 04:05:06+01:00","key":"k","payload":"\u0000"}'
    inbox-ingest -i tool <<<"$envelope"
    sql <<-END
		SET search_path = ''; SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY';
		SET standard_conforming_strings = off; SET bytea_output = escape;
		BEGIN ISOLATION LEVEL SERIALIZABLE;
		SELECT inbox.accept('function', \$\$$envelope\$\$);
		COMMIT;
	END
    diff <(rows_of tool) <(rows_of function)
}

# bats test_tags=slow
@test "an id that comes again while ready, leased, retrying, done and dead is one copy" {
    comes_again() {
        wait_until prints "$2" field "$1" .state
        sql_is duplicate "SELECT inbox.accept('default', '{\"id\":\"$1\",\"payload\":${1#m}}')"
        echo "{\"id\":\"$1\",\"payload\":${1#m}}" | inbox-ingest --print receipts | grep -q duplicate
        sql_is "$2" "SELECT state FROM inbox.messages WHERE id = '$1'"
    }
    put 3
    comes_again m1 ready
    serve worker --retry-delay 1h -- each 'await go; case $id in m2) exit 1 ;; m3) exit 65 ;; esac'
    comes_again m1 leased
    touch go
    comes_again m1 "done"
    comes_again m2 retrying
    comes_again m3 dead
    assert_equal "$(ran)" "m1 m2 m3"
}

@test "the view shows each message once, with its state" {
    put 3 '"key":"k"'
    put_one later '"delay":"1h"'
    drain --retry-delay 1h -- each '[[ $id == m1 ]] || exit 1'
    put_one new
    sql_is "m1|done
m2|retrying
m3|blocked
later|scheduled
new|ready" "SELECT id, state FROM inbox.messages WHERE inbox = 'default' ORDER BY seq"
}

@test "inbox.accept under an old snapshot takes a key that has finished since" {
    put_one a '"key":"k"'
    sql <<-'END'
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT 1;
		\! inbox-process --drain -- true </dev/null
		SELECT inbox.accept('default', '{"id":"b","key":"k","payload":0}');
		COMMIT;
	END
    assert_equal "$(fates)" "a:done b:ready"
}

@test "another role needs a grant on the function or the view, and gets nothing else by it" {
    super_sql "CREATE ROLE $TEST_ID LOGIN PASSWORD 'app'"
    app() {
        sql_on "${INBOX_DB/tester/$TEST_ID:app}" "$1"
    }
    accept="SELECT inbox.accept('default', '{\"id\":\"a\",\"key\":\"k\",\"payload\":0}')"
    sql "GRANT USAGE ON SCHEMA inbox TO $TEST_ID"
    run ! app "$accept"
    assert_output --partial 'permission denied for function accept'

    sql "GRANT EXECUTE ON FUNCTION inbox.accept TO $TEST_ID"
    assert_equal "$(app "$accept")" accepted
    run ! app 'TABLE inbox.messages'
    assert_output --partial 'permission denied'

    sql "GRANT SELECT ON inbox.messages TO $TEST_ID"
    assert_equal "$(app 'SELECT id, state FROM inbox.messages')" 'a|ready'
    run ! app 'DELETE FROM inbox.ticket'
    assert_output --partial 'permission denied'
}

@test "a far visible_at keeps its microseconds" {
    put_one tool '"visible_at":"9999-12-31T23:59:59.999999Z"'
    sql "SELECT inbox.accept('default',
                             '{\"id\":\"sql\",\"payload\":0,\"visible_at\":\"2999-01-01T00:00:00.000001Z\"}')"
    assert_equal "$(field tool .visible_at)" 9999-12-31T23:59:59.999999Z
    assert_equal "$(field sql .visible_at)" 2999-01-01T00:00:00.000001Z
}
