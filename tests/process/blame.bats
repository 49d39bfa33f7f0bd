#!/usr/bin/env bats
# When several messages fail together, the failure counts only against the one that caused it.
# shellcheck disable=SC2016

load helpers

@test "one poison message among 1,000 in a batch costs tens of runs, and only it goes dead" {
    put 1000
    drain --batch-size 1000 --max-attempts 3 -- sh -c 'echo >>processes; ! grep -q "\"m617\""'
    assert_equal "$(depths)" "dead=1 done=999"
    assert_equal "$(field m617 .reason)" attempts
    assert [ "$(count_lines processes)" -lt 40 ]
}

@test "one poison message among 1,000 in a stream costs tens of runs, and only it goes dead" {
    put 1000
    drain --stream --max-attempts 3 -- each '[[ $id != m617 ]] || kill -KILL $$'
    assert_equal "$(depths)" "dead=1 done=999"
    assert_equal "$(field m617 .state)" dead
    assert [ "$(count_lines processes)" -lt 60 ]
}

@test "a stream handler that reads ahead does not get the oldest message blamed" {
    put 40
    drain --stream --max-attempts 1 -- bash -c '
        while read -r line; do
            lines=("$line")
            while read -rt 0 && read -r line; do lines+=("$line"); done
            [[ ${lines[*]} != *\"m23\"* ]] || exit 1
            printf "%s\n" "${lines[@]}" | grep -o "\"seq\":[0-9]*" | sed "s/.*/{&}/" >&3
        done'
    assert_equal "$(depths)" "dead=1 done=39"
    assert_equal "$(field m23 .state)" dead
}

@test "a stream handler that dies late of an earlier message counts against no later one" {
    serve worker --stream --max-attempts 1 -- each '[[ ! $ill ]] || exit 1; [[ $id != a ]] || ill=yes'
    put_one a
    wait_until prints a:done fates
    put_one b
    wait_until prints "a:done b:done" fates
}

@test "exit 65 of a batch rejects only the message that causes it alone" {
    put 8
    drain --batch-size 8 -- sh -c '! grep -q "\"m3\"" || exit 65'
    assert_equal "$(depths)" "dead=1 done=7"
    assert_equal "$(field m3 .reason)" rejected
}

# bats test_tags=slow
@test "a timeout is blamed on the message that hangs" {
    for way in batch stream; do
        enter "$way"
        put 3
        drain --timeout 1s --max-attempts 1 -- each '[[ $id != m2 ]] || sleep 100'
        assert_equal "$(fates | sed 's/m2:\(attempts\|crashed\)/m2:dead/')" "m1:done m2:dead m3:done"
    done
}

@test "while other runs succeed, suspects are halved at once" {
    put 64
    drain --batch-size 64 --retry-delay 1h -- sh -c '! grep -q "\"m20\""'
    assert_equal "$(depths)" "done=63 retrying=1"
}

# bats test_tags=slow
@test "several poison messages are all found" {
    for way in batch stream; do
        enter "$way"
        put 40
        drain --max-attempts 1 -- each '[[ $id != m?7 ]] || exit 1'
        assert_equal "$(messages --state dead | jq -r .id | sort | paste -sd ' ')" "m17 m27 m37"
        assert_equal "$(depths)" "dead=3 done=37"
    done
}

@test "an outage that fails every batch does not multiply the load, and counts against no message" {
    put 1000
    drain --batch-size 100 --retry-delay 1h --max-attempts 1 -- sh -c 'echo >>processes; exit 1'
    assert [ "$(count_lines processes)" -le 30 ]
    assert_equal "$(messages --state dead)" ""
}

@test "an outage that kills every stream handler does not start one for each message" {
    put 1000
    drain --stream --retry-delay 1h -- each 'exit 1'
    assert [ "$(count_lines processes)" -le 60 ]
    assert_equal "$(messages --state dead)" ""
}

# bats test_tags=slow
@test "after an outage every message is done" {
    for way in batch stream; do
        enter "$way"
        put 100
        serve worker --retry-delay 100ms -- each '[[ -e mended ]] || exit 1'
        wait_until has_lines 6 processes
        touch mended
        wait_until prints done=100 depths
    done
}

@test "a stream's suspects go on when the last part of them cannot be recorded" {
    put 4
    sql <<-'END'
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON inbox.lease FOR EACH ROW
		    WHEN (NEW.attempt = 2 AND NEW.seqs @> 4::bigint) EXECUTE FUNCTION refuse();
	END
    drain --stream --lease-size 4 --lease 10m --max-attempts 1 -- \
        each '[[ $id != m2 && $attempt != 1 ]] || exit 1'
    assert_equal "$(fates)" "m1:done m2:crashed m3:done m4:scheduled"
}
