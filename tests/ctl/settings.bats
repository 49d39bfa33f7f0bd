#!/usr/bin/env bats
# inbox-ctl set and settings, and the durations and the dry run of prune.

load ../helpers/common
load ../helpers/operator

setting() {
    inbox-ctl settings "${@:2}" | jq -cr "$1"
}

revision() {
    sql "SELECT limits_revision FROM inbox.inbox"
}

@test "set creates the inbox, holds for that one alone, and none restores the default" {
    put a
    inbox-ctl set -i metrics on-conflict=drop
    assert prints $'default keep\nmetrics drop' setting '"\(.inbox) \(.["on-conflict"])"'
    inbox-ctl set -i metrics on-conflict=none
    assert prints keep setting '.["on-conflict"]' -i metrics
    inbox-ctl set --all-inboxes on-conflict=drop
    assert_equal "$(inbox-ctl settings | grep -c drop)" 2
    run -1 inbox-ctl settings -i metric
    assert_output --partial 'default, metrics'
}

@test "a bad setting is exit 64 with the right form, and changes nothing" {
    for words in '' on-conflict on-conflict= on-conflict=Drop on_conflict=drop = \
        'on-conflict=drop colour=red'; do
        # shellcheck disable=SC2086
        run -64 inbox-ctl set $words
        assert_output --partial 'on-conflict=keep|drop'
    done
    run -64 inbox-ctl set on-conflict=drop on-conflict=keep
    run -64 inbox-ctl set on-conflict=drop -- x
    run -64 inbox-ctl set --tenant acme on-conflict=drop
    run -0 inbox-ctl settings
    assert_output ""
    assert sql_is "" "SELECT to_regnamespace('inbox')"
}

@test "limits are shown in forms that set takes back, and a change leaves the others alone" {
    inbox-ctl set concurrency=5 rate=20/s tenant-rate=3/1h0m1s5ms
    inbox-ctl set tenant-concurrency=2
    inbox-ctl set --tenant acme concurrency=0 rate=7/1h30m
    inbox-ctl set --tenant Ärzte rate=1/24h
    run -0 setting 'del(.inbox)'
    assert_output '{"on-conflict":"keep","concurrency":5,"rate":"20/1s","tenant-concurrency":2,"tenant-rate":"3/3601005ms","keep-payloads":"none","keep-ids":"none","tenants":{"acme":{"concurrency":0,"rate":"7/90m"},"Ärzte":{"concurrency":"none","rate":"1/1d"}}}'
    assert prints "$output" figure .settings

    words='to_entries[] | "\(.key)=\(.value)"'
    setting "del(.inbox, .tenants) | $words" -i default | xargs inbox-ctl set -i copy
    for tenant in acme Ärzte; do
        setting ".tenants[\"$tenant\"] | $words" -i default |
            xargs inbox-ctl set -i copy --tenant "$tenant"
    done
    assert prints "$output" setting 'del(.inbox)' -i copy

    inbox-ctl set rate=none
    inbox-ctl set --tenant acme concurrency=none
    inbox-ctl set --tenant Ärzte rate=none
    assert prints '[5,"none",{"acme":{"concurrency":"none","rate":"7/90m"}}]' \
        setting '[.concurrency, .rate, .tenants]' -i default
}

@test "a bad limit is exit 64 with the right form, and changes nothing" {
    for word in rate=20 rate=0/1s rate=5/0s rate=/1s rate=1/soon tenant-rate=1.5/1s concurrency=-1 \
        concurrency=2147483648 concurrency=1/1s tenant-concurrency= keep-ids=7; do
        run -64 inbox-ctl set on-conflict=drop "$word"
        assert_output --partial 'concurrency=N, rate=N/DURATION (such as 20/1s), tenant-concurrency=N'
    done
    for word in concurrency=0 tenant-concurrency=0; do
        run -64 inbox-ctl set "$word"
        assert_output --partial 'inbox-ctl pause'
    done
    run -64 inbox-ctl set --tenant acme tenant-rate=1/1s
    assert_output --partial 'is not a setting of a tenant: write concurrency=N, rate=N/DURATION'
    run -64 inbox-ctl set rate=1/1s rate=1/2s
    run -64 inbox-ctl set --tenant a --tenant b concurrency=1
    run -64 inbox-ctl set --tenant $'\xff' concurrency=1
    run -64 inbox-ctl set --tenant '' concurrency=0
    run -64 inbox-ctl set --type t concurrency=1
    assert sql_is "" "SELECT to_regnamespace('inbox')"
}

@test "only a real change of a limit raises the revision, and unparks the tenants that it concerns" {
    unparked="SELECT string_agg(tenant, ' ' ORDER BY tenant) FROM inbox.parked_tenant WHERE until <= now()"
    inbox-ctl set concurrency=5 rate=60/1m
    inbox-ctl set --tenant a concurrency=0
    sql "INSERT INTO inbox.parked_tenant (inbox, tenant, until, is_limited)
         VALUES ('default', 'a', 'infinity', false), ('default', 'b', now() + '1h', true)"
    inbox-ctl set concurrency=5 rate=60/60s tenant-rate=none on-conflict=drop
    inbox-ctl set --tenant a concurrency=0
    inbox-ctl set --tenant b rate=none
    assert prints 2 revision
    assert sql_is "" "$unparked"
    inbox-ctl set --tenant a concurrency=none
    assert sql_is a "$unparked"
    inbox-ctl set tenant-rate=1/1s
    assert sql_is "a b" "$unparked"
    assert prints 4 revision
}

@test "a duration that prunes needs a unit, unless it is 0" {
    put a
    answer '{}'
    sql "UPDATE inbox.finished SET done_at = done_at - interval '1 hour'"
    for option in --ids --payloads; do
        run -64 inbox-ctl prune "$option" 90
        assert_output --partial "$option: '90' needs a unit, as in 90d"
        run -64 inbox-ctl prune "$option" soon
    done
    assert prints 1 message a .payload
    inbox-ctl prune --ids 0
    assert prints "" message a .id
}

@test "so does the --until of a purge or an erase" {
    put a
    reject
    sql "UPDATE inbox.dead SET dead_at = dead_at - interval '1 hour'"
    run -64 inbox-dlq purge --until 30
    assert_output --partial "--until: '30' needs a unit"
    run -64 inbox-ctl erase --until 30
    assert prints a ids inbox-dlq list --until 30
    inbox-dlq purge --until 30s
    assert prints 0 figure .dead
}

# bats test_tags=slow
@test "a dry run of prune counts what the real one changes, and changes nothing" {
    for age in 100 100 10 10 10 0; do
        put "m$((n += 1))"
        answer '{}'
        sql "UPDATE inbox.finished SET done_at = now() - interval '$age days' WHERE first_seq = $n"
    done
    put waiting
    inbox-stat --messages >before
    assert prints 2 inbox-ctl prune --ids 90d --dry-run
    assert prints 5 inbox-ctl prune --payloads 7d -n
    run -0 inbox-ctl prune --payloads 7d --ids 90d -n --verbose
    assert_line --partial '2 would be deleted, and 3 more would lose their payloads'
    assert_line 5
    inbox-stat --messages | diff before -
    inbox-ctl prune --payloads 7d --ids 90d
    assert sql_is '5|2' 'SELECT count(*), count(payload) FROM inbox.messages'
    assert prints 0 inbox-ctl prune --payloads 7d --ids 90d -n
}
