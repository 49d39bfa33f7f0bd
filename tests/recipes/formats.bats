#!/usr/bin/env bats
# The recipes that read file names, tables and the messages of other systems.
# shellcheck disable=SC2016,SC2154

load recipes

# bats test_tags=slow
@test "a file's name stays text, and a second run takes only new names" {
    recipe='FILES AS ARGUMENTS'
    follow 'FILES AS ARGUMENTS'
    echo abc >"./$AWKWARD é.scan"
    again "$recipe" '-i scans --format'
    prints "4 ./$AWKWARD é.scan" again "$recipe" 'wc -c'

    touch "./$AWKWARD.page"
    again "$recipe" 'jq -Rsc'
    QUOTING_STYLE=literal prints "./$AWKWARD.page" again "$recipe" xargs
    assert [ ! -e ran ]
}

@test "a name with a newline is two lines, and one that is not UTF-8 is a dead letter" {
    touch $'two\nlines.scan' $'\xff.scan'
    LC_ALL=C run -65 again 'FILES AS ARGUMENTS' '-i scans --format'
    assert_regex "$(states scans)" '^\./two:ready lines\.scan:ready invalid-[0-9a-f]+:dead$'
}

# bats test_tags=slow
@test "a batch of files fails only for the file at fault" {
    touch {a,b,c}.page
    again 'FILES AS ARGUMENTS' 'jq -Rsc'
    rm b.page
    again 'FILES AS ARGUMENTS' xargs
    prints ./b.page sql "SELECT id FROM inbox.messages WHERE state <> 'done'"
}

# bats test_tags=slow
@test "a table can be imported again, and a changed row is kept as a conflict" {
    follow 'CSV AND GZIP'
    again 'CSV AND GZIP' DictReader
    prints '17:done 18:done 19:done' states rows
    printf '%s\n' order,note 17,scarf 007,new | gzip >rows.csv.gz
    again 'CSV AND GZIP' DictReader
    assert_regex "$(states rows)" ' 007:ready'
    prints 'conflict scarf' jq -r '.reason + " " + .payload.note' <(inbox-dlq list -i rows)
}

@test "nothing is stored of a table or a compressed file that is cut short" {
    printf '%s\n' order,note 1,whole '2,"cut' | gzip >rows.csv.gz
    run -1 again 'CSV AND GZIP' DictReader
    seq -f '{"order":%g}' 100000 | gzip >more.json.gz
    truncate -s -100 more.json.gz
    run -1 again 'CSV AND GZIP' 'gzip -t'
    prints "" inbox-stat --messages
}

# bats test_tags=slow
@test "a retry of a Celery task is a new message, and a repeated delivery is not" {
    follow 'Celery'
    again Celery inbox-ingest
    prints '5b1c 0:done 5b1c 1:done' states tasks
}

# bats test_tags=slow
@test "Debezium's sample is read with and without a schema, and its tombstone is done" {
    follow 'Debezium'
    prints 'r1:done r2:done r3:done' states changes
}

@test "a notification of SNS is stored once, by its own id or by the event's" {
    follow 'Amazon SNS'
    ingest=$(command_in 'Amazon SNS' inbox-ingest)
    eval "$ingest"
    eval "${ingest/--id-from .MessageId/--id-from .Message.order}"
    prints '22b8:done 17:ready' states notices
}
