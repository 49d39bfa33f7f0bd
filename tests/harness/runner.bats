#!/usr/bin/env bats
# The runner cannot be fooled into passing.
# bats file_tags=slow

load ../helpers/common

# run_runner PATH [VARIABLE=VALUE...]
run_runner() {
    run env -i PATH="${PATH//$BATS_LIBEXEC:/}" PG_BIN="$PG_BIN" BIN="$BIN" BUILD="$BUILD" \
        OUTER="$TEST_DIR" "${@:2}" "$ROOT/tests/helpers/with-servers" "$ROOT/tests/helpers/run" "$1"
}

# Run a file that holds these tests, each given as `NAME { BODY }`.
run_tests() {
    {
        echo "load '$ROOT/tests/helpers/common'"
        printf '@test %s\n' "$@"
    } >inner.bats
    run_runner inner.bats
}

# passed_in PATH WEIGHTS: the names of the tests that pass there.
passed_in() {
    run_runner "$1" WEIGHTS="$2"
    awk '/^ok / { print $3 }' <<<"$output" | sort | paste -s -d ' '
}

@test "failures and skips are counted as failed, and their background jobs are ended" {
    # shellcheck disable=SC2016
    run_tests 'a { true; }' 'b { skip; }' 'c { start s sleep 1000; pid_of s >"$OUTER/pid"; false; }'
    assert_failure
    assert_equal "${lines[-1]}" "1 passed, 2 failed"
    is_gone "$(<pid)"
}

@test "a sanitizer report from a background process fails the run" {
    gcc -fsanitize=address -x c -o leak - <<<'#include <stdlib.h>
        int main(void) { for (int i = 0; i < 9; i++) if (!malloc(9)) return 1; }'
    run_tests "a { start leak '$TEST_DIR/leak'; finish leak; }"
    assert_failure
    assert_line --regexp "^FAILED sanitizer: .*leaked"
    assert_equal "${lines[-1]}" "1 passed, 1 failed"
}

@test "each test is either quick or in the heavy suite, and a file that is named runs whole" {
    mkdir suite
    printf '%s\n' '@test a { true; }' '# bats test_tags=slow' '@test b { true; }' >suite/mixed.bats
    printf '%s\n' '# bats file_tags=slow' '@test c { true; }' >suite/slow.bats
    printf '%s\n' '# bats file_tags=heavy' '@test d { true; }' >suite/heavy.bats
    printf '%s\n' '@test e { true; }' >suite/quick.bats
    prints "a e" passed_in suite quick
    prints "b c d" passed_in suite "slow heavy"
    prints "a b c e" passed_in suite "quick slow"
    prints "a b" passed_in suite/mixed.bats quick
}
