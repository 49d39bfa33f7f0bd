#!/usr/bin/env bats
# The examples of release 0.1, run with today's tools. Each call of `differs` names a difference that
# share/CHANGELOG.md announces.
# bats file_tags=heavy
# shellcheck disable=SC2016

load old-examples

NOT_RUN=(
    inbox.7-1 inbox-envelope.5-1 # diagrams
    README-1                     # make demo, which readme.bats runs, and make test
    # No stand-in for Service Bus has both a login and subscriptions.
    inbox-servicebus.1-1 inbox-servicebus.help-1 inbox-servicebus.help-2
)

# differs NAME REASON SED-SCRIPT: change the output that an example shows.
differs() {
    edit "$1" "$3"
}

receipts_differ() {
    differs "$1" 'receipts have more members' 's/("outcome":"\w+")\}/\1,"inbox":"default","seq":1}/'
}

log_text_differs() {
    differs "$1" 'log messages are reworded' 's/^(inbox-process: ).*: /\1.../'
}

# transcript NAME...: run these in one shell, and compare the output with what they show.
transcript() {
    (cd .examples && echo '```console' && cat "$@" && echo '```') >.transcript
    "$BATS_TEST_DIRNAME/run-examples" .transcript
}

empty_store() {
    sql 'SET client_min_messages = warning; DROP SCHEMA IF EXISTS inbox CASCADE'
}

# holds TEXT: every message as INBOX/ID:STATE, with the reason in place of the state if it has one.
holds() {
    sql_is "$1" "SELECT string_agg(inbox || '/' || id || ':' || coalesce(reason, state), ' '
                                   ORDER BY seq) FROM inbox.messages"
}

# reject INBOX ERROR ID...: make dead letters.
reject() {
    printf '{"id":"%s","payload":{"currency":"euro"}}\n' "${@:3}" | inbox-ingest -i "$1"
    inbox-process -i "$1" --drain -- sh -c 'echo "$0" >&2; exit 65' "$2" 2>/dev/null
}

@test "every example is named here or in old-broker-examples.bats" {
    for path in .examples/*; do
        name=${path##*/}
        [[ " ${NOT_RUN[*]} " == *" $name "* ]] || grep -qwF "$name" "$BATS_TEST_DIRNAME"/old-*.bats ||
            [[ $name == inbox-process.1-* && $(head -c 1 "$path") == '$' ]] || echo "$name"
    done >missing
    assert_equal "$(<missing)" ""
}

@test "the README's transcripts, and inbox-db" {
    ln -s "$OLD/share" share
    receipts_differ README-2
    differs README-2 "the table ends with the store's size" '$a\\n...MiB...'
    log_text_differs README-4
    transcript README-2 README-3 README-4

    example inbox-db.help-1
    run -0 example inbox-db.help-2 <<<'SELECT id FROM inbox.messages'
    assert_output --partial wh_1
    example inbox-db.help-3
    run -1 inbox-db status

    run -0 example inbox-db.1-1
    assert_line --regexp '^default +running +1 '
    example inbox-db.1-2
    assert grep -q evt_1 inbox.sql
    edit inbox-db.1-3 's|~/.local/state|"$XDG_STATE_HOME"|'
    example inbox-db.1-3
    assert [ ! -e "$XDG_STATE_HOME/inbox" ]
}

@test "inbox(7)" {
    receipts_differ inbox.7-2
    transcript inbox.7-2
    empty_store
    transcript inbox.7-3

    make_role app
    edit inbox.7-4 "s/TO app/TO ${TEST_ID}_app/"
    sql <.examples/inbox.7-4
    assert prints accepted as_role app sql "SELECT inbox.accept('mail', '{\"id\":\"a\",\"payload\":0}')"
    assert prints 2 as_role app sql 'SELECT count(*) FROM inbox.messages'
}

@test "the transcripts of inbox-process(1)" {
    for name in inbox-process.1-{2,7,10}; do
        log_text_differs "$name"
    done
    mapfile -t names < <(cd .examples && grep -l '^\$ ' inbox-process.1-? inbox-process.1-1?)
    assert_equal "${#names[@]}" 16
    for name in "${names[@]}"; do
        empty_store
        transcript "$name"
    done
}

@test "inbox-process --help" {
    use_way default
    put 1
    assert prints 1 example inbox-process.help-1

    cp "$OLD/share/examples/handlers/stream.py" handler.py
    script load.sh 'jq -r .tenant | uniq >>tenants'
    sql 'CREATE TABLE applied (id text);
         CREATE PROCEDURE apply(envelope json) LANGUAGE sql
             AS $$ INSERT INTO applied VALUES (envelope->>$_$id$_$) $$'
    for name in inbox-process.help-2 inbox-process.help-3 inbox-process.help-4; do
        printf '{"id":"%s","tenant":"%s","payload":{"order":1,"amount":1}}\n' "$name" a "$name" b |
            inbox-ingest
        start_example "$name"
        wait_until prints $'done\ndone' field "$name" .state
        stop_example "$name"
    done
    assert_equal "$(count_lines inbox-process.help-2.out) $(sort tenants | xargs)" "2 a b"
    assert sql_is 2 'SELECT count(*) FROM applied'
}

@test "envelopes, receipts, verdicts and sends" {
    use_way default
    receipt=$(inbox-ingest --print receipts .examples/inbox-envelope.5-2)
    differs inbox-envelope.5-3 'receipts have more members' 's/\}/,"inbox":"default","tenant":"acme","seq":1}/'
    assert_equal "$receipt" "$(<.examples/inbox-envelope.5-3)"
    example inbox-envelope.5-7
    assert_equal "$(fates)" evt_1:done

    # answer NAME FIRST LAST: the example is a batch's verdicts on the messages with those seqs.
    answer() {
        empty_store
        put 20
        inbox-process --limit $(($2 - 1)) --lease-size 100 -- true
        inbox-process --limit $(($3 - $2 + 1)) --batch-size $(($3 - $2 + 1)) --verdict-fd 1 -- \
            cat ".examples/$1"
        fates | cut -d ' ' -f "$2-$3"
    }
    assert_equal "$(answer inbox-envelope.5-4 17 19)" "m17:done m18:retrying m19:rejected"
    assert_equal "$(answer inbox-process.1-3 17 20)" "m17:done m18:retrying m19:rejected m20:scheduled"
    assert_equal "$(answer inbox-envelope.5-5 20 20) $(sent mail)" "m20:done receipt-20"
}

@test "inbox-ingest, and sources" {
    run -0 example inbox-ingest.1-1
    assert_equal "$(jq -r .outcome <<<"$output" | xargs)" "accepted duplicate"
    run -0 example inbox-ingest.1-2
    assert_equal "$(jq -r .id <<<"$output")" w1
    assert sql_is 'paid|c7' "SELECT type, key FROM inbox.messages WHERE id = 'w1'"
    example inbox-ingest.1-3
    digests=$(for name in a b; do printf '"%s.pdf"' "$name" | sha256sum | cut -c -64; done | xargs)
    assert_equal "$(sent scans)" "$digests"
    example inbox-ingest.1-4
    assert [ ! -e one.json ]

    empty_store
    example inbox-ingest.help-1
    cp hooks.json webhooks.json
    example inbox-ingest.help-2
    cp hooks.json events.json
    run -0 example inbox-ingest.help-3
    assert_equal "$(jq -r .payload.id <<<"$output")" w1
    example inbox-envelope.5-6
    echo 1 >spool/page
    inbox-ingest -- sh .examples/inbox-transports.7-1 spool
    echo 2 >spool/shipped
    inbox-ingest -- "$OLD/share/examples/spool-source" spool
    assert_equal "$(sent default)|$(ls spool)" "evt_1 w1 spool/17.json page shipped|"
}

@test "the shipped handlers" {
    cp "$OLD/share/examples/handlers/single.py" .
    assert prints 'charged order 17' bash -e <(sed -n '/^```sh/,/^```/{/^```/!p}' "$OLD/share/examples/handlers/README.md")
    for handler in "$OLD"/share/examples/handlers/{single,batch,stream}.*; do
        name=${handler##*/}
        use_way "${name/./ }"
        printf '{"id":"%s","payload":{"order":17,"amount":%s}}\n' a 19.99 b 0 | inbox-ingest
        run -0 --separate-stderr drain -- "$handler"
        assert_equal "$name $output $(fates)" "$name charged order 17 a:done b:rejected"
    done
}

@test "inbox-dlq" {
    for name in inbox-dlq.1-2 inbox-dlq.help-3; do
        empty_store
        reject default 'no such customer' evt_7
        reject default '503 from billing' a b
        example "$name"
        assert holds 'default/evt_7:rejected default/a:ready default/b:scheduled'
        assert sql_is -1 "SELECT priority FROM inbox.messages WHERE id = 'a'"
    done
    for name in inbox-dlq.1-1 inbox-dlq.help-1; do
        run -0 example "$name"
        assert_line --regexp 'rejected .*no such customer'
    done
    for name in inbox-dlq.1-3 inbox-dlq.help-4; do
        empty_store
        reject default 'unknown currency' evt_7
        example "$name"
        assert sql_is 'ready|EUR' "SELECT state, payload->>'currency' FROM inbox.messages"
    done

    empty_store
    run -65 inbox-ingest <<<'{"payload":{"order":17}}'
    example inbox-dlq.1-4
    assert sql_is '17|{"order":17}' "SELECT id, payload FROM inbox.messages WHERE state = 'ready'"

    empty_store
    reject default failed old new
    reject orders failed other
    sql "UPDATE inbox.dead SET dead_at = now() - interval '31 days' WHERE seq = 1"
    example inbox-dlq.1-5
    example inbox-dlq.help-2
    assert_equal "$(jq -r .id old.ndjson)" old
    assert holds 'default/old:purged default/new:rejected orders/other:ready'
}

@test "a repair by id also takes a conflict, unless it has the changelog's step" {
    reject default 'unknown currency' evt_7
    inbox-ingest <<<'{"id":"evt_7","payload":{"currency":"Euro"}}' 2>/dev/null
    edit inbox-dlq.1-3 's/--replace/& --dry-run/'
    assert prints 2 example inbox-dlq.1-3
    edit inbox-dlq.1-3 's/\.payload/select(.reason != "conflict") | &/'
    assert prints 1 example inbox-dlq.1-3
}

@test "inbox-stat" {
    inbox-ingest <<-END
		{"id":"a","payload":{"order":17}}
		{"id":"b","payload":{"to":"ada@example.org"}}
	END
    for name in inbox-stat.1-1 inbox-stat.help-1; do
        run -0 example "$name"
        assert_line --regexp '^default +running +2 '
    done
    for name in inbox-stat.1-2 inbox-stat.help-2; do
        assert_equal "$(example "$name" | jq -r .id)" a
    done
    run -0 example inbox-stat.help-3
    assert_equal "${#lines[@]}" 2
    assert_line --regexp ' b '
    for name in inbox-stat.1-3 inbox-stat.help-4; do
        run -0 example "$name"
        assert_output ''
    done
    reject default failed c
    run -1 example inbox-stat.1-3

    example inbox-stat.1-4
    grep -oP '\binbox_\w+' "$OLD/share/service/alerts.yml" | sort -u >watched
    assert has_lines 10 watched
    assert_equal "$(grep -oP '^\w+' inbox.prom | sort -u | comm -13 - watched)" ""
}

@test "inbox-ctl" {
    script migrate-orders 'inbox-stat -i default --json | jq -r .state'
    script deploy 'inbox-stat -i orders --json | jq -r .state'
    for names in 'inbox-ctl.1-2 inbox-ctl.1-4' 'inbox-ctl.help-2 inbox-ctl.help-4'; do
        empty_store
        put 3
        drain -- true
        sql "UPDATE inbox.finished SET done_at = now() - interval '91 days'"
        put_one reminder '"type":"reminder","key":"customer-7"'
        put_one invoice '"type":"invoice","key":"customer-7"'
        for name in $names; do
            example "$name"
        done
        assert holds 'default/reminder:cancelled default/invoice:ready'
    done

    inbox-ingest -i orders <<<'{"id":"a","payload":"ada@example.org"}'
    assert prints paused example inbox-ctl.1-1
    assert prints paused example inbox-ctl.help-1
    assert_equal "$(inbox-stat --json | jq -r .state | xargs)" "running running"
    assert prints 1 example inbox-ctl.help-3
    assert prints 1 example inbox-ctl.1-3
    assert holds 'default/reminder:cancelled default/invoice:ready orders/a:erased'
}

@test "inbox-serve" {
    port=$(free_port)
    for name in inbox-serve.1-1 inbox-serve.help-2 inbox-serve.help-3 inbox-serve.help-4 inbox-serve.help-5; do
        edit "$name" "s/localhost:8080/127.0.0.1:$port/"
    done
    edit inbox-serve.help-1 "s/ &.*/ --listen 127.0.0.1:$port/"
    edit inbox-serve.1-2 "s|/etc/inbox/||; s/0.0.0.0:8080/127.0.0.1:$port/"
    reject orders '503 from billing' a
    start_example inbox-serve.help-1
    wait_until is_listening "$port"

    run -0 example inbox-serve.help-2
    assert_output --partial 'inbox_queue_depth{inbox="orders",state="dead"} 1'
    assert_equal "$(example inbox-serve.help-3 | jq -c '[.messages[].id, .next]')" '["a",null]'
    assert_equal "$(example inbox-serve.help-4 | jq -c '[.changed, .invalid, .complete]')" '[1,0,true]'
    reject orders '503 from billing' b
    serve worker -i orders -- true
    assert_equal "$(example inbox-serve.1-1 | jq -sc '[.[0].changed, .[1].state, .[1].done]')" '[2,"paused",2]'
    assert_equal "$(example inbox-serve.help-5 | jq -r .state)" paused
    stop_example inbox-serve.help-1

    echo secret >token
    start_example inbox-serve.1-2
    wait_until is_listening "$port"
    run -22 curl -fs "http://127.0.0.1:$port/metrics"
    run -0 curl -fs -H 'Authorization: Bearer secret' "http://127.0.0.1:$port/metrics"
}
