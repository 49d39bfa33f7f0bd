#!/usr/bin/env bats
# Each check of the chaos run's webhook load can fail.
# bats file_tags=slow
# shellcheck disable=SC2016

load ../helpers/common

# request NUMBER OUTCOME BEGAN ENDED
request() {
    printf '{"id":"e%s","outcome":"%s","began":%s,"ended":%s}\n' "$@" >>requests
}

# delivery NUMBER ANSWER AT: the application is replaced at 55.
delivery() {
    printf '{"id":"e%s","answer":"%s","at":%s,"pid":%s,' "$@" $(($3 < 55 ? 5 : 6))
    printf '"key":"k","idempotency_key":"i%s","body":"{ \\"n\\":%s}"}\n' "$1" "$1"
} >>deliveries

# A small history in which every promise was kept. Webhook N is sent at 10 N, and fault N comes at
# 10 N + 5. 1 is sent twice, and 9 is refused while 10 waits behind it, and then succeeds twice.
sound() {
    local n kind
    for n in {1..10}; do
        printf '{"id":"e%s","key":"k","body":"{\\n\\"n\\":%s}"}\n' "$n" "$n" >>webhooks
        printf '{"id":"e%s","state":"done","payload":{"n":%s}}\n' "$n" "$n" >>stored
        request "$n" 200 "${n}0" "${n}1"
        ((n > 8)) || delivery "$n" 200 "${n}2"
    done
    request 1 200 32 33
    request 2 refused 16 17
    request 3 broken 26 27
    request 7 503 66 67
    request 8 stale 76 77
    delivery 9 500 92
    delivery 9 429 93
    delivery 9 close 94
    delivery 9 200 102
    delivery 9 200 103
    delivery 10 200 104
    n=0
    for kind in 'kill '{ingester,receiver,worker,publisher,application,postgres} \
        'overlap ingester'; do
        n=$((n + 1))
        printf '{"kind":"%s","began":%s5,"victim":%s,"successor":%s}\n' \
            "$kind" "$n" "$n" $((n + 1))
    done >faults
    echo 'LOG:  database system was not properly shut down; automatic recovery in progress' \
        >postgres.log
}

@test "a sound history of webhooks passes, and each check fails on its kind of damage" {
    local -A failed
    sound
    run -0 "$BATS_TEST_DIRNAME/chaos/webhook-check" 10
    assert_line '26 checks passed, 0 failed'
    while IFS='|' read -r finding file damage; do
        sed -i.sound "$damage" "$file"
        run -1 "$BATS_TEST_DIRNAME/chaos/webhook-check" 10
        assert_line --partial "FAILED $finding:"
        failed[$finding]=1
        mv "$file.sound" "$file"
    done <<-'END'
		never got a 200|requests|10s/200/503/
		turned away|requests|s/503/401/
		cut off by an overlapping restart|requests|s/stale/refused/
		cut off by an overlapping restart|requests|s/stale/broken/
		not stored|stored|3d
		stored twice|stored|3p
		invented|stored|3{p;s/e3/e11/}
		invented|deliveries|3{p;s/e3/e11/}
		altered in the database|stored|3s/:3/:4/
		dead|stored|3s/done/dead/
		unfinished|stored|3s/done/leased/
		missing at the application|deliveries|$d
		missing at the application|deliveries|$s/200/500/
		altered at the application|deliveries|3s/:3}/:3.0}/
		altered at the application|deliveries|9s/{ /{/
		wrong Inbox-Key|deliveries|3s/"k"/null/
		bad signature|deliveries|12s/200/401/
		no Idempotency-Key|deliveries|3s/"i3"/null/
		Idempotency-Key changed|deliveries|10s/i9/other/
		Idempotency-Key shared|deliveries|s/i3/i4/
		went backwards|deliveries|2{h;d};3G
		went backwards|deliveries|13{h;d};14G
		overtook an unfinished webhook|deliveries|s/"at":104/"at":101/
		wrong number of webhooks|webhooks|$d
		too few sent twice|requests|11d
		sent out of turn|requests|s/"began":40/"began":30/
		order never at stake|deliveries|s/"at":102/"at":95/
		answer never given|deliveries|/"500"/d
		answer never given|deliveries|/"429"/d
		answer never given|deliveries|/"close"/d
		fault never inflicted|faults|/publisher/d
		fault without traffic|faults|s/"began":15/"began":5/
		fault without traffic|faults|s/"began":75/"began":102/
		fault without traffic|deliveries|s/"at":42/"at":46/
		fault without a trace|faults|s/"successor":4/"successor":3/
		fault without a trace|requests|/refused/d
		fault without a trace|requests|/broken/d
		fault without a trace|requests|/503/d
		fault without a trace|deliveries|s/"pid":6/"pid":5/
		fault without a trace|postgres.log|d
	END
    assert_equal "${#failed[@]}" 26
}
