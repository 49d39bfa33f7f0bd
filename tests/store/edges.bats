#!/usr/bin/env bats
# The database as it is really found: copied, shared between roles, behind a pooler, or in trouble.
# shellcheck disable=SC2016

load ../process/helpers

# What logical replication leaves: all the rows, and sequences that were never used.
rewind_sequences() {
    sql "SELECT setval(oid, 1, false) FROM pg_class
         WHERE relkind = 'S' AND relnamespace = 'inbox'::regnamespace" >/dev/null
}

# put_range FIRST LAST: messages of five keys.
put_range() {
    seq "$1" "$2" | jq -c '{id: "m\(.)", key: "k\(. % 5)", payload: .}' | inbox-ingest
}

# fail_once TABLE SQLSTATE: the next statement that inserts into the table fails in this way.
fail_once() {
    sql "CREATE SEQUENCE fired_$1;
         CREATE FUNCTION fail_$1() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN
             IF nextval('public.fired_$1') = 1 THEN RAISE 'no server' USING ERRCODE = '$2'; END IF;
             RETURN NULL;
         END \$\$;
         CREATE TRIGGER fail BEFORE INSERT ON inbox.$1 EXECUTE FUNCTION fail_$1()"
}

# bats test_tags=slow
@test "after a cut-over by logical replication, every key goes on in its order" {
    use_postgres old wal_level=logical
    old=$INBOX_DB
    publisher=$SUPER_DB
    put_range 1 150
    drain --limit 100 -- each
    super_sql 'CREATE PUBLICATION everything FOR ALL TABLES'

    use_postgres new
    pg_dump --schema-only --no-publications "$old" | sql >/dev/null
    super_sql "CREATE SUBSCRIPTION copy CONNECTION '$publisher' PUBLICATION everything" 2>/dev/null
    wait_until -t 120 sql_is 0 "SELECT count(*) FROM pg_subscription_rel WHERE srsubstate NOT IN ('r', 's')"
    super_sql 'DROP SUBSCRIPTION copy' 2>/dev/null

    run -0 put_range 151 350
    assert_output --partial 'inbox.seq was behind'
    drain -j 4 -- each
    assert_equal "$(depths)" done=350
    assert_equal "$(awk '{ n = substr($1, 2) + 0; if (n < last[n % 5]) print; last[n % 5] = n }' runs)" ""
}

# bats test_tags=slow
@test "sequences that are behind harm no entrance, counter or history" {
    put 3 '"key":"k"'
    drain --limit 2 -- sh -c 'echo early >&2; exit 1' 2>/dev/null
    rewind_sequences
    drain --limit 1 -- sh -c 'echo late >&2; exit 1' 2>/dev/null
    assert_equal "$(field m1 '[.errors[].error | sub(".*: "; "")] | join(" ")')" "early early late"
    assert_equal "$(counter failed)" 3
    rewind_sequences
    sql "SELECT inbox.accept('default', '{\"id\":\"accepted\",\"key\":\"k\",\"payload\":0}')" 2>/dev/null
    rewind_sequences
    drain -- each "send '{\"id\":\"sent\",\"key\":\"k\",\"payload\":0}'" 2>/dev/null
    assert_equal "$(ran)" "m1 m2 m3 accepted sent"
}

@test "a worker mends the sequence for an application whose transactions are serializable" {
    put 5
    rewind_sequences
    drain -- true 2>/dev/null
    assert sql_is accepted "BEGIN ISOLATION LEVEL SERIALIZABLE;
                            SELECT inbox.accept('default', '{\"id\":\"a\",\"payload\":0}')"
}

@test "each member of the owning role can use what another installed" {
    make_role ann 'IN ROLE tester'
    make_role bob 'IN ROLE tester'
    as_role ann put 1
    as_role bob drain -- true
    assert_equal "$(fates)" m1:done

    sql 'SET client_min_messages = warning; DROP SCHEMA inbox CASCADE; CREATE SCHEMA inbox'
    INBOX_DB=$SUPER_DB inbox-ctl migrate
    as_role ann put 1
    as_role bob drain -- true
    assert_equal "$(fates)" m1:done
}

@test "a role that may only create in another's schema installs as itself" {
    make_role guest
    sql "CREATE SCHEMA inbox; GRANT USAGE, CREATE ON SCHEMA inbox TO ${TEST_ID}_guest"
    as_role guest put 1
    assert_equal "$(as_role guest fates)" m1:ready
}

@test "one XX000, as from a pooler, ends no service and loses nothing" {
    inbox-ctl migrate
    for table in ticket lease finished; do
        fail_once "$table" XX000
    done
    serve worker -- each
    start ingester inbox-ingest -- sh -c 'echo "{\"id\":\"a\",\"payload\":0}"; cat >receipts; exit'
    wait_until prints a:done fates
    assert sql_is t 'SELECT t.last_value > 1 AND l.last_value > 1 AND f.last_value > 1
                     FROM fired_ticket t, fired_lease l, fired_finished f'
    assert is_running "$(pid_of worker)"
    assert is_running "$(pid_of ingester)"
    assert_equal "$(ran)" a
}

@test "a NOTIFY that fails leaves what was stored or changed as it is" {
    inbox-ctl migrate
    super_sql "ALTER FUNCTION pg_catalog.pg_notify(text, text) RENAME TO real_notify;
               CREATE FUNCTION pg_catalog.pg_notify(text, text) RETURNS void
               LANGUAGE plpgsql AS \$\$ BEGIN
                   RAISE 'too many notifications in the NOTIFY queue' USING ERRCODE = '54000';
               END \$\$"
    run -0 put 3
    assert_output --partial 'cannot wake the workers'
    assert_equal "$(fates)" "m1:ready m2:ready m3:ready"
    inbox-ctl pause
    inbox-ctl resume
    inbox-ctl cancel --id m1
    inbox-dlq retry --id m1
    drain --to inbox:next
    assert_equal "$(depths) $(sent next)" "done=3 m2 m3 m1"
    assert_equal "$(counter persist_failed)" 0
}

@test "no part of a password is logged, whatever it holds and wherever it stands" {
    port=$(pg_port shared)
    for password in 'hush/hush' '/hush' '123/hush' 'hush@hush' 'a@hush/hush' 'hush/a?hush' 'hush%zz' \
        'hush?hush' 'hush#hush' 'hush hush'; do
        for db in "postgresql://someone:$password@127.0.0.1:$port/db" "someone:$password@127.0.0.1/db"; do
            run ! inbox-ctl migrate --db "$db"
            refute_output --partial hush
        done
    done
    run -64 inbox-stat --db "postgresql://someone:a/b@127.0.0.1:$port/db"
    assert_output --partial %2F
    super_sql "CREATE ROLE $TEST_ID LOGIN PASSWORD 'a/b@c' IN ROLE tester"
    inbox-ctl migrate --db "${INBOX_DB/tester/$TEST_ID:a%2Fb%40c}?application_name=me@home"
}

# bats test_tags=slow
@test "reading the view while the store grows hides no message from the tools" {
    finish_singly() {
        drain --limit "$1" --lease-size 1 --stream --verdict-fd 1 -- jq -c --unbuffered '{seq}'
    }
    use_postgres own autovacuum=off
    put 450
    # These rows of inbox.finished fit in one page of its index, and pruning leaves dead ones.
    finish_singly 50
    inbox-ctl prune --payloads 0
    mkfifo commands
    start reader sh -c 'exec psql -XAtq "$INBOX_DB" <commands'
    exec {commands}>commands
    echo "SET enable_seqscan = off; SET enable_bitmapscan = off; BEGIN;
          DECLARE states CURSOR FOR SELECT state FROM inbox.messages WHERE seq % 400 <= 50;
          FETCH 50 states;" >&"$commands"
    wait_until has_lines 50 reader.out
    finish_singly 400
    echo "FETCH ALL states; COMMIT;" >&"$commands"
    exec {commands}>&-
    finish reader
    assert_equal "$(messages --state "done" | wc -l)" 450
}
