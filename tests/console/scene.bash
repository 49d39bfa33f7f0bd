# What the console is tried on. Each function needs helpers/operator.bash.
# shellcheck shell=bash

# 5,000 dead letters in the inbox orders, ord_1 to ord_5000, of four errors: 2,500 of a 503, 1,500
# of a customer that is not found (one is "customer 1503"), 750 declined and 250 timed out.
make_dead_letters() {
    seq 5000 | jq -c '{id: "ord_\(.)", type: "order.placed", tenant: ["acme", "globex", "initech"][. % 3],
        correlation_id: "cart_\(.)", payload: {order: ., total: 19.99, currency: "EUR",
        lines: [{sku: "A-17", quantity: 2}]}}' | inbox-ingest -i orders
    # shellcheck disable=SC2016
    answer '{outcome: "dead", error: (.payload.order as $n | ($n % 20) as $k |
        if $k % 2 == 0 then "503 Service Unavailable from billing for order \($n)"
        elif $k < 12 then "customer \($n) not found"
        elif $k < 18 then "card declined: insufficient funds"
        else "timeout after 30s waiting for the warehouse" end)}' -i orders
}

# 59 more inboxes, in a database that has the schema. The last by name, webhooks, is stuck behind a
# dead letter, and payouts is paused. All is well with the others.
make_inboxes() {
    local names=({audit,billing,catalog,email,exports,images,invoices,ledger,refunds,reports}-{ap,eu,us}
        {search,shipping,signups,sms,stock,sync,tax,tickets,usage}-{ap,eu,us} payouts)
    sql "SELECT inbox.accept(name, '{\"id\":\"m1\",\"delay\":\"1d\",\"payload\":1}')
         FROM string_to_table('${names[*]}', ' ') name" >/dev/null
    inbox-ctl pause -i payouts
    INBOX_NAME=webhooks put_many 13 '"key":"cus_42","type":"customer.updated"'
    reject 'unknown plan \"gold\"' -i webhooks
}

HOSTILE_INBOX='x/../<b>orders</b> #?&%'

# Dead letters in that inbox, whose text would be markup, or would mislead, if it were taken as it is.
make_hostile_letters() {
    INBOX_NAME=$HOSTILE_INBOX inbox-ingest <<-'END'
		{"id":"<i>html</i>","type":"<u>t</u>","tenant":"<s>t</s>","headers":{"<em>":"</em>"},"payload":{"note":"<img src=x onerror=window.taken=1><script>window.taken=1</script>"}}
		{"id":"exact","payload":{"b":1,"b":2,"10":1.10,"2":12345678901234567890,"e":[1E400,-0,{},[]],"s":"\u0041\ud800,:{\"\\"}}
		{"id":"pay\u202egpj.exe","payload_text":"line\r\n\u001b[31m\u0000\u200b\u202eend\\"}
		{"id":"bytes","payload_base64":"Y2Fm6SAAXA=="}
	END
    printf '{"id":"direction","payload":{"to":"\342\200\256evil\177"}}\n' | INBOX_NAME=$HOSTILE_INBOX inbox-ingest
    printf '{"id":"long","payload":["%03000000d","the end"]}\n' 0 | INBOX_NAME=$HOSTILE_INBOX inbox-ingest
    inbox-process --drain -i "$HOSTILE_INBOX" -- \
        sh -c 'cat >/dev/null; printf "<img src=x onerror=window.taken=1> \342\200\256no" >&2; exit 65' 2>>answer.err
}
