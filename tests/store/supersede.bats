#!/usr/bin/env bats
# A new message ends the earlier ones of its key and type that still wait.
# shellcheck disable=SC2016

load store

KEY='"key":"k"'
LATEST='"key":"k","supersede":true'

setup() {
    common_setup
    inbox-ctl migrate
}

# bats test_tags=slow
@test "it ends those of its inbox, tenant, key and type, and joins the back of the key" {
    INBOX_NAME=other put_one elsewhere "$KEY"
    put_one head "$KEY"
    put_one typed "$KEY"',"type":"t"'
    put_one blocked "$KEY"
    accept arrived "$KEY"
    put_one tenant "$KEY"',"tenant":"t"'
    put_one claimed "$KEY"',"headers":{"tenant-id":"t"}'
    put_one key '"key":"j"'
    put_one none
    put_one new "$LATEST"
    assert_equal "$(endings)" \
        "head:superseded typed:ready blocked:superseded arrived:superseded tenant:ready claimed:blocked key:ready none:ready new:blocked"
    assert_equal "$(INBOX_NAME=other endings)" elsewhere:ready
    assert_equal "$(tallied superseded)" 3
    assert_equal "$(messages --reason superseded --id head | jq -c '[.state, .payload]')" '["removed",0]'
    drain -- each
    assert_equal "$(ran | grep -oE 'typed|claimed|new' | xargs)" "typed claimed new"
    sql_is 0 "SELECT count(*) FROM inbox.key WHERE inbox = 'default'"
}

@test "within one batch it ends only what came before it" {
    inbox-ingest --supersede <<-END
		{"id":"a","payload":0,$KEY}
		{"id":"b","payload":0,$KEY,"supersede":false}
		{"id":"other","payload":0,$KEY,"type":"t"}
		{"id":"c","payload":0,$KEY}
		{"id":"d","payload":0,$KEY,"supersede":false}
		{"id":"a","payload":0,$KEY}
	END
    assert_equal "$(endings)" "a:superseded b:superseded other:ready c:blocked d:blocked"
}

@test "what runs or is dead is left alone, also when it waits again later, but a retrying message is not" {
    put_one dead '"key":"d"'
    put_one retrying '"key":"r"'
    drain --retry-delay 1h -- each '[[ $id == dead ]] && exit 65; exit 1'
    put_one running "$KEY"
    join_worker
    sql "SELECT FROM $(lease_call 1)"
    put_one d '"key":"d","supersede":true'
    put_one r '"key":"r","supersede":true'
    put_one k "$LATEST"
    sql "SELECT inbox.give_back($WORKER, NULL, false)"
    assert_equal "$(endings)" "dead:rejected retrying:superseded running:ready d:blocked r:ready k:blocked"
    assert_equal "$(field retrying .attempt)" 1
}

@test "a duplicate, a conflict, an invalid letter and a retry supersede nothing" {
    put_one first "$LATEST"
    inbox-ctl cancel --id first
    put_one waiting "$KEY"
    put_one first "$LATEST"
    sql_is duplicate "$(accept_call first "$LATEST")"
    inbox-ingest <<<"{\"id\":\"first\",\"payload\":1,$LATEST}"
    run -65 inbox-ingest <<<"{\"payload\":1,$LATEST}"
    inbox-dlq retry --reason cancelled --reason conflict
    assert_equal "$(field waiting .state) $(tallied superseded)" "ready 0"
}

@test "the copy of a retried letter does not supersede a newer message" {
    put_one stale "$LATEST"
    inbox-ctl cancel --id stale
    put_one fresh "$LATEST"
    inbox-dlq retry --id stale
    inbox-process --drain --to inbox:copies
    assert_equal "$(INBOX_NAME=copies field fresh .state)" ready
}

@test "with a delay it is due when the first that it replaced was, from either entrance" {
    put_one a "$LATEST"',"delay":"1h"'
    due=$(sql 'SELECT due_at FROM inbox.messages')
    put 2 "$LATEST"',"delay":"2h"'
    accept b "$LATEST"',"delay":"3h"'
    drain -- each
    sql_is "b|$due|$due" "SELECT id, due_at, visible_at FROM inbox.messages WHERE state = 'scheduled'"
    put_one c "$LATEST"
    drain -- each
    assert_equal "$(ran)" c
}

@test "an application's message supersedes after its commit, and waits for nobody" {
    put_one old "$KEY"
    session locker
    session application
    ask locker 'BEGIN; SELECT FROM inbox.key FOR UPDATE; SELECT FROM inbox.ticket FOR UPDATE;'
    ask application "BEGIN; $(accept_call a "$LATEST") $(accept_call b "$LATEST")"
    ask locker 'COMMIT;'
    put_one later "$KEY"
    assert_equal "$(endings)" "old:ready later:blocked"
    ask application 'COMMIT;'
    drain -- each
    assert_equal "$(endings)" "old:superseded a:superseded b:done later:done"
}

@test "sends and copies supersede" {
    INBOX_NAME=next put_one old "$KEY"
    put_one copy "$LATEST"
    drain --to inbox:next
    put_one sender
    drain -- sh -c 'echo "$0" >&3' "{\"send\":{\"inbox\":\"next\",\"id\":\"sent\",\"payload\":0,$LATEST}}"
    assert_equal "$(INBOX_NAME=next endings)" "old:superseded copy:superseded sent:ready"
}

@test "without a key it supersedes nothing, and inbox-ingest says so once" {
    run -0 inbox-ingest --raw --id-from .id --supersede <<<'{"id":"a"} {"id":"b"}'
    assert_equal "$(grep -c 'has no key' <<<"$output")" 1
    assert_equal "$(endings)" "a:ready b:ready"
}

# bats test_tags=slow
@test "its cost does not grow with the line of other types that it joins" {
    store() {
        echo "SELECT inbox.store('default', inbox.batch_of(ids => '{$1}', keys => '{k}', types => '{$2}',
                                 payloads => '{0}', supersedes => '{1}'), false);"
    }
    put 10000 "$KEY"',"type":"t&"'
    assert [ "$(buffers_of "$(store c t9)" "$(store a t7) $(store b t8)")" -lt 300 ]
    assert_equal "$(ids_in removed)" "m7 m8 m9"
}

# bats test_tags=slow
@test "among writers and workers at once, each key's last message runs, and every other ends once" {
    serve worker -j 4 -- true
    for name in a b c; do
        seq 600 | jq -c "{id: \"$name\(.)\", key: \"\(. % 7)\", payload: 0}" >"$name.json"
        start "$name" inbox-ingest --supersede --batch-size 5 "$name.json"
    done
    for name in a b c; do
        finish "$name" 120
        assert_equal "$status" 0
    done
    wait_until sql_is 1800 'SELECT sum(inbox.size(seqs)) FROM inbox.finished'
    sql_is 'done' 'SELECT DISTINCT state FROM inbox.messages
                   WHERE seq IN (SELECT max(seq) FROM inbox.message GROUP BY key)'
    assert_equal "$(($(tallied superseded) + $(tallied succeeded)))" 1800
    sql_is 0 'SELECT count(*) FROM inbox.key'
}
