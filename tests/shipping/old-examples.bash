# The examples of release 0.1, taken from git's history. extract-examples explains their names.
# shellcheck shell=bash

load ../process/helpers

RELEASE=21c2adf

setup_file() {
    export OLD=$BATS_FILE_TMPDIR/release
    mkdir "$OLD"
    git -C "$ROOT" archive "$RELEASE" | tar -x -C "$OLD"
    "$BATS_TEST_DIRNAME/extract-examples" "$OLD" "$OLD/examples"
}

setup() {
    common_setup
    unset INBOX_NAME
    export no_proxy=127.0.0.1,localhost
    PATH=$TEST_DIR:$PATH
    cp -r "$OLD/examples" .examples
}

# edit NAME SED-SCRIPT: change an example. The script must match.
edit() {
    sed -i.before -E "$2" ".examples/$1"
    refute cmp -s ".examples/$1" ".examples/$1.before"
}

# example NAME: run an example that shows no output.
example() {
    bash -eo pipefail ".examples/$1"
}

# start_example NAME: run an example in the background, as the job NAME.
start_example() {
    start "$1" bash -ec "$(<".examples/$1")"
}

# stop_example NAME: the service exits 0 at TERM.
# shellcheck disable=SC2154
stop_example() {
    stop "$1"
    assert_equal "$1 $status" "$1 0"
}
