#!/usr/bin/env bats
# --handlers DIR: an executable for each type.
# shellcheck disable=SC2016

load helpers

route() {
    script "dir/$1" "echo $1 \$(jq -r .id)"
}

@test "the type chooses the executable, and the version where it has one of its own" {
    for way in single batch; do
        enter "$way"
        route order.placed
        route order.placed@2
        route refund
        put_one a '"type":"order.placed"'
        put_one b '"type":"order.placed","version":2'
        put_one c '"type":"refund","version":"3"'
        run -0 drain --handlers dir
        assert_equal "$(sort <<<"$output")" $'order.placed a\norder.placed@2 b\nrefund c'
    done
}

@test "a batch holds one type" {
    route a
    route b
    for n in 1 2 3 4; do
        put_one "a$n" '"type":"a"'
        put_one "b$n" '"type":"b"'
    done
    run -0 drain --batch-size 4 --handlers dir
    assert_equal "$(sort <<<"$output")" $'a a1 a2 a3 a4\nb b1 b2 b3 b4'
}

# bats test_tags=slow
@test "an unknown or missing type is a dead letter that can be retried once it has a handler" {
    for way in single batch; do
        enter "$way"
        route known
        put_one a '"type":"new"'
        put_one b
        put_one c '"type":"known"'
        drain --handlers dir
        assert_equal "$(fates)" "a:unknown_type b:unknown_type c:done"
        assert_regex "$(field a '.errors[0].error')" new
        route new
        inbox-dlq retry --id a
        drain --handlers dir
        assert_equal "$(field a .state)" "done"
    done
}

@test "a type or a version is a name, never a path" {
    script outside 'touch escaped'
    script dir/sub/inner 'touch escaped'
    script dir/.hidden 'touch escaped'
    mkdir dir/t@
    for type in ../outside "$TEST_DIR/outside" sub/inner sub . .. .hidden; do
        put_one "m$((++count))" "\"type\":\"$type\""
    done
    put_one version '"type":"t","version":"/../../outside"'
    drain --handlers dir
    assert [ ! -e escaped ]
    assert_equal "$(messages | jq -r .reason | uniq -c | xargs)" "8 unknown_type"
}

@test "a handler that is added while the worker runs is found" {
    mkdir dir
    serve worker --handlers dir
    put_one a '"type":"t"'
    wait_until prints a:unknown_type fates
    route t
    put_one b '"type":"t"'
    wait_until prints "a:unknown_type b:done" fates
}

@test "--use wraps a routed handler" {
    script dir/t 'echo $WRAPPED'
    put 1 '"type":"t"'
    run -0 drain --handlers dir --use 'env WRAPPED=yes'
    assert_output yes
}

@test "a folder of handlers that goes away ends the run with 78, and makes no dead letter" {
    script dir/t 'mv dir elsewhere'
    put 3 '"type":"t"'
    run -78 drain --handlers dir --lease-size 1
    assert_output --partial "--handlers dir: No such file or directory"
    assert_equal "$(fates)" "m1:done m2:ready m3:ready"
}
