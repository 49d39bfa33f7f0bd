#!/usr/bin/env bats
# The messages of a worker that died several times in a row.
# shellcheck disable=SC2016

load ../process/helpers

# hold NAME JOBS: a worker whose handlers each take one message, and keep it until the file `go` exists.
hold() {
    local one=()
    [[ $INBOX_NAME != batch* ]] || one=(--batch-size 1)
    : >runs
    serve "$1" -j "$2" --lease-size "$2" --max-attempts 1 "${one[@]}" -- each 'await go'
}

leased() {
    sql "SELECT count(*) FROM inbox.messages WHERE inbox = '$INBOX_NAME' AND state = 'leased'"
}

expire() {
    sql "UPDATE inbox.worker SET expires_at = now() WHERE inbox = '$INBOX_NAME'"
}

# die_holding JOBS: a worker fills its slots and is killed.
die_holding() {
    hold victim "$1"
    wait_until prints "$1" leased
    wait_until has_lines "$1" runs
    stop victim KILL
    expire
}

# lease_as N COUNT IDLE: worker N leases in SQL. Prints "MORE IS DUE|SOLO|PASSED_SUSPECT|ALL IT HOLDS".
lease_as() {
    local worker="'00000000-0000-0000-0000-00000000000$1'"
    sql "SELECT inbox.join($worker, 'default', NULL, 'host', 1, 600000, 5, true)" >/dev/null
    sql "SELECT wait_ms = 0 IS TRUE, solo IS TRUE, passed_suspect
         FROM inbox.lease_due($worker, 1, 'default', NULL, NULL, $3, $2, 1000000)" | tr '\n' '|'
    sql "SELECT range_agg(r) FROM inbox.lease, unnest(seqs) r WHERE worker = $worker"
}

# bats test_tags=slow
@test "after two, three and four kills in a row, the next worker still fills its slots" {
    for way in "${WAYS[@]}"; do
        enter "$way"
        put 64
        for _ in 1 2 3 4; do
            die_holding 16
        done
        hold survivor 16
        wait_until has_lines 16 runs
        assert_equal "$(cut -d ' ' -f 3 runs | sort -u | wc -l)" 16
        touch go
        wait_until prints done=64 depths
    done
}

@test "a worker holds one cohort of suspects at a time, and another worker takes the other" {
    put 8
    die_holding 8
    die_holding 8
    assert_equal "$(lease_as 1 2 true)" 't|f|f|{[1,3)}'
    assert_equal "$(lease_as 1 100 false)" 'f|f|f|{[1,5)}'
    put_one ordinary
    assert_equal "$(lease_as 1 100 false)" 'f|f|f|{[1,5),[9,10)}'
    assert_equal "$(lease_as 2 100 false)" 'f|f|f|{[5,9)}'
}

@test "many suspects are split eight ways" {
    put 80
    for worker in 1 2; do
        lease_as "$worker" 100 true
        expire
    done
    assert_equal "$(lease_as 3 100 true)" 'f|f|f|{[1,11)}'
}

@test "a suspect runs alone only when it is the last of its cohort after three deaths" {
    put 4
    for worker in 1 2 3; do
        lease_as "$worker" 100 true
        expire
    done
    assert_equal "$(lease_as 4 100 false)" 'f|f|t|{[3,5)}'
    assert_equal "$(lease_as 5 100 true)" 't|t|f|{[1,2)}'
    assert sql_is 0 'SELECT count(*) FROM inbox.failure'
    expire
    lease_as 6 1 true
    assert sql_is 1 'SELECT seq FROM inbox.failure'
}
