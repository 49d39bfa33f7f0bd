#!/usr/bin/env bats
# bats file_tags=heavy
# What is particular to AMQP 1.0 and Service Bus, on RabbitMQ.

export BROKER=servicebus
load ../transport/common

azure_url() {
    echo "servicebus://guest:guest@localhost:$AMQPS_PORT?$BROKER_QUERY&cacertfile=$AMQP_CA"
}

# with_proton STATEMENT: run Python with Proton's `Message`, and `send` and `receive` for the queue.
with_proton() {
    /usr/bin/python3 -c "
from proton import Message, utils
connection = utils.BlockingConnection('amqp://guest:guest@127.0.0.1:$AMQP_PORT',
                                      virtual_host='vhost:$AMQP_VHOST', allowed_mechs='PLAIN')
send = lambda message: connection.create_sender('/amq/queue/orders', name=message.id).send(message)
receive = lambda: connection.create_receiver('/amq/queue/orders').receive()
$1
connection.close()"
}

@test "properties become members, and values of AMQP's own types become JSON" {
    send '{"id":"a","type":"placed","correlation_id":"c","key":"session-7","headers":{"n":7},"value":"{\"a\":1.0}"}' \
        '{"id":17,"value":{"lines":[1,2.5,true,null]}}'
    ingest 2
    sql_is $'a|placed|c|session-7|7|{"a":1.0}\n17|||||{"lines":[1,2.5,true,null]}' \
        "SELECT id, type, correlation_id, key, headers->'n', payload FROM inbox.messages ORDER BY seq"
}

@test "servicebus:// is TLS with a key, and verifies the authority and the host name" {
    url="servicebus://guest:guest@localhost:$AMQPS_PORT?$BROKER_QUERY"
    BROKER_URL="$url&cacertfile=$AMQP_CA" fill 1
    for wrong in "$url" "${url/localhost/127.0.0.1}&cacertfile=$AMQP_CA"; do
        run -78 inbox-ingest --from "$wrong"
        assert_output --partial "certificate verify failed"
    done
    inbox-ingest --from "${url/servicebus/amqp1s}&cacertfile=$AMQP_CA" --limit 1
    prints 1 stored
}

@test "Azure's connection string gives the host, the key and the queue, and no other host gets the key" {
    export AZURE_SERVICEBUS_CONNECTION_STRING="Endpoint=sb://localhost:$AMQPS_PORT/;SharedAccessKeyName=guest"
    AZURE_SERVICEBUS_CONNECTION_STRING+=";SharedAccessKey=guest;EntityPath=/amq/queue/orders"
    BROKER_URL="servicebus://?vhost=$AMQP_VHOST&cacertfile=$AMQP_CA" fill 1
    prints 1 queue_count orders
    run -78 publish "servicebus://127.0.0.1:$AMQPS_PORT/orders" </dev/null
    assert_output --partial "is for localhost, not 127.0.0.1"
    AZURE_SERVICEBUS_CONNECTION_STRING=SharedAccessKey=hunter2 run -78 publish servicebus:// </dev/null
    refute_output --partial hunter2
}

@test "different messages with one id do not look like duplicates to Azure, and one sent again does" {
    jq -nc '{tenant: "north"}, {tenant: "south"}, {inbox: "mail"}, {inbox: "billing"},
        {inbox: "billing", payload: 2}, {inbox: "billing", seq: 9, attempt: 2, traceparent: "00-1-2-01"} |
        {id: "a", type: "placed", key: "k", payload: 1} + .' | publish "$(azure_url)"
    receive 6 >got
    prints '[5,true]' jq -sc 'map(.id) | [(unique | length), .[3] == .[5]]' got
    prints '[[true,"placed","k","a"]]' \
        jq -sc 'map([.durable, .type, .key, .headers["litebus-message-id"]]) | unique' got
}

@test "plain_id=1 sends Azure a message's own id, unless it has a tenant" {
    jq -nc '{}, {tenant: "north"} | {id: "a", inbox: "mail", payload: 1} + .' | publish "$(azure_url)&plain_id=1"
    receive 2 >got
    prints '[true,false]' jq -sc 'map(.id == "a")' got
}

@test "headers past Azure's limits make a dead letter" {
    jq -nc '[{a: 32000, b: 32000}, {trace: 32769}, {a: 30000, b: 30000, c: 30000}] | to_entries[] |
        {seq: (.key + 1), id: "a", payload_text: ("x" * 99999), headers: (.value | map_values("x" * .))}' |
        publish "$(azure_url)" >verdicts
    prints "done dead dead" outcomes <verdicts
    grep -q 'header trace takes 32769 bytes' verdicts
}

@test "a priority is counted from AMQP's default, both ways" {
    with_proton "for id, priority in ('low', 1), ('usual', 4), ('high', 9): send(Message('1', id=id, priority=priority))"
    ingest 3
    sql_is $'high|5\nusual|0\nlow|-3' "SELECT id, priority FROM inbox.messages ORDER BY priority DESC"
    echo '{"id":"a","priority":2,"payload":1}' | publish
    prints 6 with_proton "print(receive().priority)"
}

@test "a gzip body is decoded, and other encodings and the reply address are passed on" {
    with_proton "import gzip
send(Message(gzip.compress(b'[17]'), id='zipped', inferred=True, content_encoding='gzip'))
send(Message(b'\\xff', id='other', inferred=True, content_encoding='br', reply_to='answers'))"
    ingest 2
    sql_is '[17]' "SELECT payload FROM inbox.messages WHERE id = 'zipped'"
    inbox-ctl cancel --id zipped
    inbox-process --drain --to "$BROKER_URL"
    prints 'br answers' with_proton "message = receive(); print(message.content_encoding, message.reply_to)"
}

@test "a source that reads nothing while the tables are locked does not take the broker for silent" {
    envelopes 48 | pad 1 1000000 | queue_publish orders
    block_store
    start ingest inbox-ingest --from "$BROKER_URL&heartbeat=4" --batch-size 2
    wait_until store_is_awaited
    wait_until has_passed $((SECONDS + 9))
    release_batches
    wait_until -t 90 prints 48 stored
    refute grep inbox-servicebus ingest.err
}

@test "large messages among small ones neither swell the publisher nor stall a batch" {
    envelopes 8000 | pad 20 200000 >messages
    mkfifo feed
    INBOX_URL=$BROKER_URL start publisher inbox-servicebus publish <>feed
    cat messages >feed
    wait_until -t 120 has_lines 8000 publisher.out
    stayed_below 60 "$(pid_of publisher)"
    ingest 1000 prefetch=100 --batch-size 100 --batch-wait 1h
    prints 1000 stored
}

@test "a missing queue is 78 for a run that ends by itself" {
    run -78 timeout 60 inbox-ingest --from "${BROKER_URL/orders/odrers}" --limit 1
    assert_output --partial odrers
}
