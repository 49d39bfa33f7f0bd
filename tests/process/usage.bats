#!/usr/bin/env bats
# What inbox-process refuses before it takes a message.
# shellcheck disable=SC2016

load helpers

# refused TEXT ARG...: exit 64 with this reason. Had it tried to connect, the status would be 69.
refused() {
    run -64 env -u INBOX_DB inbox-process --drain "${@:2}"
    assert_output --partial "$1"
}

# unrunnable TEXT ARG...: exit 78 with this reason.
unrunnable() {
    run -78 drain "${@:2}"
    assert_output --partial "$1"
}

@test "a missing handler is refused, and so is an empty one after --" {
    refused 'no handler: give one of -- HANDLER, --handlers, --to and --sql'
    refused 'no handler follows --' --
    refused '--sql needs a statement' --sql ' ;'
}

@test "two things that would each run the messages are refused by their names" {
    mkdir dir
    refused '--handlers cannot be used with a handler after --' --handlers dir -- true
    refused '--sql cannot be used with a handler after --' --sql 'SELECT $1' -- true
    refused '--to cannot be used with --sql' --to inbox:next --sql 'SELECT $1'
    refused '--handlers cannot be used with --to' --to inbox:next --handlers dir
}

@test "a handler without -- before it is refused with a hint" {
    refused "unexpected 'true': a handler comes after --" true
    refused "-c; if the option is meant for the handler, put -- before the handler" jq -c .payload
}

@test "a size, a count or a duration of 0 is refused" {
    for option in --jobs --batch-size --lease-size --max-attempts; do
        refused "$option: '0' is not a whole number from 1" "$option" 0 -- true
    done
    for option in --poll --heartbeat --max-time; do
        refused "$option must be more than 0" "$option" 0 -- true
    done
    refused '--lease is at least 100ms' --lease 0 -- true
}

@test "a heartbeat above half the lease is refused, and half is not" {
    refused '--heartbeat must be at most half of --lease' --lease 10s --heartbeat 5001ms -- true
    inbox-process --drain --lease 10s --heartbeat 5s -- true
}

@test "a bad rate is refused with the part that is wrong" {
    refused "--rate: '10' has no period" --rate 10 -- true
    refused "--rate: '0/1s' has a count that is not" --rate 0/1s -- true
    refused "--rate: '5/soon' has a period that is not" --rate 5/soon -- true
    refused "--rate: '5/0s' has a period that is not a duration above 0" --rate 5/0s -- true
}

@test "an invalid value is refused with its option and its fault" {
    refused "--dead-on: 'x' is not an exit status" --dead-on 1,x -- true
    refused "--dead-on: '0' is not an exit status from 1 to 255" --dead-on 0 -- true
    refused "--dead-on: '256' is not an exit status from 1 to 255" --dead-on 256 -- true
    refused '--verdict-fd must be 3 or 1' --verdict-fd 2 -- true
    refused '--before: the command has an unclosed quote' --before "echo 'open" -- true
    refused '--use: the command is empty' --use '' -- true
    refused "--group-by must be type, tenant or a path: 'colour'" \
        --batch-size 2 --group-by colour -- true
    refused '--to inbox:NAME needs a name' --to inbox:
    refused '--to inbox:NAME is not a URL' --to inbox://next
    refused 'the URL must begin with a scheme' --to nonsense
}

@test "a batch that could never fill is refused" {
    refused '--batch-size is above --lease-size' --batch-size 10 --lease-size 5 -- true
    refused '--batch-size is above the count of --rate' --batch-size 10 --rate 5/1s -- true
}

@test "an option that does not suit the mode is refused" {
    mkdir dir
    refused '--batch-size cannot be used with --stream' --stream --batch-size 2 -- true
    refused '--handlers cannot be used with --stream' --stream --handlers dir
    refused '--stdin payload cannot be used with --stream' --stream --stdin payload -- true
    refused '--recycle needs --stream' --recycle 5 -- true
    refused '--recycle needs --stream' --recycle 5 --batch-size 2 -- true
    refused '--group-by needs --batch-size' --group-by type -- true
    refused '--group-by needs --batch-size' --group-by type --stream -- true
}

@test "--sql and --to inbox: refuse what needs a handler" {
    for option in --stream --use=nice; do
        refused ": ${option%=*} cannot be used with --sql" --sql 'SELECT $1' "$option"
        refused ": ${option%=*} cannot be used with --to inbox:NAME" --to inbox:next "$option"
    done
    refused '--batch-size cannot be used with --to' --to inbox:next --batch-size 2
    refused '--after cannot be used with --sql' --sql 'SELECT $1' --after true
    refused '--key-run cannot be above 1 with both --sql and --before' \
        --sql 'SELECT $1' --before true --key-run 2
}

@test "an inbox cannot be forwarded to itself" {
    refused '--to names the inbox being read' --inbox here --to inbox:here
}

@test "a handler that cannot be run is exit 78 before any lease" {
    put 1
    touch plain
    unrunnable 'cannot run ./missing: No such file' -- ./missing
    unrunnable 'cannot run no-handler: not found on PATH' -- no-handler
    unrunnable 'cannot run jq .payload: no program has that name (if it is a command line, remove' \
        -- 'jq .payload'
    unrunnable 'cannot run ./plain: it is not executable' -- ./plain
    unrunnable "cannot run $TEST_DIR: it is a directory" -- "$TEST_DIR"
    unrunnable '--handlers missing: No such file' --handlers missing
    for option in before after use; do
        unrunnable "cannot run no-$option: not found on PATH" "--$option" "no-$option" -- true
    done
    unrunnable 'cannot run no-handler: not found on PATH' --use nice -- no-handler
    unrunnable 'no transport for nosuch://' --to nosuch://127.0.0.1/
    assert_equal "$(counter leases_acquired)" 0
    assert_equal "$(fates)" m1:ready
}

# bats test_tags=slow
@test "a script whose #! line ends in CRLF is exit 78, and costs no message an attempt" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        printf '#!/bin/sh\r\ntrue\r\n' >crlf
        chmod +x crlf
        put 2
        unrunnable 'its #! line ends in CRLF' --max-attempts 1 -- ./crlf
        drain -- each
        assert_equal "$(fates)" "m1:done m2:done"
        assert_equal "$(attempts_of m2)" 1
    done
}
