#!/usr/bin/env bats
# bats file_tags=heavy
# A real cluster of three loses a leader under load. One test does it all, as a boot is slow.

export BROKER=amqp
load ../transport/common

setup() {
    common_setup
    rabbit_start_cluster a b c
    use_rabbitmq a
    wait_until -t 60 prints 3 running_nodes
}

running_nodes() {
    rabbit_api GET nodes | jq 'map(select(.running)) | length'
}

# Each different list of the nodes that hold a queue, with its leader first.
placements() {
    rabbit_ctl list_queues -p "$AMQP_VHOST" --formatter json leader members |
        jq -r 'map([.leader] + (.members - [.leader] | sort) | map(rtrimstr("@localhost")) | join(" "))
            | unique[]'
}

# url_of QUEUE NODE...
url_of() {
    local node hosts=
    for node in "${@:2}"; do
        hosts+=,127.0.0.1:$(rabbit_port "$node")
    done
    echo "amqp://guest:guest@${hosts#,}/$AMQP_VHOST?queue=$1"
}

# supply INBOX...: give each of them the same messages, until there is a file named `enough`.
supply() {
    local first inbox
    for ((first = 1; ; first += 500)); do
        [[ ! -e enough ]] || return 0
        for inbox; do
            seq "$first" $((first + 499)) | sed "s/.*/{\"id\":\"$inbox&\",\"payload\":&}/" |
                inbox-ingest -i "$inbox-out" || return 1
        done
        sleep 0.2
    done
}

# carry NAME URL: from the inbox NAME-out, through the cluster, to the inbox NAME.
carry() {
    start "$1-worker" inbox-process -i "$1-out" --max-attempts 1 --to "$2"
    start "$1-ingest" inbox-ingest -i "$1" --from "$2"
}

count_in() {
    sql "SELECT count(*) FROM inbox.messages WHERE inbox = '$1'"
}

# has_at_least COUNT INBOX
has_at_least() {
    (($(count_in "$2") >= $1))
}

contents_of() {
    sql "SELECT count(*), md5(string_agg(id || ' ' || payload::text, ' ' ORDER BY id))
        FROM inbox.messages WHERE inbox = '$1'"
}

@test "nothing is lost in either direction when the leader is killed under load" {
    queue_declare near quorum
    queue_declare far quorum
    queue_declare log stream
    wait_until prints 'a b c' placements

    # Two pairs lose their node together with the leader, and one loses only the leader.
    carry near "$(url_of near a b c)"
    carry log "$(url_of log a c b)"
    carry far "$(url_of far b a c)"
    start supply supply near far log
    for queue in near far log; do
        wait_until -t 60 has_at_least 1500 "$queue"
    done

    # The leader stands still for a moment, so that it is sure to die with messages on their way.
    kill -STOP "$(rabbit_pid a)"
    wait_until has_at_least $(($(count_in near-out) + 1000)) near-out
    rabbit_crash a
    wait_until has_at_least $(($(count_in near-out) + 2000)) near-out
    touch enough
    finish supply
    assert_equal "$status" 0

    for queue in near far log; do
        wait_until -t 90 prints "$(contents_of "$queue-out")" contents_of "$queue"
        wait_until sql_is 'done' "SELECT DISTINCT state FROM inbox.messages WHERE inbox = '$queue-out'"
    done
    for name in {near,log}-{worker,ingest}; do
        grep -q "the broker at 127.0.0.1:$(rabbit_port a).*trying again" "$name.err"
    done
    refute grep 'created again' log-ingest.err
    for name in {near,far,log}-{worker,ingest}; do
        stop "$name"
        assert_equal "$name $status" "$name 0"
    done

    # New runs start although their first node is dead.
    url=$(url_of near a b c)
    envelopes 10 | inbox-ingest -i late-out
    inbox-process -i late-out --drain --to "$url"
    start late inbox-ingest -i late --from "$url"
    wait_until sql_is 10 "SELECT count(*) FROM inbox.messages WHERE inbox = 'late' AND id LIKE 'm%'"
}
