# The console in a browser: $BROWSER_NAME, which is chromium unless a file says otherwise.
# shellcheck shell=bash

load ../serve/serve
load ../helpers/web
load scene

# drive: take the steps on stdin; see browser.mjs. A `shell` step has the usual helpers.
drive() {
    local browser=${BROWSER_NAME:-chromium}
    export -f put answer reject figure prints sql sql_on wait_until
    # Elsewhere a warning of GLib is fatal, and Firefox draws one with each download.
    G_DEBUG='' node_with_packages browser "$ROOT/tests/console/browser.mjs" \
        "$browser" "$(command -v "$browser")"
}

# browse [HASH]: open the console there, and drive. An exception, a blocked resource or a request to
# anywhere else fails the test.
browse() {
    touch complaints
    { echo "open ${FRONT:-$URL}/#${1:-/}" && cat; } | drive || return
    assert_equal "$(<complaints)" ""
    assert_equal "$(grep -v -e " ${FRONT:-$URL}/" -e ' blob:' requests)" ""
}

# serve_behind_nginx: with the token s3cret, at $FRONT, which has a path prefix.
serve_behind_nginx() {
    local port
    INBOX_TOKEN=s3cret serve
    port=$(free_port)
    FRONT=http://127.0.0.1:$port/ops/inbox
    start_nginx "$port" "listen 127.0.0.1:$port;
        location /ops/inbox/ { proxy_pass $URL/; proxy_set_header Host \$http_host; }
        location / { return 404; }"
}
