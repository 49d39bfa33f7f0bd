#!/usr/bin/env bats
# Each check of the chaos run can fail.
# bats file_tags=slow
# shellcheck disable=SC2016

load ../process/helpers

# A small history in which every promise was kept.
sound() {
    cat >published <<-END
		{"id":"a:1","act":"ok","key":"k","ordered":true}
		{"id":"a:2","act":"flaky","key":"k","ordered":true}
		{"id":"a:3","act":"reject"}
		{"id":"sql:4","act":"ok","padding":"x"}
	END
    jq -c '{inbox: (.id | split(":")[0]), seq: (.id | split(":")[1] | tonumber), id, payload: .,
            state: (if .act == "reject" then "dead" else "done" end)}' published >stored
    printf '{"inbox":"out","id":"%s","payload":{"id":"%s"}}\n' 'a:1 1 7' a:1 'a:2 2 7' a:2 x sql:4 >>stored
    echo '{"id":"a:3","act":"reject","rival":true}' >rivals
    jq -c '{inbox: "a", id: "conflict-1", state: "dead", reason: "conflict",
            headers: {"inbox-claimed-id": .id}, payload: .}' rivals >>stored
    printf '%s 7\n' {begin,ok}' a:1 1' {begin,failed}' a:2 1' {begin,ok}' a:2 2' >runs
    echo '{"id":"a:1","outcome":"accepted"}' >a.receipts
    echo sql:4 >effects
    echo sql >slow-inboxes
    add_applications
    add_endings
    add_limits
    sed -i 's/^{/{"accepted_at":"1970-01-01T00:00:08Z",/' stored
}

# All are accepted at 8 s. 9 expires after its second, 10 is superseded by 11, and 11 starts in time.
add_endings() {
    cat >>published <<-END
		{"id":"a:9","act":"ok","ttl":1}
		{"id":"a:10","act":"ok","key":"s"}
		{"id":"a:11","act":"ok","key":"s","supersede":true,"ttl":2,"tenant":"t"}
	END
    tail -n 3 published | jq -c '{"a:9": "expired", "a:10": "superseded"}[.id] as $reason |
        {inbox: "a", seq: (.id[2:] | tonumber), id, payload: ., done_at: "1970-01-01T00:00:09Z"} +
        if $reason then {state: "removed", $reason} else {state: "done"} end' >>stored
    echo '{"inbox":"out","id":"a:11 1 7","payload":{"id":"a:11"}}' >>stored
    printf '%s a:11 1 7\n' begin ok >>runs
    echo 'offered a:11' >>timeline
    echo '{"inbox":"a","counters":{"expired":1,"superseded":1}}' >counters
}

# Each limit is reached. 6 may have started a whole second after 1, and 11 comes as a hold ends.
add_limits() {
    cat >limits <<-END
		{"inbox":"a","tenant":null,"concurrency":2,"rate":"2/1s","tenant-concurrency":2,"tenant-rate":"2/1s"}
		{"inbox":"a","tenant":"t","concurrency":1,"rate":"1/1s"}
	END
    cat >'times' <<-END
		started a:1 1000000 1010000
		started a:2 1500000 1510000
		started a:6 1900000 2000000
		started a:11 9000000 9000000
		ran a:1 1010000 2000000
		ran a:2 1510000 2100000
		ran a:6 2000000 2100000
		ran a:11 9000000 9100000
	END
    echo '{"inbox":"a","scope":"tenant:t","seen_at":"1970-01-01T00:00:07Z","until":"1970-01-01T00:00:09Z"}' >holds
}

# The messages 5 and 6 are in open transactions at once, so 6 may run first. The answer to the
# commit of 5 is lost. 7 is rolled back, and 8 is offered after the commit of 6.
add_applications() {
    printf '{"id":"a:%s","act":"ok","key":"k"}\n' 5 6 7 8 >attempted
    printf 'a:%s\n' 5 6 8 >business
    jq -c 'select(.id != "a:7") |
           {inbox: "a", seq: (.id[2:] | tonumber), id, payload: ., state: "done"},
           {inbox: "out", id: "\(.id) 1 7", payload: {id}}' attempted >>stored
    printf '%s 1 7\n' {begin,ok}' a:6' {begin,ok}' a:8' {begin,ok}' a:5' >>runs
    printf '%s\n' 'offered '{a:1,a:2,a:3,sql:4} 'committed a:1' 'offered a:'{5,6,7} 'committed a:6' \
        'rolled-back a:7' 'error-none a:5' {offered,committed}' a:8' >timeline
}

@test "a sound history passes, and each kind of damage is named" {
    sound
    run -0 "$BATS_TEST_DIRNAME/chaos/check"
    assert_line '34 checks passed, 0 failed'
    while IFS='|' read -r finding file damage; do
        sed -i.sound "$damage" "$file"
        run -1 "$BATS_TEST_DIRNAME/chaos/check"
        assert_line --partial "FAILED $finding:"
        mv "$file.sound" "$file"
    done <<-'END'
		lost|stored|3d
		stored twice|stored|1p
		stored twice|a.receipts|p
		altered or invented|stored|1s/"ok"/"no"/
		conflict lost|stored|8d
		conflict lost|stored|8s/,"rival":true//
		conflict invented|stored|8p
		unfinished|stored|3s/dead/leased/
		done but never handled|runs|2d
		innocent dead letter|stored|1s/done/dead/
		guilty but done|stored|3s/dead/done/
		accepted out of order|published|1{h;d};2G
		run out of order|runs|$abegin a:1 2 7
		run twice at once|runs|2{h;d};3G
		attempt fell|runs|$abegin a:2 1 7
		send without its completion|stored|s/a:2 2 7/a:2 1 7/
		completion without its send|stored|5d
		sent by two attempts|stored|5p
		effect twice|effects|p
		effect without its completion|effects|$aa:3
		lost|stored|9d
		lost|business|$aa:7
		stored without its commit|business|1d
		handled without its commit|runs|$abegin a:7 1 7
		handled without its commit|effects|$aa:7
		overtaken after its commit|timeline|/offered a:6/icommitted a:5
		overtaken after its commit|runs|7,8{H;d};10{G;s/\n\n/\n/}
		overtaken after its commit|runs|$abegin a:1 1 7
		application deadlocked|timeline|s/error-none/error-40P01/
		application refused|timeline|s/error-none/error-55P03/
		no large message over a slow link|stored|4s/,"padding":"x"//
		concurrency passed|times|s/^ran a:6 2000000/ran a:6 1999999/
		concurrency passed|limits|1s/"concurrency":2/"concurrency":1/
		rate passed|times|s/1900000 2000000/1900000 1999999/
		tenant's concurrency passed|limits|s/"tenant-concurrency":2/"tenant-concurrency":1/
		tenant's concurrency passed|times|/^ran a:11/p
		tenant's rate passed|limits|s/"tenant-rate":"2/"tenant-rate":"1/
		tenant's rate passed|times|/^started a:11/p
		started during a hold|holds|s/09Z/10Z/
		started during a hold|holds|s/09Z/10Z/;s/tenant:t/inbox/
		expired with time left|stored|/"expired"/s/09Z/08.999Z/
		expired with time left|published|s/,"ttl":1//
		started after its expiry|times|s/9000000 9000000/11000000 11000000/
		last of its key superseded|stored|/"seq":11/s/"done"/"removed","reason":"superseded"/
		superseded unasked|published|s/"supersede":true,//
		unfinished|stored|s/"expired"/"purged"/
		endings miscounted|counters|s/"expired":1/"expired":2/
		endings miscounted|counters|s/"superseded":1/"superseded":0/
	END
}
