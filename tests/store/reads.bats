#!/usr/bin/env bats
# What a read costs follows what it returns, and not how much else is stored.
# bats file_tags=slow

load ../helpers/common
load store

# The buffers that have been read of the store's tables and indexes, and the rows that were scanned.
work_done() {
    statistic "SELECT sum(pg_stat_get_blocks_fetched(oid) + pg_stat_get_tuples_returned(oid))
               FROM pg_class WHERE relnamespace = 'inbox'::regnamespace"
}

# cost_of COMMAND...: its share of that. What it prints is in `out`.
cost_of() {
    growth_of work_done "$@"
}

# grows_within FACTOR SMALL LARGE: of two costs.
grows_within() {
    echo "the cost went from $2 to $3"
    (($3 < $1 * $2))
}

quiet_store() {
    use_quiet_postgres
    inbox-ctl migrate
}

# add_history N: so many messages that are done, of about a kilobyte, accepted in 2020.
add_history() {
    sql "WITH added AS (
             INSERT INTO inbox.message (seq, accepted_at, priority, inbox, tenant, id, key,
                                        correlation_id, payload_kind, payload)
             SELECT nextval('inbox.seq'), '2020-01-01Z', 0, 'default', '', gen_random_uuid(), n % 100,
                    n % 100, 't', convert_to(repeat('x', 1000), 'UTF8')
             FROM generate_series(1, $1) n RETURNING seq)
         INSERT INTO inbox.finished (first_seq, done_at, attempt, inbox, seqs)
         SELECT min(seq), '2020-01-01Z', 1, 'default', range_agg(inbox.one(seq)) FROM added"
    sql 'VACUUM inbox.message'
}

# ids_of OPTION...: what the filters select.
ids_of() {
    messages "$@" | jq -r .id | paste -sd ' '
}

# ignores_history OPTION...: a search costs about the same in a history five times as long.
ignores_history() {
    local small
    add_history 6000
    put_one first '"key":"k","correlation_id":"c"'
    small=$(cost_of messages "$@")
    assert prints first jq -r .id out
    sql "UPDATE inbox.message SET accepted_at = '2020-01-01Z', key = 'old', correlation_id = 'old'
         WHERE id = 'first'"
    add_history 24000
    put_one second '"key":"k","correlation_id":"c"'
    grows_within 2 "$small" "$(cost_of messages "$@")"
    assert prints second jq -r .id out
}

@test "a ticket of one message is in no index of sets, and is found all the same" {
    put 2000 '"priority":&'
    assert sql_is 8192 "SELECT pg_relation_size('inbox.ticket_seqs')"
    assert sql_is ready "SELECT state FROM inbox.messages WHERE id = 'm7'"
    inbox-ctl cancel --id m7 --id m9
    assert_equal "$(ids_in dead)" "m7 m9"
    assert_equal "$(messages --state ready | wc -l)" 1998
}

@test "a cancel finds a ticket that shrinks to one message while it waits" {
    put 2
    join_worker
    session worker
    ask worker "BEGIN; SELECT FROM $(lease_call 1);"
    start cancel inbox-ctl cancel --id m2
    wait_until prints 1 waiting_for transactionid
    ask worker 'COMMIT;'
    finish cancel
    assert_equal "$(ids_in dead)" m2
}

@test "a report costs by the number of inboxes, and not by its square" {
    # add_inboxes FIRST LAST: each has a worker, a leased message and a ready one.
    add_inboxes() {
        sql "SELECT FROM generate_series($1, $2) n, unnest('{a,b}'::text[]) id,
                         inbox.accept('i' || n, json_build_object('id', id, 'payload', 0));
             SELECT FROM generate_series($1, $2) n,
                         inbox.join(md5(n::text)::uuid, 'i' || n, NULL, 'host', 1, 600000, 5, true);
             SELECT FROM generate_series($1, $2) n,
                         inbox.lease_due(md5(n::text)::uuid, 1, 'i' || n, NULL, NULL, false, 1, 1000);
             SELECT FROM generate_series($1, $2) n,
                         inbox.accept('unserved' || n, '{\"id\":\"a\",\"payload\":0}')" >/dev/null
    }
    commands=('inbox-stat' 'inbox-stat --by tenant' 'inbox-ctl settings' 'inbox-stat --json')
    unset INBOX_NAME
    quiet_store
    add_inboxes 1 50
    # shellcheck disable=SC2086
    for command in "${commands[@]}"; do costs+=("$(cost_of $command)"); done
    add_inboxes 51 200
    for i in "${!commands[@]}"; do
        # shellcheck disable=SC2086
        grows_within 8 "${costs[i]}" "$(cost_of ${commands[i]})"
    done
    assert prints '[400,200,400,200]' jq -sc 'map([1, .leased, .ready, (.workers | length)])
                                              | transpose | map(add)' out
}

@test "a search by time does not read the history before it" {
    quiet_store
    ignores_history --since 1h
}

@test "a search by time does not read what came after it" {
    quiet_store
    put_one early
    sql "UPDATE inbox.message SET accepted_at = '2019-01-01Z'"
    add_history 6000
    small=$(cost_of messages --until 2019-06-01)
    add_history 24000
    grows_within 2 "$small" "$(cost_of messages --until 2019-06-01)"
    assert prints early jq -r .id out
}

@test "a search by time finds what is out of order, and what lies in pages that were reused" {
    quiet_store
    add_history 6000
    put_one early
    add_history 6000
    put_one late
    add_history 6000
    sql "UPDATE inbox.message SET accepted_at = '2019-01-01Z' WHERE id = 'late'"
    assert prints early ids_of --since 1h
    assert prints late ids_of --until 2019-06-01
    assert prints '' ids_of --since 2021-01-01 --until 2022-01-01
    inbox-ctl prune --ids 1d
    sql 'VACUUM inbox.message'
    add_history 3000
    put_one reused
    add_history 3000
    assert prints 'early reused' ids_of --since 1h
    assert prints late ids_of --until 2019-06-01
}

@test "a search by time goes on without the index if that takes too long" {
    quiet_store
    add_history 3000
    put_one new
    sql "CREATE OR REPLACE FUNCTION inbox.seqs_accepted(p_since timestamptz, p_until timestamptz,
             OUT first bigint, OUT last bigint) AS 'SELECT 0, 0 FROM pg_sleep(200)' LANGUAGE sql"
    assert prints new ids_of --since 1h
}

@test "a search by key does not read the other messages" {
    quiet_store
    ignores_history --key k
}

@test "a search by correlation id does not read the other messages" {
    quiet_store
    ignores_history --correlation-id c
}

@test "a search by key gives all of several long keys, in order" {
    seq 4500 | jq -c '{id: "m\(.)", key: "k\(. % 3)", payload: .}' | inbox-ingest
    assert_equal "$(messages --key k2 --key k1 --key k2 | jq .payload)" "$(seq 4500 | awk '$1 % 3')"
    assert prints m2 ids_of --key k2 --state ready
}

@test "a search by id does not read every invalid letter" {
    put_invalid() {
        seq "$1" "$2" | jq -c '{id: "ok\(.)", payload: .}, {id: "m\(.)"}' |
            inbox-ingest 2>/dev/null || true
    }
    quiet_store
    put_invalid 1 200
    small=$(cost_of messages --id m7)
    put_invalid 201 2000
    grows_within 2 "$small" "$(cost_of messages --id m7)"
    assert prints m7 jq -r '.headers."inbox-claimed-id"' out
}

@test "an invalid letter is found by an id with escapes, and by each id that it claims" {
    inbox-ingest <<-'END' || true
		{"id":"a\"b\\"}
		{"id":"outer","headers":{"inbox-claimed-id":"inner"}}
	END
    for id in "a\"b\\" outer inner; do
        assert_equal "$(messages --id "$id" | wc -l)" 1
    done
}

@test "a listing passes over the seqs between its messages, however many have been used" {
    # put_after GAP ID: and cancel it.
    put_after() {
        sql "SELECT setval('inbox.seq', nextval('inbox.seq') + $1)" >/dev/null
        put_one "$2"
        inbox-ctl cancel --id "$2"
    }
    quiet_store
    put_after 1 a
    put_after 2000000 b
    costs=("$(cost_of inbox-dlq list)" "$(cost_of messages)")
    put_after 200000000 c
    grows_within 3 "${costs[0]}" "$(cost_of inbox-dlq list)"
    grows_within 3 "${costs[1]}" "$(cost_of messages)"
    assert prints 'a b c' ids_of
}

@test "a listing of one inbox, or of what was removed, does not read the rest of the history" {
    # add_singly N: as add_history, with each message finished by itself.
    add_singly() {
        add_history "$1"
        sql "WITH sets AS (DELETE FROM inbox.finished WHERE inbox = 'default' RETURNING seqs)
             INSERT INTO inbox.finished (first_seq, done_at, attempt, inbox, seqs)
             SELECT seq, now(), 1, 'default', multirange(inbox.one(seq))
             FROM sets, inbox.members(seqs) seq"
        sql 'VACUUM inbox.finished'
    }
    quiet_store
    use_way small
    put_one first
    drain -- true
    add_singly 9000
    put_one second
    inbox-ctl erase --id second
    add_singly 1000
    costs=("$(cost_of messages)" "$(cost_of inbox-stat --messages --state removed)")
    add_singly 20000
    grows_within 2 "${costs[0]}" "$(cost_of messages)"
    grows_within 2 "${costs[1]}" "$(cost_of inbox-stat --messages --state removed)"
    assert prints second jq -r .id out
    put_one third
    drain -- true
    assert prints 'first second third' ids_of
}

@test "a listing finds each state beyond a gap, and the far end of a set" {
    gap() {
        sql "SELECT setval('inbox.seq', nextval('inbox.seq') + 1000000)" >/dev/null
    }
    put_one near
    gap
    put_one far
    inbox-ctl cancel --all
    sql "SELECT inbox.retry('default', array_agg(seq), now(), '{0,0}', NULL) FROM inbox.dead"
    assert sql_is 2 'SELECT size FROM inbox.ticket'
    assert prints 'near far' ids_of --state ready
    join_worker
    sql "SELECT FROM $(lease_call 2)" >/dev/null
    gap
    put_one head '"key":"k","delay":"1h"'
    gap
    put_one behind '"key":"k"'
    gap
    accept arrival '"key":"other"'
    assert prints 'near far' ids_of --state leased
    assert prints head ids_of --state scheduled
    assert prints behind ids_of --state blocked
    assert prints arrival ids_of --state ready
}

@test "the view costs the same for each message, in whatever order they finished" {
    # finish_shuffled N: each settlement has 20 messages from all over the inbox.
    finish_shuffled() {
        put "$1"
        join_worker
        sql "SELECT FROM $(lease_call "$1");
             SELECT inbox.settle($WORKER, NULL, '{1}', seqs, '{}', NULL, '{}', '{}', '{}', NULL)
             FROM (SELECT range_agg(inbox.one(seq)) AS seqs FROM inbox.message
                   WHERE inbox = '$INBOX_NAME' GROUP BY abs(hashint8(seq)) % ($1 / 20)) groups;
             DELETE FROM inbox.worker; ANALYZE inbox.finished" >/dev/null
    }
    count_of_500() {
        echo "SELECT count(state) FROM inbox.messages
              WHERE seq BETWEEN $1 AND $1 + 499 AND state = 'done'"
    }
    quiet_store
    finish_shuffled 2000
    small=$(buffers_of "$(count_of_500 750)" 'SET enable_seqscan = off;')
    use_way large
    finish_shuffled 10000
    grows_within 2 "$small" "$(buffers_of "$(count_of_500 6750)" 'SET enable_seqscan = off;')"
    assert sql_is 12000 "SELECT sum(inbox.size(seqs)) FROM inbox.finished"
    assert sql_is 500 "$(count_of_500 6750)"
}
