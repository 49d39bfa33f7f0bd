#!/usr/bin/env bats
# bats file_tags=heavy
# The recipes that need another PostgreSQL or a foreign producer, and all of them in one database.
# shellcheck disable=SC2016,SC2034,SC2154

load recipes

# Set NEWER to the programs of PostgreSQL 18, and OLDER to those of an earlier version.
find_versions() {
    NEWER=$("$ROOT/share/make/conda" postgresql=18)/bin
    OLDER=$PG_BIN
    [[ $("$OLDER/postgres" --version) =~ \ 1[4-7]\. ]] ||
        OLDER=$("$ROOT/share/make/conda" postgresql=14)/bin
}

@test "the private server moves to a newer major version with every message in its state" {
    find_versions
    export INBOX_DB=local INBOX_PG_BIN=$OLDER
    inbox-ingest -i orders <<-'END'
		{"id":"done","payload":19.990}
		{"id":"dead","key":"k","payload_base64":"AP8="}
		{"id":"blocked","key":"k","payload_text":"é"}
		{"id":"later","delay":"1h","payload":{}}
	END
    inbox-process -i orders --drain -- sh -c '[ "$INBOX_MESSAGE_ID" = done ] || exit 65'
    inbox-ctl set -i orders rate=100/1s
    before=$(inbox-stat --messages && inbox-ctl settings)

    export INBOX_PG_BIN=$NEWER PATH=$NEWER:$PATH
    follow 'Upgrading the private server'
    prints 18 cat "$XDG_STATE_HOME/inbox/db/data/PG_VERSION"
    assert_equal "$(inbox-stat --messages && inbox-ctl settings)" "$before"
    printf '{"id":"%s","payload":19.990}\n' 'done' new | inbox-ingest -i orders
    inbox-dlq retry -i orders --all
    inbox-process -i orders --drain -- true
    prints 'done:done dead:done blocked:done later:scheduled new:done' states orders
}

@test "Celery's tasks and a retry come from Celery itself as a message each" {
    use_rabbitmq
    "$ROOT/tests/ingest/celery-tasks" "$AMQP_URL"
    eval "$(display 'Celery/2' | sed "s|amqp://localhost/|$AMQP_URL|") --limit 4"
    run -0 again Celery inbox-process
    assert_equal "$(jq -r '"\(.[1]) \(.[0] | split(" ")[1]) \(.[2])"' <<<"$output")" \
        $'charge 0 [17]\nrefund 0 [17]\nemail 0 [17]\ncharge 1 [17]'
    prints 0 queue_count celery
}

@test "Debezium's records come from Kafka with their keys, and a tombstone is no failure" {
    # shellcheck source=tests/transport/kafka.bash
    source "$ROOT/tests/transport/kafka.bash"
    broker_setup
    kcat -P -b "$KAFKA_ADDRESS" -t shop.public.customers -p 0 -K '|' -Z <<-'END'
		{"id":7}|{"schema":{},"payload":{"op":"r","before":null,"after":{"id":7},"source":{"lsn":1}}}
		{"id":7}|{"op":"d","before":{"id":7},"after":null,"source":{"lsn":1}}
		{"id":7}|
	END
    eval "$(display 'Debezium/2' | sed "s|//localhost|//$KAFKA_ADDRESS|") --limit 3"
    prints $'["r",{"id":7}]\n["d",{"id":7}]' again Debezium inbox-process
    sql_is '{"id":7}|done|3' 'SELECT key, state, count(*) FROM inbox.messages GROUP BY 1, 2'
}

@test "a notification of SNS comes through SQS under its own id" {
    # shellcheck source=tests/transport/sqs.bash
    source "$ROOT/tests/transport/sqs.bash"
    broker_setup
    use_queue notices
    topic=$(aws sns -d 'Action=CreateTopic&Name=events' | grep -oP '<TopicArn>\K[^<]+')
    aws sns -d "Action=Subscribe&TopicArn=$topic&Protocol=sqs" \
        -d Endpoint=arn:aws:sqs:eu-west-1:123456789012:notices
    id=$(aws sns -d "Action=Publish&TopicArn=$topic" --data-urlencode 'Message={"total":19.90}' |
        grep -oP '<MessageId>\K[^<]+')
    eval "$(display 'Amazon SNS/2' | sed "s|?region=|?endpoint=$SQS_ADDRESS\&region=|") --limit 1"
    sql_is "$id"'|{"total":19.90}' 'SELECT id, payload FROM inbox.messages'
}

@test "all the recipes work in one shell and one database, from the last to the first" {
    # The parts of a recipe keep their order. Each recipe begins at a .Sh.
    mapfile -t headings < <(sed -n '/^\.Sh DESCRIPTION/,$p' "$PAGE" | grep '^\.S[hs] ' |
        tac -bs '.Sh ' | cut -c 5- |
        grep -xFf <("$ROOT/tests/shipping/displays" "$PAGE" | sed -n 's|^session \(.*\)/.*|\1|p'))
    assert_equal "${headings[0]}, ${headings[-1]}" 'MORE THAN ONE DATABASE, DESCRIPTION'
    follow DESCRIPTION "${headings[@]}"
}
