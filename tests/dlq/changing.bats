#!/usr/bin/env bats
# inbox-dlq retry and purge.

load ../helpers/common
load ../helpers/operator

@test "a retried letter has a fresh budget, keeps its history, and its attempt never falls" {
    put a
    inbox-process --drain --max-attempts 2 --retry-delay 0 -- false 2>log
    run -0 inbox-dlq retry --id a
    assert_output ""
    assert prints '["ready",2,2]' message a '[.state, .attempt, (.errors | length)]'
    inbox-process --drain --max-attempts 2 --retry-delay 0 -- false 2>log
    assert prints '["dead",[1,2,3,4]]' message a '[.state, [.errors[].attempt]]'
}

@test "a retry wakes a waiting worker" {
    put a
    reject
    start worker inbox-process --poll 10m -- jq -r .id
    wait_until prints 1 figure '.workers | length'
    inbox-dlq retry --all
    wait_until grep -qx a worker.out
}

@test "retry and purge need a filter, - or --all, and an empty value is none" {
    put a
    reject
    for command in retry purge; do
        run -64 inbox-dlq "$command"
        assert_output --partial --all
        run -64 inbox-dlq "$command" --error ""
        run -64 inbox-dlq "$command" --where .a=
        run -64 inbox-dlq "$command" --state ready
        run -64 inbox-dlq "$command" a
        assert_output --partial --id
    done
    run -64 inbox-dlq purge --all --spread 1m
    run -64 inbox-dlq retry --all --replace
    assert prints 1 figure .dead
}

@test "retry and purge touch dead letters only" {
    put finished
    answer '{}'
    put letter
    reject
    put waiting
    inbox-stat --messages | inbox-dlq purge -
    assert prints "done removed ready" eval 'inbox-stat --messages | jq -r .state | xargs'
    run -1 inbox-dlq retry --id finished
    assert_output --partial "no such dead letter"
    run -0 inbox-dlq retry --all
    assert prints "done" message finished .state
}

@test "--dry-run says how many, and changes nothing" {
    put_many 5
    reject 'error \(.payload % 2)'
    assert prints 3 inbox-dlq retry --error 'error 1' --dry-run
    assert prints 4 inbox-dlq purge --limit 4 --dry-run
    assert prints 5 eval 'inbox-dlq list | inbox-dlq retry --replace - --dry-run'
    assert prints 0 inbox-dlq purge --type none --dry-run
    assert prints 5 figure .dead
}

@test "a change affects one inbox unless told otherwise, and an unknown one lists the real ones" {
    INBOX_NAME=mail put a
    INBOX_NAME=orders put b
    INBOX_NAME=orders put c
    INBOX_NAME=mail put d
    inbox-ctl cancel --all --all-inboxes
    run -1 inbox-dlq retry --all
    assert_output --partial "no inbox 'default'; the inboxes are: mail, orders (give --inbox"
    run -1 eval 'inbox-dlq list --id a --id b | inbox-dlq retry -i orders -'
    assert_output --partial "from an inbox other than"
    assert prints "a c d" ids inbox-dlq list
    inbox-dlq retry --all --all-inboxes
    assert prints $'2\n2' figure .ready
}

@test "stdin selects by seq, however the file was saved, and filters narrow it" {
    put_many 4
    reject
    { printf '\xef\xbb\xbf{"seq":3}\r\n\n{"seq":1}\n{"seq":3}\n {"seq":2}'; } >chosen
    assert prints "m1 m2 m3" ids inbox-dlq list - <chosen
    inbox-dlq retry - --id m1 --id m3 --id m4 <chosen
    assert prints "m2 m4" ids inbox-dlq list
    run -0 inbox-dlq purge - </dev/null
    assert prints 2 figure .dead
}

@test "one bad line on stdin means that nothing is changed" {
    put_many 2
    reject
    run -65 eval 'inbox-dlq list | jq . | inbox-dlq purge -'
    assert_output --partial "jq needs -c"
    run -65 inbox-dlq purge - <<<$'{"seq":1}\n{"id":"m2"}'
    assert_output --partial "stdin:2: no seq"
    assert prints 2 figure .dead
}

@test "--spread makes retries due evenly, in their order, and --priority sets theirs" {
    put_many 1200
    inbox-ctl cancel --all
    inbox-dlq retry --all --spread 12h --priority -1
    assert prints "100|100|12" sql "
        SELECT min(n), max(n), count(*) FROM (
            SELECT count(*) n FROM inbox.messages
            WHERE priority = -1 AND (seq - 1) / 100 = floor(extract(epoch FROM
                due_at + interval '2s' - (SELECT min(due_at) FROM inbox.messages)) / 3600)
            GROUP BY (seq - 1) / 100) hours"
}

@test "a retry of many takes many transactions" {
    put_many 5000
    inbox-ctl cancel --all
    inbox-dlq retry --all
    assert prints '[5000,0]' figure '[.ready, .dead]'
    assert sql_is t "SELECT count(DISTINCT xmin::text) >= 5 FROM inbox.ticket"
}

# bats test_tags=slow
@test "two retries at once queue each letter once" {
    put_many 3000 '"key":"k&"'
    inbox-ctl cancel --all
    start other inbox-dlq retry --all
    inbox-dlq retry --all
    finish other
    assert_equal "$status" 0
    assert prints '[3000,0,0]' figure '[.ready, .blocked, .dead]'
}

@test "a retried letter joins the back of its key, unless it held the key" {
    put a1 '"key":"a"'
    reject
    inbox-ctl cancel --id a1
    put b1 '"key":"b"'
    reject
    put a2 '"key":"a"'
    put b2 '"key":"b"'
    inbox-dlq retry --all
    inbox-process --drain -- jq -r .id >order
    assert_equal "$(grep a order | xargs), $(grep b order | xargs)" "a2 a1, b1 b2"
}

@test "a purge frees a held key, drops the payload and errors, and keeps the id reserved" {
    put a '"key":"k"'
    put b '"key":"k"'
    reject no --hold-key
    inbox-dlq purge --id a
    assert prints ready message b .state
    assert prints '["removed","purged",null,[]]' message a '[.state, .reason, .payload, .errors]'
    put a
    assert prints '[1,1,0,0]' figure '[.counters.duplicate, .ready, .dead, .done]'
}

@test "a closed stdin is exit 74, and no other descriptor is read in its place" {
    put a
    run -74 timeout 20 sh -c 'inbox-dlq purge - <&-'
    assert_output --partial "cannot read stdin"
}

@test "an id that is dead only in another inbox is not retried, and the error says what to add" {
    put other
    INBOX_NAME=orders put a
    INBOX_NAME=orders reject
    run -1 inbox-dlq retry --id a
    assert_output --partial "no such dead letter in the inbox default (give --inbox if it is in another"
    inbox-dlq retry --id a --inbox orders
}
