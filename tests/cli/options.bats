#!/usr/bin/env bats
# What the command lines of all tools have in common.

load ../process/helpers

# twice OPTION COMMAND...
twice() {
    run -64 "${@:2}" </dev/null
    assert_output --regexp "$1: .*given twice"
}

# titles PID: its command line, and those of its children.
titles() {
    ps -ww -o args= --pid "$1" --ppid "$1"
}

# hides WORD SHOWN: ps shows a word of a waiting tool's command line as SHOWN.
hides() {
    start tool inbox-ingest -- sh -c 'touch started; exec sleep 100' "$1"
    wait_until test -e started
    assert_equal "$(tr '\0' '\n' <"/proc/$(pid_of tool)/cmdline" | tail -n 1)" "$2"
    stop tool KILL
    rm started
}

@test "an option with one value is refused when it is given two, and nothing is done" {
    put 1
    twice --to inbox-process --drain --to http://a --to http://b
    twice --jobs inbox-process --drain -j2 --jobs=3 -- true
    twice --backoff inbox-process --drain --backoff exponential --backoff fixed -- true
    twice --timeout inbox-process --drain --timeout 10m --timeout 0 -- true
    twice --inbox inbox-ingest -i a -i b
    twice --inbox inbox-stat -i a --inbox b
    twice --inbox inbox-dlq purge --all -i a -i b
    twice --inbox inbox-ctl cancel --all -i a -i default
    twice --db inbox-stat --db "$INBOX_DB" -d other
    twice --timeout inbox-wait --id m1 --timeout 1s --timeout 2s
    assert_equal "$(sql "SELECT inbox || ' ' || state FROM inbox.messages")" "default ready"
}

@test "the same value may be given again, in any spelling, as may flags and lists" {
    put 3
    inbox-process --drain --drain -i default --inbox=default --timeout 60s --timeout 1m \
        --stdin payload --stdin payload -j1 -j 1 -- true
    assert_equal "$(messages --id m1 --id m3 | jq -r .state | xargs)" "done done"
}

@test "a parameter of inbox-serve with one value is refused when it is given two" {
    put 3
    port=$(free_port)
    start server inbox-serve --listen "127.0.0.1:$port"
    wait_until is_listening "$port"
    url=http://127.0.0.1:$port/inboxes/default/messages
    run -0 curl -s -w ' %{http_code}' "$url?limit=1&limit=2"
    assert_output --regexp 'given twice.* 400$'
    curl -sf "$url?limit=2&limit=2"
}

@test "a value that looks like an option with its value is taken whole" {
    put_one -i5
    assert_equal "$(messages --id -i5 | jq -r .id)" -i5
}

@test "the passwords of --db and --to are used, and ps shows them for no process" {
    # shellcheck disable=SC2016
    script bin/inbox-fake 'echo "$INBOX_URL" >url; exec each'
    put 1
    PATH=$TEST_DIR/bin:$PATH serve worker --to='fake://ada:hunter2@broker?queue=q' \
        --db "postgresql://tester:hunter2@${INBOX_DB#*@}"
    wait_until prints m1:done fates
    assert_equal "$(<url)" 'fake://ada:hunter2@broker?queue=q'
    run -0 titles "$(pid_of worker)"
    assert_output --partial 'fake://ada:*******@broker?queue=q'
    refute_output --partial hunter2
}

# bats test_tags=slow
@test "ps shows no secret of a URL or a connection string, and shows the rest" {
    hides 'amqp://ada:a/b?c@d@host/v?routing_key=k' 'amqp://ada:*******@host/v?routing_key=k'
    hides 'kafka://h?sasl.password=a b&topic=t' 'kafka://h?sasl.password=***&topic=t'
    hides 'kafka://h?topic=t&ssl.key.pem=abc' 'kafka://h?topic=t&ssl.key.pem=***'
    hides 'postgres://h/d?sslpassword=ab&password=c' 'postgres://h/d?sslpassword=**&password=*'
    hides 'host=h password=a\ b&c user=u' 'host=h password=****** user=u'
    hides "password = 'a \\' b' user=u" "password = *******' user=u"
    hides 'Endpoint=sb://h/;SharedAccessKey=abc=' 'Endpoint=sb://h/;SharedAccessKey=****'
    hides 'amqp://host:5672/v?queue=q' 'amqp://host:5672/v?queue=q'
}

@test "a handler gets its arguments whole" {
    put 1
    run -0 drain -- echo 'postgres://ada:hunter2@host' password=x
    assert_output 'postgres://ada:hunter2@host password=x'
}

@test "an error does not quote the password of a misplaced URL" {
    for command in 'inbox-process ' 'inbox-process --too=' 'inbox-ctl ' 'inbox-amqp '; do
        # shellcheck disable=SC2086
        run -64 ${command}amqp://ada:hunter2@127.0.0.1
        assert_output --partial 'amqp://ada:'
        refute_output --partial hunter2
    done
    run -78 inbox-process -- amqp://ada:hunter2@127.0.0.1
    assert_output --partial 'cannot run amqp://ada:*******@'
}
