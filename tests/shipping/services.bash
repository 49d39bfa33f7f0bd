# The files of share/service, with their placeholders filled in for one test.
# shellcheck shell=bash

# A queue of $1 orders, and a handler that notes each id in the file `handled`.
prepare_orders() {
    use_rabbitmq
    queue_declare orders
    seq -f '{"id":"order-%g"}' "$1" | queue_publish orders
    : >handled
    cat >handler <<-END
		#!/bin/sh
		while [ -e '$TEST_DIR/hold' ]; do echo >>'$TEST_DIR/held'; sleep 0.1; done
		echo "\$INBOX_MESSAGE_ID" >>'$TEST_DIR/handled'
	END
    chmod +x handler
}

# A secret and a port for the gateway, and the demo's shop as its application.
prepare_hooks() {
    SECRET=whsec_$SRANDOM$SRANDOM
    GATEWAY_PORT=$(free_port)
    SHOP_PORT=$(free_port)
    export no_proxy=127.0.0.1
    start shop "$ROOT/share/demo/shop" "$SHOP_PORT"
    wait_until is_listening "$SHOP_PORT"
}

# send_payment ID [SECRET]: print the status of the answer.
send_payment() {
    jq -c --arg id "$1" '.id = $id' "$ROOT/share/demo/payment.json" >payment.json
    INBOX_WEBHOOK_SECRET=${2:-$SECRET} "$ROOT/share/demo/send-webhook" \
        "http://127.0.0.1:$GATEWAY_PORT/stripe" payment.json | sed -n 's/^HTTP //p'
}

# assert_relayed_once ID...: these are all that the shop has got.
assert_relayed_once() {
    wait_until prints "$#" sql "SELECT count(*) FROM inbox.messages
        WHERE inbox = 'hooks' AND state = 'done'"
    sql_is "$#" "SELECT count(*) FROM inbox.messages"
    assert_equal "$(cut -d ' ' -f 2 shop.out | sort)" "$(printf '%s\n' "$@")"
}

# assert_secret_is_kept RECEIVER-PID WORKER-PID: no command has it, nor the worker and its child.
assert_secret_is_kept() {
    local pid child
    ps -eww -o args >commands
    refute grep -F "$SECRET" commands
    assert grep -qzF "$SECRET" "/proc/$1/environ"
    child=$(pgrep -P "$2")
    for pid in "$2" $child; do
        run -1 grep -zF "$SECRET" "/proc/$pid/environ"
    done
}

fill_in() {
    sed -e "s|postgresql://inbox@localhost/inbox|$INBOX_DB|" \
        -e "s|amqp://localhost/|${AMQP_URL-}|" \
        -e "s|/usr/local/bin/handle-order|$TEST_DIR/handler|" \
        -e "s|127.0.0.1:8787|127.0.0.1:${GATEWAY_PORT-}|" \
        -e "s|127.0.0.1:3000|127.0.0.1:${SHOP_PORT-}|" \
        -e "s|INBOX_WEBHOOK_SECRET=\"\?|&${SECRET-}|" \
        -e "s|/home/inbox[a-z-]*|$TEST_DIR|" \
        -e "s|^PATH=|PATH=$BIN:|" \
        -e "s|^user=.*|user=$(id -un)|" "$ROOT/share/service/$1"
}

assert_each_handled_once() {
    assert_equal "$(sort handled)" "$(seq -f order-%g "$1" | sort)"
    prints "$1" jq .done <(inbox-stat -i orders --json)
    prints 0 queue_count orders
}
