#!/usr/bin/env bats
# A worker holds what it can soon run, and gives back what it cannot.
# bats file_tags=slow
# shellcheck disable=SC2016

load helpers

# For `each`: a slow message waits for the file `go`, or for one of its own.
SLOW='[[ $id != slow* ]] || until [[ -e go || -e go-$id ]]; do sleep 0.02; done'

# put_slow N [MEMBERS]: slow1 to slowN.
put_slow() {
    seq "$1" | sed "s|.*|{\"id\":\"slow&\",\"payload\":&${2:+,$2}}|" | inbox-ingest
}

leases_at_most() {
    (($(inbox-stat --json --inbox "$INBOX_NAME" | jq .leased) <= $1))
}

# Every message is done, and ran once, as its first attempt.
assert_all_ran_once() {
    wait_until prints "done=$1" depths
    assert_equal "$(cut -d ' ' -f 2 runs | uniq -c | xargs)" "$1 1"
    assert_equal "$(cut -d ' ' -f 1 runs | sort -u | wc -l)" "$1"
}

# collapse ARG...: a worker has gathered speed on 300 quick messages, and is stuck on a slow one.
collapse() {
    serve worker "$@" -- each "$SLOW"
    wait_until -t 90 grep -qs '^slow' runs
}

@test "when the pace falls, what has not begun goes to another worker with no attempt spent" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 300
        put_slow 300
        collapse
        running=$([[ $way == batch ]] && echo 10 || echo 1)
        wait_until leases_at_most "$running"
        serve other -- each
        wait_until prints "done=$((600 - running)) leased=$running" depths
        touch go
        assert_all_ran_once 600
    done
}

@test "an urgent message is the next in the slot that comes free" {
    for way in single stream; do
        enter "$way"
        put 300
        put_slow 300
        collapse
        wait_until leases_at_most 1
        put_one urgent '"priority":1'
        touch go-slow1
        wait_until has_lines 302 runs
        assert_equal "$(sed -n '302s/ .*//p' runs)" urgent
    done
}

@test "an urgent message passes those that the worker holds already" {
    put_slow 20
    serve worker --lease-size 10 -- each "$SLOW"
    wait_until has_lines 1 runs
    put_one urgent '"priority":1'
    touch go-slow1
    wait_until prints leased field urgent .state
    touch go-slow2
    wait_until has_lines 3 runs
    assert_regex "$(ran)" '^slow1 (slow2 )?urgent'
}

@test "a pause, and a stop, wait only for what a stream has read" {
    for how in pause stop; do
        enter "stream $how"
        put_slow 100
        serve worker --lease-size 100 --grace 1m -- each "$SLOW"
        wait_until has_lines 1 runs
        if [[ $how == pause ]]; then
            start pause inbox-ctl pause
        else
            kill "$(pid_of worker)"
        fi
        wait_until prints "leased=1 ready=99" depths
        touch go-slow1
        finish "${how/stop/worker}"
        assert_equal "$status $(ran) $(depths)" "0 slow1 done=1 ready=99"
        assert_equal "$(messages --state ready | jq '.attempt // 0' | uniq)" 0
    done
}

@test "a pause takes back the suspects that a stream has not read" {
    use_way stream
    put_one crash
    put_slow 40
    serve worker --lease-size 41 -- each "$SLOW"'; [[ $id$attempt != crash1 ]] || exit 1'
    wait_until grep -qs '^slow' runs
    start pause inbox-ctl pause
    wait_until prints "done=1 leased=1 ready=39" depths
    touch go
    finish pause
    assert_equal "$(ran)" "crash crash slow1"
}

@test "a stream's unread messages go to its worker's other slots" {
    use_way stream
    put 600
    put_one slow
    seq 600 | sed 's/.*/{"id":"late&","payload":0}/' | inbox-ingest
    serve worker -j 2 -- each "$SLOW"
    wait_until -t 90 prints "done=1200 leased=1" depths
    touch go
    assert_all_ran_once 1201
}

@test "a stream that buffers keeps only what it has read, and one that reads all a bounded count" {
    for reading in '--gather=1 200' '--eager 1500'; do
        enter "stream $reading"
        put 20000
        put_slow 3000
        serve worker -- buffered "${reading% *}"
        wait_until -t 90 grep -qs '^slow' runs
        wait_until leases_at_most "${reading#* }"
        drain -- each
        leases_at_most "${reading#* }"
        touch go
        assert_all_ran_once 23000
    done
}

@test "a recall cuts no envelope short, whatever its size, and keeps each key's order" {
    use_way stream
    python3 - <<-'END' | inbox-ingest
		import json, random
		random.seed(7)
		for n in range(3000):
		    print(json.dumps({"id": f"m{n}", "key": f"k{n % 500}",
		                      "payload": "x" * random.choice([1, 100, 5000, 70000, 300000][:2 + n % 4])}))
	END
    script handler 'exec python3 -c "
import json, sys, time
with open(\"runs\", \"a\", buffering=1) as runs, open(3, \"w\", buffering=1) as verdicts:
    for message in map(json.loads, sys.stdin):
        runs.write(\"{id} {attempt} {key}\\n\".format(**message))
        time.sleep(1.2 if message[\"seq\"] % 700 == 0 else 0)
        verdicts.write(json.dumps({\"seq\": message[\"seq\"]}) + \"\\n\")"'
    drain -j 2 -- ./handler
    assert_all_ran_once 3000
    assert_equal "$(sort -s -k 3,3 runs | cut -d ' ' -f 1)" \
        "$(sort -k 3,3 -k 1.2,1n runs | cut -d ' ' -f 1)"
}

@test "what is given back counts toward neither --limit nor --rate, and has no span" {
    use_way stream
    put 100
    put_slow 100
    collapse --limit 200 --rate 200/1h --spans spans
    wait_until leases_at_most 1
    touch go
    finish worker
    assert_all_ran_once 200
    assert_equal "$(jq '.resourceSpans[].scopeSpans[].spans[].name' spans | wc -l)" 200
}

@test "a message that has passed its hooks stays with its stream, and no other waits there" {
    use_way stream
    put 50
    put_slow 50
    collapse --before 'sh -c "echo $INBOX_MESSAGE_ID >>hooked"'
    wait_until leases_at_most 2
    touch go
    assert_all_ran_once 100
    assert_equal "$(count_lines hooked)" 100
}

@test "--recycle does not close a pipe that has unread messages in it" {
    use_way stream
    put 300
    put_slow 20
    collapse --recycle 310
    wait_until leases_at_most 1
    touch go
    assert_all_ran_once 320
}

@test "a stream that gathers messages before it answers gets them, each time" {
    use_way stream
    serve worker -- buffered --gather 22 --pause 0.03
    put 22
    wait_until prints done=22 depths
    wait_until sql_is t "SELECT max(done_at) < now() - interval '5s' FROM inbox.messages"
    put 44
    assert_all_ran_once 44
}

@test "a stream that takes as long for many messages as for one gets more each time" {
    put 2000
    drain --stream -- python3 -c '
import json, os, time
rest = b""
while data := os.read(0, 1 << 20):
    *lines, rest = (rest + data).split(b"\n")
    time.sleep(0.1)
    os.write(3, b"".join(b"{\"seq\":%d}\n" % json.loads(line)["seq"] for line in lines))
    print(len(lines))' >rounds
    assert_equal "$(depths)" done=2000
    assert [ "$(count_lines rounds)" -le 100 ]
}

@test "batches of many kinds are not gathered again while the slots keep finishing them" {
    seq 1000 | jq -c '{id: "m\(.)", type: "t\(. % 10)", payload: 0}' | inbox-ingest
    drain --batch-size 100 --batch-wait 1h --group-by type -- sh -c 'wc -l; sleep 0.5' >sizes
    assert_equal "$(uniq -c sizes | xargs)" "10 100"
    assert [ "$(counter leases_acquired)" -le 2000 ]
}

@test "full batches of many kinds are given back once the slots are stuck" {
    seq 1000 | jq -c '{id: "m\(.)", type: "t\(. % 10)", payload: 0}' | inbox-ingest
    serve worker --batch-size 100 --batch-wait 1h --group-by type -- each 'await go'
    wait_until has_lines 1 runs
    wait_until sql_is t "SELECT count(*) >= 100 FROM inbox.messages WHERE state = 'ready'"
    touch go
    assert_all_ran_once 1000
}

@test "what a worker gives back wakes an idle one" {
    put_slow 5
    serve first --lease-size 5 --grace 1m -- each "$SLOW"
    wait_until has_lines 1 runs
    serve idle --poll 1h --lease 1h -- each
    wait_until sql_is 2 'SELECT count(*) FROM inbox.worker WHERE seen_at > started_at'
    kill "$(pid_of first)"
    wait_until prints "done=4 leased=1" depths
}

@test "a far database costs a quick stream tens of leases, and not one for each few messages" {
    for round_trip in 40 120; do
        enter "stream $round_trip"
        put 50000
        start_proxy --round-trip "$round_trip"
        drain --db "$PROXIED" --max-time 60s --verdict-fd 1 -- jq -c --unbuffered '{seq}'
        assert_equal "$(depths)" done=50000
        assert [ "$(counter passes)" -le 100 ]
    done
}
