# What the tests of inbox-recipes(7) share. They take every command from the page.
# shellcheck shell=bash

# shellcheck source=tests/helpers/common.bash
source "$ROOT/tests/helpers/common.bash"

PAGE=$ROOT/man/inbox-recipes.7

setup() {
    common_setup
    RECEIVER_PORT=$(free_port)
    APP_PORT=$(free_port)
    export no_proxy=127.0.0.1
}

# display NAME...: as shipping/displays prints them, with this test's ports.
display() {
    local text
    text=$("$ROOT/tests/shipping/displays" "$PAGE" "$@") || return 1
    sed -e "s/\b8787\b/$RECEIVER_PORT/" -e "s/\b8788\b/$APP_PORT/" <<<"$text"
}

# follow NAME...: run these sessions in one shell, and compare the output with the page's. The lines
# are indented, as they are when a reader copies them from man(1).
follow() {
    display "$@" >session || return 1
    sed -i '/^\$ /!s/^/       /' session
    start reader "$ROOT/tests/shipping/run-examples" - <session
    finish reader 200
    assert_equal "$status" 0
}

# command_in NAME TEXT: the first command of these sessions that contains the text.
command_in() {
    display "$1" | TEXT=$2 awk '
        !/^ / && index(command, ENVIRON["TEXT"]) { exit }
        /^ / { command = command "\n" $0; next }
        { command = /^\$ / ? substr($0, 3) : "" }
        END { if (index(command, ENVIRON["TEXT"])) print command; else print "false" }'
}

# again NAME TEXT: run that command in the test's own shell.
again() {
    eval "$(command_in "$@")"
}

# serve JOB COMMAND: start a command of the page as a job of the test, in place of its own `&`.
serve() {
    start "$1" bash -c "exec ${2%&}"
}

# states INBOX: as id:state, in the order accepted.
states() {
    inbox-stat -i "$1" --messages | jq -r '.id + ":" + .state' | paste -sd ' '
}

# Text that would do harm if a shell ran it, or if it were pasted into SQL.
# shellcheck disable=SC2016,SC2034
AWKWARD='-x '\''); DROP TABLE shop_order; -- "$(touch ran)" `touch ran` \n %s'
