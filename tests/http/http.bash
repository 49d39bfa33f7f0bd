# What the tests of inbox-http share.
# shellcheck shell=bash

load ../helpers/common
load ../helpers/web

PATH=$ROOT/tests/http:$PATH
unset http_proxy https_proxy HTTPS_PROXY ALL_PROXY all_proxy "${!OTEL_@}"

setup() {
    common_setup
    PORT=$(free_port)
    APP_PORT=$(free_port)
    APP=http://127.0.0.1:$APP_PORT/hooks
    export SECRET=whsec_dGhlIHNlY3JldCBvZiB0aGVzZSB0ZXN0cw==
    export INBOX_WEBHOOK_SECRET=$SECRET
}

# receive PARAMETERS [OPTION...]: a receiver at /in, which is the job `ingest` or else $JOB.
receive() {
    start "${JOB:-ingest}" inbox-ingest -v --from "webhook://127.0.0.1:$PORT/in?$1" "${@:2}"
    wait_until grep -q 'listening on' "${JOB:-ingest}.err"
}

# post BODY [CURL-ARGUMENT...]: prints the status, and leaves the answer in `answer` and `head`.
post() {
    curl -sS --max-time 60 -o answer -D head -w '%{http_code}\n' --data-binary "$1" "${@:2}" \
        "${TO:-http://127.0.0.1:$PORT/in}"
}

# answers STATUS BODY [CURL-ARGUMENT...]. A machine that stalls may earn one 503 before a 200.
answers() {
    local got
    got=$(post "${@:2}")
    [[ $1$got != 200503 ]] || got=$(post "${@:2}")
    assert_equal "$got" "$1"
}

# sdk ARGUMENT...: sdk.mjs.
sdk() {
    node_with_packages senders "$ROOT/tests/http/sdk.mjs" "$@"
}

# signed STATUS SENDER ID BODY [CURL-ARGUMENT...]: post with the headers of the sender's library.
signed() {
    printf %s "$4" | sdk "$2" "$3" "${AGE:-0}" >signature
    answers "$1" "$4" -H @signature "${@:5}"
}

# hmac TEXT [HASH]: in hex.
hmac() {
    printf %s "$1" | openssl dgst "-${2:-sha256}" -hmac "$SECRET" -r | cut -d ' ' -f 1
}

hmac_base64() {
    printf %s "$1" | openssl dgst "-${2:-sha256}" -hmac "$SECRET" -binary | base64 -w0
}

# messages JQ: of each message, in their order.
messages() {
    inbox-stat --messages | jq -cr "$1"
}

counter() {
    inbox-stat --json | jq ".counters.$1"
}

# The pid of the transport that a job runs.
transport_of() {
    pgrep -x inbox-http -P "$(pid_of "$1")"
}

# start_application [CERTIFICATE KEY]: its requests are the lines of `app.out`.
start_application() {
    start app application "$APP_PORT" "$@"
    wait_until is_listening "$APP_PORT"
}

# requests JQ: of each request that it has had.
requests() {
    jq -cr "$1" app.out
}

# order ID ORDERS [MEMBERS]: store a message that tells the application how to answer.
order() {
    jq -nc --arg id "$1" "{\$id, payload: {do: {$2}}, ${3-}}" | inbox-ingest
}

# deliver [PARAMETERS [OPTION...]]: until nothing is due. A retry is an hour away.
deliver() {
    local delay=(--retry-delay 1h)
    [[ " $* " != *" --retry-delay "* ]] || delay=()
    timeout 100 inbox-process --drain --to "$APP${1:+#$1}" "${delay[@]}" "${@:2}"
}
