# webhook-service, in the place of a broker, as common.bash describes.
# shellcheck shell=bash disable=SC2034

ID_HEADER=Inbox-Id
TYPE_HEADER=Inbox-Type
ADDED_HEADERS='^(host|user-agent|expect|connection|content-length|idempotency-key|inbox-.*)$'

broker_setup() {
    local receiver_port
    receiver_port=$(free_port)
    BROKER_PORT=$(free_port)
    export WEBHOOK_SERVICE=127.0.0.1:$BROKER_PORT INBOX_WEBHOOK_SECRET=conformance-token
    BROKER_URL="webhook://127.0.0.1:$receiver_port/orders?verify=token"
    PUBLISH_URL=http://$WEBHOOK_SERVICE/orders
    start service "$ROOT/tests/transport/webhook-service" "$BROKER_PORT" "$receiver_port" \
        "$INBOX_WEBHOOK_SECRET"
    wait_until is_listening "$BROKER_PORT"
}

broker_backlog() {
    curl -sS --fail --max-time 60 "http://$WEBHOOK_SERVICE/backlog"
}

broker_carry_members() {
    BROKER_URL+='&format=envelope'
    PUBLISH_URL+='#format=envelope'
}

broker_carry_events() {
    PUBLISH_URL+='#format=cloudevents'
}

# Events are posted in the structured mode.
receive_event() {
    receive 1 | jq -e 'select(.headers["Content-Type"] | startswith("application/cloudevents+json"))
        | .body | fromjson | .data |= tojson'
}
