# What every test file loads. tests/README.md describes it.
# shellcheck shell=bash

: "${TEST_RUN:?run the tests with: make test TESTS=FILE}"

# shellcheck source=tests/helpers/processes.bash
source "$ROOT/tests/helpers/processes.bash"
# shellcheck source=tests/helpers/postgres.bash
source "$ROOT/tests/helpers/postgres.bash"
# shellcheck source=tests/helpers/costs.bash
source "$ROOT/tests/helpers/costs.bash"
# shellcheck source=tests/helpers/rabbitmq.bash
source "$ROOT/tests/helpers/rabbitmq.bash"

if [[ -n ${BATS_VERSION-} ]]; then
    bats_require_minimum_version 1.7.0
    bats_load_library bats-support
    bats_load_library bats-assert
fi

# Enter an empty directory, and put an empty database in INBOX_DB.
common_setup() {
    TEST_DIR=$(mktemp -d "$TEST_RUN/t/XXXXXXXX")
    TEST_ID=t_${TEST_DIR##*/}
    TEST_ID=${TEST_ID,,}
    export TEST_DIR TEST_ID XDG_STATE_HOME=$TEST_DIR/.state
    chmod 755 "$TEST_DIR"
    cd "$TEST_DIR" || return 1
    mkdir .jobs
    [[ -z ${BATS_TEST_TIMEOUT-} ]] || echo "$((EPOCHSECONDS + BATS_TEST_TIMEOUT)) $TEST_ID" >.deadline
    use_postgres shared
}

# End what the test started. bats shows what this prints only if the test failed.
common_teardown() {
    [[ -n ${TEST_DIR-} ]] || return 0
    rm -f "$TEST_DIR/.deadline"
    end_jobs "$TEST_DIR"
    show_job_logs
    end_postgres "$TEST_DIR"
    drop_test_database
    drop_test_vhost
    cd / && rm -rf "$TEST_DIR"
}

setup() {
    common_setup
}

teardown() {
    common_teardown
}
