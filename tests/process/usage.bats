#!/usr/bin/env bats
# What inbox-process refuses before it takes a message.
# shellcheck disable=SC2016

load helpers

# refused PATTERN ARG...: exit 64 with this reason. Had it tried to connect, the status would be 69.
refused() {
    run -64 env -u INBOX_DB inbox-process --drain "${@:2}"
    assert_regex "$output" "$1"
}

@test "exactly one dispatcher is needed" {
    mkdir dir
    refused handler
    refused handler --
    refused --handlers --handlers dir -- true
    refused --sql --sql 'SELECT $1' -- true
    refused --to --to inbox:next --sql 'SELECT $1'
    refused --to --to inbox:next --handlers dir
}

@test "a handler without -- before it is refused with the cure" {
    refused ' -- ' true
    refused ' -- ' jq -c .payload
}

@test "a size or a count of 0 is refused" {
    for option in --jobs --batch-size --lease-size --max-attempts --lease --poll; do
        refused "$option" "$option" 0 -- true
    done
}

@test "a heartbeat above half the lease is refused, and half is not" {
    refused 'heartbeat.*half' --lease 10s --heartbeat 5001ms -- true
    inbox-process --drain --lease 10s --heartbeat 5s -- true
}

@test "a value that means nothing is refused by its option's name" {
    refused --rate --rate 10 -- true
    refused --rate --rate 0/1s -- true
    refused --rate --rate 5/soon -- true
    refused --dead-on --dead-on 1,x -- true
    refused --dead-on --dead-on 0 -- true
    refused --dead-on --dead-on 256 -- true
    refused --verdict-fd --verdict-fd 2 -- true
    refused --before --before "echo 'open" -- true
    refused --use --use '' -- true
    refused --group-by --batch-size 2 --group-by colour -- true
    refused --to --to inbox:
    refused scheme --to nonsense
}

@test "a batch that could never fill is refused" {
    refused --lease-size --batch-size 10 --lease-size 5 -- true
    refused --rate --batch-size 10 --rate 5/1s -- true
}

@test "an option that does not suit the way to run is refused" {
    mkdir dir
    refused --stream --stream --batch-size 2 -- true
    refused --stream --stream --handlers dir
    refused --stdin --stream --stdin payload -- true
    refused --recycle --recycle 5 -- true
    refused --recycle --recycle 5 --batch-size 2 -- true
    refused --group-by --group-by type -- true
    refused --group-by --group-by type --stream -- true
}

@test "--sql and --to inbox: refuse what needs a handler" {
    for option in --stream --use=nice; do
        refused "${option%=*}" --sql 'SELECT $1' "$option"
        refused "${option%=*}" --to inbox:next "$option"
    done
    refused --batch-size --to inbox:next --batch-size 2
    refused --after --sql 'SELECT $1' --after true
    refused --key-run --sql 'SELECT $1' --before true --key-run 2
}

@test "an inbox cannot be forwarded to itself" {
    refused duplicate --inbox here --to inbox:here
}

@test "a handler that cannot be run is exit 78 before any lease" {
    put 1
    touch plain
    for handler in ./missing missing-from-path ./plain "$TEST_DIR"; do
        run -78 drain -- "$handler"
        assert_output --partial "$handler"
    done
    run -78 drain --handlers missing
    run -78 drain --before missing-from-path -- true
    run -78 drain --after missing-from-path -- true
    run -78 drain --use missing-from-path -- true
    run -78 drain --use nice -- missing-from-path
    run -78 drain --to nosuch://127.0.0.1/
    assert_equal "$(counter leases_acquired)" 0
    assert_equal "$(fates)" m1:ready
}

@test "a script whose interpreter is missing is exit 78, and costs no message an attempt" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        printf '#!/bin/sh\r\ntrue\r\n' >crlf
        chmod +x crlf
        put 2
        run -78 drain --max-attempts 1 -- ./crlf
        drain -- each
        assert_equal "$(fates)" "m1:done m2:done"
        assert_equal "$(attempts_of m2)" 1
    done
}
