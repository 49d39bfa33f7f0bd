#!/usr/bin/env bats
# When a source is started, and what a service outlasts.
# shellcheck disable=SC2016

load ingest

# use_broker SCRIPT: INBOX_FROM names a source that runs it.
use_broker() {
    printf '%s\n' '#!/bin/sh' 'touch started' "$1" >inbox-mine
    chmod +x inbox-mine
    export PATH=$PWD:$PATH INBOX_FROM=mine://orders
}

# refuse_writes CONDITION [TABLE]: raise it for every new row.
refuse_writes() {
    sql "CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN RAISE ''refused'' USING ERRCODE = ''$1''; END';
         CREATE TRIGGER refuse BEFORE INSERT ON inbox.${2-message}
         FOR EACH ROW EXECUTE FUNCTION public.refuse()"
}

allow_writes() {
    sql 'DROP FUNCTION public.refuse CASCADE'
}

@test "data on stdin stops a run on INBOX_FROM before its source is started" {
    use_broker :
    envelopes 1 1 >in
    run -64 bash -c 'cat in | inbox-ingest -i mail'
    assert_output --partial "there is data on stdin"
    run -64 inbox-ingest </dev/zero
    run -0 bash -c 'inbox-ingest 2>&-; echo $?; cat' <in
    assert_output "64"$'\n'"$(<in)"
    assert [ ! -e started ]
}

# bats test_tags=slow
@test "data that reaches stdin later stops it too" {
    envelopes 1 1 >in
    use_broker 'exec replay in stay'
    start_fed inbox-ingest
    wait_until has_lines 1 receipts
    envelopes 2 2 | feed
    finish ingest
    assert_equal "$status" 64
    assert prints m1 stored
}

# bats test_tags=slow
@test "a slow pipe into another inbox than INBOX_NAME's is waited for, until data or its end" {
    use_broker :
    export INBOX_NAME=orders
    start_fed inbox-ingest -i mail
    wait_until grep -q "within 30 seconds" ingest.err
    envelopes 1 1 | feed
    finish ingest
    assert_equal "$status" 64
    assert [ ! -e started ]
    # shellcheck disable=SC2094
    wait_until grep -q "within 30 seconds" waiting | inbox-ingest -i mail 2>waiting
    assert grep -q "within 30 seconds" waiting
    assert [ -e started ]
    read -r _ <feed.fifo
    run -0 inbox-ingest -i orders <feed.fifo
    assert_output ""
}

# bats test_tags=slow
@test "a FIFO that gets a new writer is still watched" {
    use_broker 'exec sleep 300'
    mkfifo stdin
    start ingest bash -c 'exec inbox-ingest <stdin'
    : >stdin
    wait_until test -e started
    echo 1 >stdin
    finish ingest
    assert_equal "$status" 64
}

@test "an empty stdin of any kind, or a source that is named, is no reason to stop" {
    use_broker 'echo "{\"payload\":1}"'
    : >empty
    inbox-ingest --missing-id random </dev/null
    inbox-ingest --missing-id random <empty
    inbox-ingest --missing-id random <&-
    true | inbox-ingest --missing-id random
    python3 -c 'import os, subprocess, sys
subprocess.run(sys.argv[1:], stdin=os.openpty()[1], check=True)' inbox-ingest --missing-id random
    inbox-ingest --missing-id random --from mine://orders <<<data
    assert holds 6
}

@test "no source is started while the database refuses writes" {
    install_schema
    refuse_writes disk_full
    envelopes 1 2 >in
    run -69 inbox-ingest --idle-exit 1h -- replay in
    start ingest inbox-ingest -- replay in
    wait_until grep -q "trying again" ingest.err
    assert [ ! -e printed ]
    allow_writes
    finish ingest
    assert prints "accepted accepted" outcomes receipts
}

@test "a failed source is not started again while the database refuses writes" {
    open_feed
    start ingest inbox-ingest -- sh -c 'echo >>starts; read -r _ <feed.fifo; exit 1'
    wait_until has_lines 1 starts
    refuse_writes disk_full
    echo | feed
    wait_until grep -q "refused.*trying again" ingest.err
    assert_equal "$(wc -l <starts)" 1
    allow_writes
    wait_until has_lines 2 starts
}

# bats test_tags=slow
@test "no source is started while any table that a batch writes is closed to it" {
    install_schema
    for table in message ticket dead failure key blocked conflict_claim tally source_check_in; do
        sql "REVOKE INSERT ON inbox.$table FROM current_user"
        run -78 inbox-ingest --idle-exit 1h -- touch started
        assert_output --partial "permission denied for table $table"
        sql "GRANT INSERT ON inbox.$table TO current_user"
        refuse_writes disk_full "$table"
        run -69 inbox-ingest --idle-exit 1h -- touch started
        allow_writes
    done
    assert [ ! -e started ]
}

@test "no source is started while a trigger would refuse every commit" {
    install_schema
    refuse_writes raise_exception
    sql 'DROP TRIGGER refuse ON inbox.message;
         CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON inbox.message INITIALLY DEFERRED
         FOR EACH ROW EXECUTE FUNCTION public.refuse()'
    run -69 inbox-ingest --idle-exit 1h -- touch started
    assert [ ! -e started ]
}

@test "the probe needs new pages, as a batch on a full disk would, and leaves no row" {
    envelopes 1 1 | inbox-ingest
    sql 'ALTER TABLE inbox.message SET (autovacuum_enabled = off, toast.autovacuum_enabled = off)'
    sizes="SELECT pg_relation_size(oid) AS main, pg_relation_size(reltoastrelid) AS toast
           FROM pg_class WHERE oid = 'inbox.message'::regclass"
    for _ in 1 2; do
        before=$(sql "$sizes")
        inbox-ingest -- true
        assert sql_is t "SELECT main > ${before%|*} AND toast > ${before#*|} FROM ($sizes) s"
    done
    assert holds 1
    assert prints 1 counter accepted
    for table in dead failure key blocked conflict_claim source_check_in; do
        assert sql_is 0 "SELECT count(*) FROM inbox.$table"
    done
}

@test "a trigger that refuses every message is an outage, and the batch is stored whole after it" {
    open_feed
    start ingest inbox-ingest -- replay feed.fifo
    envelopes 1 1 | feed
    count=1
    for table in message ticket; do
        wait_until has_lines "$count" receipts
        refuse_writes raise_exception "$table"
        envelopes $((count + 1)) $((count + 3)) | feed
        wait_until prints $((count / 3 + 1)) grep -c "no message can be stored" ingest.err
        assert has_lines "$count" receipts
        allow_writes
        count=$((count + 3))
    done
    wait_until has_lines 7 receipts
    assert prints "$(seq -f m%g 7)" stored
    assert holds 7
    stop ingest
    assert_equal "$status" 0
}

# bats test_tags=slow
@test "an outage that begins while a batch is stored apart ends a one-off run with 69" {
    install_schema
    # The first probe passes, and so does the one after the first refusal.
    sql "CREATE SEQUENCE public.refusals;
         CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN
             IF NEW.id = 'm1' THEN PERFORM nextval('public.refusals'); END IF;
             IF NEW.id = 'm1' OR (SELECT last_value > 1 FROM public.refusals) THEN RAISE 'no'; END IF;
             RETURN NEW;
         END \$\$;
         CREATE TRIGGER refuse BEFORE INSERT ON inbox.message
         FOR EACH ROW EXECUTE FUNCTION public.refuse()"
    envelopes 1 1 >in
    run -69 inbox-ingest --idle-exit 1h -- replay in stay
    assert_output --partial "no message can be stored"
    assert_equal "$(<receipts)" ""
}

@test "a service outlasts a database error that would have stopped its start" {
    open_feed
    start ingest inbox-ingest -- replay feed.fifo
    envelopes 1 1 | feed
    wait_until has_lines 1 receipts
    refuse_writes insufficient_privilege
    run -78 inbox-ingest -- true
    envelopes 2 2 | feed
    wait_until grep -q "trying again" ingest.err
    allow_writes
    wait_until has_lines 2 receipts
    assert prints "accepted accepted" outcomes receipts
}

@test "a service that has begun starts its source again after exit 78 or 64" {
    start ready inbox-ingest -- sh -c '[ -e ready ] || echo "$0"; echo >>ready; exit 78' \
        '{"event":"ready"}'
    start printed inbox-ingest -- sh -c '[ -e printed ] || echo "$0"; echo >>printed; exit 64' \
        "$(envelopes 1 1)"
    for name in ready printed; do
        wait_until has_lines 3 "$name"
        stop "$name"
        assert_equal "$status" 0
    done
}

@test "a source that was only waiting, or printed its usage, has not begun" {
    run -78 inbox-ingest -- sh -c 'echo "$0"; exit 78' '{"event":"waiting"}'
    assert holds 0
    run -64 inbox-ingest -- sh -c 'echo "usage: source QUEUE"; exit 64'
}

@test "a service outlasts a source's program that is missing for a moment" {
    printf '%s\n' '#!/bin/sh' "echo '$(envelopes 1 1)'" 'rm "$0"; exit 1' >source
    printf '%s\n' '#!/bin/sh' "echo '$(envelopes 2 2)'" >deployed
    chmod +x source deployed
    start ingest inbox-ingest -- ./source
    wait_until grep -q "No such file.*starting it again" ingest.err
    mv deployed source
    finish ingest
    assert_equal "$status" 0
    assert holds 2
}

# bats test_tags=slow
@test "a service starts a source again that has stopped reading its receipts" {
    run -0 inbox-ingest -- sh -c '[ -e hung ] && exit; touch hung; echo "$0"; read -r _; yes "$0"' \
        "{\"id\":\"$(repeated 1000 i)\",\"payload\":1}"
    assert_output --partial "stopped reading its receipts); starting it again"
}
