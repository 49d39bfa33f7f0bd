#!/usr/bin/env bats
# The stored limits, as the handlers' own log shows them.

load helpers

# most_at_once [TENANT]
most_at_once() {
    sort -n log | awk -v tenant="${1-}" 'tenant == "" || $4 == tenant {
        now += $2 == "+" ? 1 : -1; if (now > most) most = now } END { print most + 0 }'
}

# most_within MILLISECONDS [TENANT]: the most starts in any such time. On a busy machine one shell
# takes longer than another to reach its first line, so the last 150 ms are left to the chaos run,
# whose checker knows between which times each message started.
most_within() {
    sort -n log | awk -v span="$(($1 - 150))" -v tenant="${2-}" '$2 == "+" && (tenant == "" || $4 == tenant) {
        at[n++] = $1; while (at[first + 0] <= $1 - span * 1000) first++
        if (n - first > most) most = n - first } END { print most + 0 }'
}

drain_thrice() {
    local name
    for name in one two three; do
        serve "$name" --drain "$@"
    done
    for name in one two three; do
        finish "$name" 120
        assert_equal "$status" 0
    done
}

# bats test_tags=slow
@test "concurrency holds over all workers in each way, and a drain waits for it" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        inbox-ctl set concurrency=3
        put 40
        drain_thrice -j 4 -- timed 0.05
        assert_equal "$(depths)" done=40
        assert [ "$(most_at_once)" -le 3 ]
    done
}

@test "the workers use all of the concurrency, and another's room comes back when it ends" {
    inbox-ctl set concurrency=3
    put 6
    # shellcheck disable=SC2016
    serve one -j 2 --limit 2 -- each 'await "go-$id"'
    wait_until has_lines 2 runs
    serve two -j 8 --poll 1h -- each 'await go'
    wait_until has_lines 3 runs
    assert_equal "$(depths)" "leased=3 ready=3"
    touch go-m1 go-m2
    wait_until prints "done=2 leased=3 ready=1" depths
    touch go
}

# bats test_tags=slow
@test "a rate holds over all workers in each way" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        inbox-ctl set rate=12/500ms
        put 60
        drain_thrice -j 4 -- timed
        assert_equal "$(depths)" done=60
        assert [ "$(most_within 500)" -le 12 ]
    done
}

@test "a rate holds over runs from cron" {
    inbox-ctl set rate=5/1h
    put 20
    for _ in 1 2 3 4; do
        inbox-process --one-pass --lease-size 2 -- each
    done
    assert_equal "$(depths)" "done=5 ready=15"
}

# bats test_tags=slow
@test "messages that wait in a stream's buffer count from when they begin" {
    inbox-ctl set rate=10/1s
    put 30
    # shellcheck disable=SC2016
    drain --stream --lease-size 100 -- timed 0 '[[ $id != m1 ]] || sleep 0.9'
    assert_equal "$(depths)" done=30
    assert [ "$(most_within 1000)" -le 10 ]
}

# bats test_tags=slow
@test "a rate counts starts, so messages that run for long do not keep others back" {
    inbox-ctl set rate=2/200ms
    put 8
    serve worker -j 8 -- each 'await go'
    wait_until has_lines 8 runs
    touch go
}

# bats test_tags=slow
@test "three workers, one of them killed, pass neither limit, and its share comes back" {
    inbox-ctl set concurrency=5 rate=20/1s
    put 120
    serve victim -j 8 --lease 3s -- timed 0 'await never'
    wait_until has_lines 5 runs
    serve one -j 8 -- timed 0.1
    serve two -j 8 -- timed 0.1
    wait_until has_workers 3
    assert_equal "$(count_lines runs)" 5
    stop victim KILL
    wait_until -t 60 prints done=120 depths
    assert_equal "$(most_at_once)" 5
    assert [ "$(most_within 1000)" -le 20 ]
    assert sql_is 0 "SELECT count(*) FROM inbox.permit WHERE worker NOT IN (SELECT id FROM inbox.worker)"
}

# bats test_tags=slow
@test "each tenant has the limits for tenants, or else its own" {
    inbox-ctl set tenant-concurrency=2 tenant-rate=10/500ms
    inbox-ctl set --tenant wide concurrency=4 rate=1000/1s
    inbox-ctl set --tenant slow rate=3/500ms
    put_for plain 30
    put_for wide 30
    put_for slow 9
    put 30
    drain_thrice -j 4 -- timed 0.04
    assert_equal "$(depths)" done=99
    for tenant in plain -; do
        assert [ "$(most_at_once "$tenant")" -le 2 ]
        assert [ "$(most_within 500 "$tenant")" -le 10 ]
    done
    assert_regex "$(most_at_once wide)" '^[34]$'
    assert [ "$(most_within 500 slow)" -le 3 ]
}

# bats test_tags=slow
@test "a worker of one tenant keeps to that tenant's limits" {
    inbox-ctl set --tenant a concurrency=2 rate=10/500ms
    put_for a 30
    drain_thrice -j 4 --tenant a -- timed 0.02
    assert_equal "$(depths)" done=30
    assert [ "$(most_at_once)" -le 2 ]
    assert [ "$(most_within 500)" -le 10 ]
}

# bats test_tags=slow
@test "workers of different tenants share the inbox's concurrency" {
    inbox-ctl set concurrency=1
    put_for a 2000
    put_for b 5
    serve a --tenant a -- timed 0.05
    wait_until has_lines 3 runs
    drain --tenant b -- timed 0.05
    assert [ "$(grep -c '^a' runs)" -lt 100 ]
    assert_equal "$(grep -c '^b' runs)" 5
    assert_equal "$(most_at_once)" 1
}

# bats test_tags=slow
@test "a tenant at its limit keeps no other waiting, in each way" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        inbox-ctl set --tenant a rate=2/1h
        put_for a 500
        put_for b 50
        serve worker -- each
        wait_until prints "done=52 ready=498" depths
    done
}

@test "a tenant with a limit of one has its turns while another fills the worker" {
    inbox-ctl set --tenant small concurrency=1
    put_for big 20000
    put_for small 3
    serve worker --stream -- each
    wait_until -t 120 grep -q '^small3 ' runs
    assert [ "$(count_lines runs)" -lt 15000 ]
}

# bats test_tags=slow
@test "a drain skips a paused tenant, which goes on when its limit is cleared" {
    inbox-ctl set --tenant a concurrency=0
    put_for a 3
    put_for b 3
    drain -- each
    drain --tenant a -- each
    assert_equal "$(ran)" "b1 b2 b3"
    serve worker --poll 1h -- each
    wait_until has_workers 1
    inbox-ctl set --tenant a concurrency=none
    wait_until prints done=6 depths
}

@test "a drain does not wait for the inbox's rate when only a paused tenant has work" {
    inbox-ctl set rate=2/1h
    inbox-ctl set --tenant a concurrency=0
    put_for a 3
    put_for b 2
    drain -- each
    assert_equal "$(depths)" "done=2 ready=3"
}

@test "a new limit reaches what a worker has already leased" {
    put_for a 50
    serve worker --lease-size 50 -- each 'await go'
    wait_until prints leased=50 depths
    inbox-ctl set --tenant a concurrency=0
    wait_until prints "leased=1 ready=49" depths
    touch go
    wait_until prints "done=1 ready=49" depths
    assert sql_is 0 "SELECT max(attempt) FROM inbox.messages WHERE state = 'ready'"
}

@test "near a limit a worker leases only what it starts at once" {
    inbox-ctl set concurrency=2
    put 10
    serve worker --lease-size 10 -- each 'await go'
    wait_until has_lines 1 runs
    serve other -- each 'await go'
    wait_until has_lines 2 runs
    touch go
}

# bats test_tags=slow
@test "a batch that a limit could never let fill runs smaller, without waiting" {
    for limit in concurrency=4 rate=4/100ms tenant-concurrency=4 tenant-rate=4/100ms; do
        enter "$limit"
        inbox-ctl set "$limit"
        put_for a 12
        serve worker --batch-size 10 --batch-wait 1h -- sh -c 'wc -l >>sizes'
        wait_until prints done=12 depths
        assert_equal "$(sort -n sizes | tail -1)" 4
    done
}

@test "another tenant's limit does not cut a batch short" {
    inbox-ctl set --tenant a concurrency=0
    put_for a 5
    put_for b 3
    serve worker --batch-size 5 --batch-wait 1h -- sh -c 'wc -l >>sizes'
    wait_until prints "leased=3 ready=5" depths
    put_for c 2
    wait_until prints "done=5 ready=5" depths
    assert_equal "$(cat sizes)" 5
}

# bats test_tags=slow
@test "immediate retries count as starts, in each way" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        inbox-ctl set rate=5/400ms
        put 6
        # shellcheck disable=SC2016
        drain_thrice -j 4 --immediate-retries 3 -- timed 0 '((attempt > 3)) || say \"outcome\":\"retry\"'
        assert_equal "$(depths) $(count_lines runs)" "done=6 24"
        assert [ "$(most_within 400)" -le 5 ]
    done
}

# bats test_tags=slow
@test "the halves of a failed batch count as starts" {
    inbox-ctl set rate=8/400ms
    put 16
    # shellcheck disable=SC2016
    drain --batch-size 8 --max-attempts 1 -- sh -c '
        ids=$(jq -r .id); for id in $ids; do echo "$(date +%s%6N) + $id"; done >>log
        ! echo "$ids" | grep -qx m3'
    assert_equal "$(depths)" "dead=1 done=15"
    assert [ "$(most_within 400)" -le 8 ]
}

# Make it an hour later, as far as the rates know.
an_hour_passes() {
    sql "UPDATE inbox.start SET at = at - interval '61 minutes'"
}

@test "an immediate retry that its rate will not soon allow is a later one, and holds no place" {
    inbox-ctl set concurrency=1
    inbox-ctl set --tenant a rate=1/1h
    put_for a 1
    # shellcheck disable=SC2016
    serve worker --immediate-retries 3 --retry-delay 1h -- each \
        '[[ $id != a1 ]] || say \"outcome\":\"retry\"'
    wait_until has_lines 1 runs
    put_for b 3
    wait_until prints "done=3 retrying=1" depths
    assert_equal "$(attempts_of a1)" 1
    assert sql_is '0|1' 'SELECT (SELECT count(*) FROM inbox.permit), sum(size) FROM inbox.start'
}

@test "a message whose immediate retries never have room still ends as a dead letter" {
    inbox-ctl set rate=1/1h
    put 1
    for _ in 1 2 3; do
        inbox-process --one-pass --immediate-retries 5 --max-attempts 2 --retry-delay 0 -- each 'exit 1'
        an_hour_passes
    done
    assert_equal "$(depths) $(attempts_of m1)" "dead=1 1 2 3"
}

@test "suspects that a rate will not soon allow go back in their halves, so the cause is found" {
    inbox-ctl set rate=4/1h
    put 4
    # Each message has been with a worker that died.
    sql 'UPDATE inbox.ticket SET crashes = 1, cohort = 1'
    for _ in 1 2 3; do
        inbox-process --one-pass --batch-size 4 --max-attempts 1 -- sh -c '
            jq -r .id | paste -s | tee -a batches | grep -qv m2'
        an_hour_passes
    done
    assert_equal "$(depths)" "dead=1 done=3"
    assert_equal "$(tr '\t\n' ' |' <batches)" "m1 m2 m3 m4|m1 m2|m3 m4|m1|m2|"
}

# bats test_tags=slow
@test "under a limit, a tenant's turn is a whole batch when batches are by tenant" {
    inbox-ctl set concurrency=10
    for tenant in {a..t}; do
        put_for "$tenant" 20
    done
    drain --batch-size 10 --group-by tenant -- sh -c 'wc -l >>sizes'
    assert_equal "$(sort sizes | uniq -c | xargs)" "40 10"
}

# bats test_tags=slow
@test "a drain does not wait for the rates of tenants whose messages have gone" {
    inbox-ctl set tenant-rate=1/1h
    put 500 '"tenant":"t&"'
    seq 500 | sed 's/.*/{"id":"later&","tenant":"t&","payload":0}/' | inbox-ingest
    serve worker --stream -- each
    wait_until prints "done=500 ready=500" depths
    wait_until sql_is t 'SELECT count(*) > 400 FROM inbox.parked_tenant'
    stop worker
    inbox-ctl cancel --all
    drain -- each
    assert sql_is 0 'SELECT count(*) FROM inbox.parked_tenant'
}

@test "what was leased and never started is not counted against the rate" {
    inbox-ctl set rate=100/1h
    put 200
    serve worker --lease-size 40 -- each 'await go'
    wait_until prints "leased=40 ready=160" depths
    kill "$(pid_of worker)"
    wait_until prints "leased=1 ready=199" depths
    touch go
    finish worker
    serve worker --stream -- each
    wait_until prints "done=100 ready=100" depths
}
