#!/usr/bin/env bats
# --id, --key and --header, and the note on listings.

load ingest

@test "--id names a message, and the same run again is a duplicate" {
    for outcome in accepted duplicate; do
        run -0 inbox-ingest --raw --id job-1 --print receipts <<<'{"n":1}'
        assert_output '{"id":"job-1","outcome":"'$outcome'","inbox":"default","seq":1}'
    done
}

@test "--id and --key yield to the envelope and to the paths" {
    printf '%s\n' '{"id":"own","key":"mine","payload":1}' '{"payload":2}' | inbox-ingest --id é --key k
    printf '%s\n' '{"id":"path","k":"found"}' '{}' |
        inbox-ingest --raw --id-from .id --key-from .k --id last --key k
    assert_equal "$(stored 'id, key' | xargs)" "own|mine é|k path|found last|k"
}

@test "a second message for --id is quarantined, even where conflicts are dropped" {
    inbox-ctl set on-conflict=drop
    run -65 --separate-stderr inbox-ingest --raw --id job --print receipts <<<'[1] [2] [ 1 ]'
    assert prints "accepted quarantined duplicate" outcomes <<<"$output"
    assert_regex "$(letters error)" "^stdin:1: no id: --id names one message.* --id-from"
    inbox-dlq list | inbox-ingest --id other
    assert_equal "$(stored 'id, body' | xargs)" "job|[1] other|[2]"
}

@test "--id names one message for each tenant, and bad input does not use it up" {
    run -65 inbox-ingest --raw --id report --tenant-from .t <<<$'oops\n{"t":"a"}\n{"t":"b"}'
    assert_equal "$(stored 'id, tenant' | xargs)" "report|a report|b"
}

@test "--header fills in what a message lacks in any letter case, and its value stays text" {
    printf '{"id":"%s","payload":1%s}\n' a '' b ',"headers":{"ENV":"own","n":1}' |
        inbox-ingest --header env=prod --header 'q=a=b, "é"\n' --header empty= --header Env=prod
    run -0 stored headers
    assert_output - <<-'END'
		{"env":"prod","q":"a=b, \"é\"\\n","empty":""}
		{"ENV":"own","n":1,"q":"a=b, \"é\"\\n","empty":""}
	END
}

@test "the paths see a --header, but no header becomes a member by itself" {
    inbox-ingest --raw --header day=2030-01-31 --header tenant-id=acme --header litebus-message-id=x \
        --id-from header:day --id-from .n <<<'{"n":7}'
    assert prints "2030-01-31 7|" stored 'id, tenant'
}

@test "bad values for --id, --key and --header are refused with their cause" {
    refuses() {
        run -64 inbox-ingest --raw "${@:2}" <<<1
        assert_output --partial -- "$1"
        refute_output --partial hunter2
    }
    refuses "--id takes 1 to 1024 bytes" --id ''
    refuses "--id takes 1 to 1024 bytes" --id "$(repeated 1025 x)"
    refuses "--key takes 1 to 1024 bytes" --key $'\xff'
    refuses "use one of them" --id a --missing-id hash
    for header in hunter2 =hunter2 'Authorization: Basic hunter2==' $'a=hunter2\xff'; do
        refuses "NAME=VALUE" --header "$header"
    done
    refuses "two different values" --header a=1 --header A=hunter2
    for name in inbox-claimed-id Inbox-Input-Format inbox-objection INBOX-ENVELOPE; do
        refuses "cannot set $name" --header "$name=hunter2"
    done
}

# ingest_listing INBOX FILTER...: into that inbox.
ingest_listing() {
    inbox-stat --messages "${@:2}" >listing
    run -0 inbox-ingest -i "$1" listing
}

@test "a listing of several inboxes says once that all become ready in this one" {
    envelopes 1 2 | inbox-ingest -i a
    envelopes 3 4 | inbox-ingest -i b
    { inbox-stat --messages -i a && inbox-stat --messages -i b; } >both
    run -0 inbox-ingest -i copy both both
    assert_equal "${#lines[@]}" 1
    assert_output --partial "several inboxes: all its messages become ready in the inbox 'copy'"
    assert_equal "$(inbox-stat --messages -i copy | jq -r .state | xargs)" "ready ready ready ready"
    ingest_listing other -i a
    assert_output ""
}

@test "a listing of done or dead messages says so once, but one of invalid letters does not" {
    envelopes 1 4 | inbox-ingest
    inbox-ctl cancel --id m1 --id m2
    inbox-process --drain -- true
    for state in 'done' dead; do
        ingest_listing "$state" -i default --state "$state"
        assert_equal "${#lines[@]}" 1
        assert_output --partial "done, dead or removed messages: all its messages become ready"
    done
    run -65 inbox-ingest -i bad <<<'{"payload":1}'
    run -0 inbox-ingest -i bad --id a <(inbox-dlq list -i bad)
    assert_output ""
}
