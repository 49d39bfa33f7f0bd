#!/usr/bin/env bats
# The requests that a worker makes.
# bats file_tags=slow
# shellcheck disable=SC2030,SC2031

load http

@test "each payload is posted as it came, to the URL's own path and query" {
    start_application
    inbox-ingest <<-'END'
		{"id":"json","payload":{"b":19.990, "a":1e400}}
		{"id":"text","payload_text":"é\n"}
		{"id":"bytes","payload_base64":"AP8="}
		{"id":"typed","content_type":"text/csv","payload_text":""}
	END
    APP="$APP/a%2Fb?to=a@b&timeout=x" deliver timeout=1m
    run requests '[.headers["content-type"], .base64] | join(" ")'
    assert_output - <<-END
		application/json $(printf '{"b":19.990, "a":1e400}' | base64)
		text/plain; charset=utf-8 w6kK
		application/octet-stream AP8=
		text/csv$(printf ' ')
	END
    prints '/hooks/a%2Fb?to=a@b&timeout=x' jq -sr 'map(.target) | unique[]' app.out
    prints 4 counter succeeded
}

@test "a message's text stays text in a header, and its own headers are not sent" {
    start_application
    jq -nc '{id: "a\r\nEvil: 1", type: "é 100%", tenant: " \"t\"", key: "k:1/2", payload: 1,
        content_type: "x\r\nEvil: 2", traceparent: "00-1\nEvil: 3",
        headers: {Authorization: "x", Host: "elsewhere", Evil: "4"}}' | inbox-ingest
    deliver
    run requests '.headers | del(.host, .accept, .["user-agent", "idempotency-key"]) | to_entries[] | join(": ")'
    assert_output - <<-'END'
		content-type: application/json
		inbox-id: a%0D%0AEvil:%201
		inbox-type: %C3%A9%20100%25
		inbox-tenant: %20%22t%22
		inbox-key: k:1/2
		inbox-attempt: 1
		content-length: 1
	END
    prints "127.0.0.1:$APP_PORT" requests .headers.host
}

@test "Idempotency-Key is the same for each attempt, and differs for each tenant" {
    start_application
    parent=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01
    order a 'status: 500, until: 3' "tenant: \"north\", traceparent: \"$parent\""
    order a 'status: 500, until: 3' 'tenant: "south"'
    deliver '' --retry-delay 0 --spans spans
    run jq -sc 'group_by(.headers["idempotency-key"]) | map(map(.headers["inbox-attempt"]))' app.out
    assert_output '[["1","2","3"],["1","2","3"]]'
    prints 3 grep -c "\"traceparent\": \"${parent:0:35}" app.out
}

@test "Idempotency-Key differs for another inbox and for a repaired letter, but not after a plain retry" {
    start_application
    order a 'status: 400'
    deliver
    inbox-dlq retry --all
    deliver
    inbox-dlq list | jq -c '.payload = 1' | inbox-dlq retry --replace -
    deliver
    inbox-stat --messages | inbox-ingest -i other
    deliver '' -i other
    prints '2 1 1' xargs < <(requests '.headers["idempotency-key"]' | uniq -c | awk '{ print $1 }')
}

@test "with INBOX_HTTP_SECRET each format is signed as Standard Webhooks, and no hook sees the secret" {
    start_application
    for format in payload envelope cloudevents; do
        echo '{"id":"'$format'","payload":{"é":1}}' | inbox-ingest
        INBOX_HTTP_SECRET=$SECRET deliver format=$format --before env >>environment
    done
    prints $'payload verified\nenvelope verified\ncloudevents verified' sdk verify <app.out
    SECRET=whsec_b3RoZXI= run -1 sdk verify <app.out
    grep -q INBOX_MESSAGE_ID environment
    refute grep INBOX_HTTP_SECRET environment
}

@test "format=cloudevents sends an event on as it came, and makes one of any other message" {
    start_application
    event='{"specversion":"1.0","source":"/shop","id":"7","type":"placed","region":"north",
        "datacontenttype":"application/json","data":{"order":1}}'
    inbox-ingest --format cloudevents <<<"$event"
    inbox-ingest <<<'{"id":"b","tenant":"a/b","key":"k","headers":{"own":"x"},"payload_base64":"AP8="}'
    deliver format=cloudevents
    prints 'application/cloudevents+json; charset=utf-8' jq -sr 'map(.headers["content-type"]) | unique[]' app.out
    run jq -cS '.body | fromjson | del(.time)' app.out
    assert_line "$(jq -cS . <<<"$event")"
    assert_line "$(jq -ncS '{specversion: "1.0", source: "/inbox/default/a%2Fb", id: "b", partitionkey: "k",
        type: "inbox.message", datacontenttype: "application/octet-stream", data_base64: "AP8="}')"
}

@test "one process makes -j requests at once, on connections that it keeps" {
    start_application
    jq -nc 'range(100) | {id: ., payload: {do: {await: "go"}}}' | inbox-ingest
    start worker inbox-process --drain -j 16 --to "$APP"
    wait_until has_lines 16 app.out
    prints 1 wc -l < <(transport_of worker)
    prints 16 wc -l <app.out
    touch go
    finish worker
    prints 100 counter succeeded
    prints 16 jq -s 'map(.port) | unique | length' app.out
}

@test "large messages too are posted -j at once" {
    start_application
    jq -nc 'range(4) | {id: ., payload: {pad: ("x" * 5000000), do: {await: "go"}}}' | inbox-ingest
    start worker inbox-process --drain -j 4 --to "$APP"
    wait_until has_lines 4 app.out
    touch go
    finish worker
    prints 4 counter succeeded
}

@test "the login and headers_file reach the application, and no log or error" {
    start_application
    printf '\357\273\277X-Api-Key : hunter2key\r\n\r\n# a comment\r\nX-Other: Token hunter2token \r\n' >headers
    order a 'status: 400, body: "echo"'
    APP="${APP/\/\//\/\/hunter2user:hunter2%2Fword@}?key=hunter2query"
    deliver headers_file=headers -v --spans spans 2>log
    run requests '.headers | .["x-api-key", "x-other"], (.authorization[6:] | @base64d)'
    assert_output $'hunter2key\nToken hunter2token\nhunter2user:hunter2/word'
    stop app
    order b ''
    run -69 deliver headers_file=headers -v
    inbox-stat --messages >stored
    grep -q 'X-Api-Key: \*\*\*' stored
    refute grep -e hunter2 -e "$(printf hunter2user: | base64)" log spans stored - <<<"$output"
}

@test "TLS is verified, against the system's authorities or cacertfile" {
    mkdir tls
    make_certificates tls
    start_application tls/server.pem tls/server.key
    order a ''
    APP=https://localhost:$APP_PORT/ run -78 deliver
    assert_output --partial 'certificate'
    APP=https://127.0.0.1:$APP_PORT/ run -78 deliver cacertfile=tls/ca.pem
    APP=https://localhost:$APP_PORT/ run -78 deliver cacertfile=absent
    prints 'ready []' messages '"\(.state) \(.errors)"'
    assert [ ! -s app.out ]
    APP=https://localhost:$APP_PORT/ deliver cacertfile=tls/ca.pem
    prints 'done' messages .state
}

# refused STATUS TEXT URL [OPTION...]
refused() {
    run "-$1" timeout 60 inbox-process --to "${@:3}"
    assert_output --partial "$2"
    refute_output --partial hunter
}

@test "a URL that cannot work ends the run, says why, and shows no password" {
    order a ''
    refused 64 "unknown parameter 'verify'" "$APP#verify=stripe"
    refused 64 'statuses from 300 to 599' "$APP#dead_on=204"
    refused 64 'hold must be one of' "$APP#hold=all"
    refused 64 'timeout must be a duration' "$APP#timeout=0"
    refused 64 'a space' "$APP/a b"
    refused 64 'to send, give an http://' "webhook://127.0.0.1:$PORT/"
    refused 64 'no handler is run' "$APP" --recycle 5
    for password in hunter/hunter hunter#hunter 'hunter?hunter' 12/hunter 12#hunter; do
        refused 64 '# as %23' "http://hunter:$password@127.0.0.1:$APP_PORT/"
    done
    printf 'A: 1\nhunter2\n' >headers
    refused 78 'line 2 of the URL'\''s headers_file is not NAME: VALUE' "$APP#headers_file=headers"
    INBOX_HTTP_SECRET=whsec_hunter! refused 78 'INBOX_HTTP_SECRET: what follows' "$APP"
    prints 'ready []' messages '"\(.state) \(.errors)"'
}

@test "such a URL is noticed at the start, even with nothing to post" {
    refused 64 "unknown parameter 'bogus'" "$APP#bogus=1"
    refused 78 'cannot read the URL'\''s headers_file' "$APP#headers_file=absent" --drain
    refused 78 'headers_file has no header' "$APP#headers_file=/dev/null"
    refused 78 'cannot read the URL'\''s cacertfile' "$APP#cacertfile=absent"
}

@test "nginx takes what is delivered, and its refusals mean what they should" {
    start_nginx "$APP_PORT" "listen 127.0.0.1:$APP_PORT; client_max_body_size 1k; keepalive_requests 7;
        if (\$http_inbox_id = moved) { return 307 /elsewhere; } location / { return 204; }"
    jq -nc '(range(200), "moved" | {id: ., payload: 1}), {id: "large", payload: ("x" * 3000000)}' |
        inbox-ingest
    deliver '' -j 8
    prints 200 counter succeeded
    run messages 'select(.state != "done") | [.id, .state, .errors[0].error[:8]] | join(" ")'
    assert_output $'moved retrying HTTP 307\nlarge dead HTTP 413'
}

@test "the Idempotency-Key changes with each replay, and not with an attempt after it" {
    start_application
    order a ''
    deliver
    inbox-ctl replay --id a
    deliver
    inbox-ctl replay --id a
    deliver "" --after false
    inbox-dlq retry --id a
    deliver
    assert_equal "$(requests '.headers."idempotency-key"' | uniq -c | awk '{print $1}' | paste -sd ' ')" '1 1 2'
}

@test "cancel --running breaks off one request, and the others go on" {
    start_application
    order stuck 'await: "never"'
    order other 'await: "go"'
    start worker inbox-process -j 2 --lease 1h --to "$APP#timeout=1h"
    wait_until has_lines 2 app.out
    inbox-ctl cancel --running --id stuck
    touch go
    wait_until prints $'["dead","cancelled",1]\n["done",null,1]' messages '[.state, .reason, .attempt]'
    assert_equal "$(counter failed) $(wc -l <app.out)" '0 2'
}
