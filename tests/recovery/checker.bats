#!/usr/bin/env bats
# Each check of the chaos run can fail.
# shellcheck disable=SC2016

load ../process/helpers

# A small history in which every promise was kept.
sound() {
    rm -f ./*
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
    assert_line '24 checks passed, 0 failed'
    while IFS='|' read -r finding file damage; do
        sound
        sed -i "$damage" "$file"
        run -1 "$BATS_TEST_DIRNAME/chaos/check"
        assert_line --partial "FAILED $finding:"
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
	END
}
