#!/usr/bin/env bats
# Includes point one way, and the worker's policies do no I/O. The script `layers` has the rules.

load ../helpers/common

# finds RULE [ARGUMENT]: the rule finds exactly the lines of stdin.
finds() {
    run -0 "$BATS_TEST_DIRNAME/layers" "$@"
    assert_equal "$output" "$(cat)"
}

# holds RULE [ARGUMENT]: the project's own tree keeps the rule.
holds() {
    cd "$ROOT" && finds "$@" </dev/null
}

# write FILE [HEADER...]: a file that includes these.
write() {
    local header
    mkdir -p "${1%/*}"
    for header in "${@:2}"; do
        echo "#include \"$header\""
    done >"$1"
}

# compile FILE CODE: a source, with its object under build/.
compile() {
    mkdir -p "${1%/*}" "build/${1%/*}"
    echo "$2" >"$1"
    cc -O2 -w -c -o "build/${1%.c}.o" "$1"
}

@test "a folder of lib includes only the folders before it" {
    holds folders
}

@test "an include that points back, or sideways, is caught" {
    write lib/base/a.c os/lines.h
    write lib/process/work/c.c ingest/x.h process/x.h store/x.h
    write lib/store/b.h transport/x.h message/x.h
    finds folders <<-END
		lib/base/a.c includes lib/os/lines.h
		lib/process/work/c.c includes lib/ingest/x.h
		lib/store/b.h includes lib/transport/x.h
	END
}

@test "a broker's headers are for its own folder and its own program" {
    holds brokers
}

@test "a broker's header in shared code, or in another broker, is caught" {
    write bin/inbox-sqs.c transport/sqs/drivers.h transport/amqp/drivers.h
    write lib/transport/link.c transport/sqs/api.h
    write lib/transport/sqs/api.c transport/sqs/api.h transport/link.h transport/kafka/client.h
    finds brokers <<-END
		bin/inbox-sqs.c includes lib/transport/amqp/drivers.h
		lib/transport/link.c includes lib/transport/sqs/api.h
		lib/transport/sqs/api.c includes lib/transport/kafka/client.h
	END
}

@test "a folder of the console imports only the folders before it, and one that does not is caught" {
    mkdir -p share/page/parts
    printf 'import { a } from "%s";\n' ../core/a.js ../views/a.js ./a.js >share/page/parts/b.js
    finds page <<<"share/page/parts/b.js imports from views"
    holds page
}

@test "no modules include each other in a circle" {
    holds circles
}

@test "a circle is caught, through headers or sources and at any depth" {
    write lib/a/one.c a/one.h a/deep/two.h
    write lib/a/deep/two.h a/three.h
    write lib/a/three.c a/three.h a/one.h b/leaf.h
    write lib/b/leaf.c b/leaf.h
    write lib/b/left.h right.h
    write lib/b/right.h b/left.h
    write lib/b/user.c b/user.h a/one.h b/leaf.h
    finds circles <<-END
		a circle: lib/a/deep/two lib/a/one lib/a/three
		a circle: lib/b/left lib/b/right
	END
}

@test "no two types of the archive share a tag" {
    holds tags
}

@test "a tag that two types of the archive share is caught" {
    mkdir -p lib/{a,b,transport/sqs}
    printf '%s {\n' 'struct batch' 'enum state' 'struct client' >lib/a/x.h
    printf '%s {\n' 'typedef struct batch' 'struct state' >lib/b/y.c
    echo 'struct client {' >lib/transport/sqs/z.c
    finds tags <<-END
		batch is defined in lib/a/x.h and lib/b/y.c
		state is defined in lib/a/x.h and lib/b/y.c
	END
}

@test "the parts of lib/process include one way" {
    holds process
}

@test "a part of lib/process that includes a later part, or its neighbour, is caught" {
    write lib/process/dispatch/a.c process/{options,work/x,policy/x,trace/x,dispatch/x,session/x}.h
    write lib/process/options_check.c process/options.h process/work/x.h
    write lib/process/other/a.c
    write lib/process/policy/a.c process/work/x.h process/trace/x.h
    write lib/process/session/a.c process/dispatch/x.h process/setup.h
    write lib/process/trace/a.c process/policy/x.h
    write lib/process/work/a.c process/options.h process/policy/x.h
    write lib/process/worker.c process/{options,setup,work/x,session/x,dispatch/x}.h
    finds process <<-END
		lib/process/other has no place in the order
		lib/process/dispatch/a.c includes lib/process/session/x.h
		lib/process/options_check.c includes lib/process/work/x.h
		lib/process/policy/a.c includes lib/process/trace/x.h
		lib/process/session/a.c includes lib/process/dispatch/x.h
		lib/process/session/a.c includes lib/process/setup.h
		lib/process/trace/a.c includes lib/process/policy/x.h
		lib/process/work/a.c includes lib/process/policy/x.h
	END
}

@test "only the program and the loop include the worker's header" {
    holds worker
}

@test "a part that includes the worker's header is caught" {
    for file in bin/inbox-{ctl,process}.c lib/process/{setup,worker}.c; do
        write "$file" process/worker.h
    done
    finds worker <<-END
		bin/inbox-ctl.c includes lib/process/worker.h
		lib/process/setup.c includes lib/process/worker.h
	END
}

# bats test_tags=slow
@test "work/ and policy/ do no I/O" {
    assert compgen -G "$ROOT/lib/process/work/*.c"
    assert compgen -G "$ROOT/lib/process/policy/*.c"
    holds io-includes
    holds io-symbols "$BUILD"
}

@test "an include of I/O in work/ or policy/ is caught" {
    write lib/process/work/a.h base/span.h os/child.h
    write lib/process/policy/a.c base/log.h
    write lib/process/session/a.c base/log.h os/async.h
    finds io-includes <<-END
		lib/process/work/a.h includes lib/os/child.h
		lib/process/policy/a.c includes lib/base/log.h
	END
}

@test "a clock, a log, the global generator or the store in work/ or policy/ is caught" {
    compile lib/base/units.c 'int g_random_int(void);
        __attribute__((noinline)) static int draw(void) { return g_random_int() + 1; }
        int jitter(int n) { return n + draw(); }
        int twice(int n) { return 2 * n; }'
    compile lib/process/policy/a.c 'int jitter(int), twice(int), g_rand_int(void *), log_warn(void);
        int a(void *seeded) { return jitter(1) + twice(1) + g_rand_int(seeded) + log_warn(); }'
    compile lib/process/work/b.c 'int clock_ms(void), g_random_double(void), store_lease(void);
        int b(void) { return clock_ms() + g_random_double() + store_lease(); }'
    compile lib/process/session/c.c 'int clock_ms(void); int c(void) { return clock_ms(); }'
    finds io-symbols build <<-END
		lib/process/policy/a.c uses jitter, which uses g_random_int
		lib/process/policy/a.c uses log_warn
		lib/process/work/b.c uses clock_ms
		lib/process/work/b.c uses g_random_double
		lib/process/work/b.c uses store_lease
	END
}

@test "only the store uses libpq, and only a transport its broker's library" {
    cd "$ROOT"
    for rule in libpq-fe:store 'amqp|rabbitmq-c:transport/amqp' librdkafka:transport/kafka \
        'curl:transport/(sqs|http)' proton:transport/servicebus \
        'microhttpd:(serve|transport/http)'; do
        assert_equal "$(grep -rlE "^#include <(${rule%:*})" bin lib |
            grep -vE "^lib/${rule#*:}/")" ""
    done
}

@test "every file that lib/README.md names exists" {
    cd "$ROOT"
    files=$(find lib share tests -type f)
    # shellcheck disable=SC2016
    names=$(grep -oP '`\K[\w/-]+\.(c|h|sql|bats)(?=`)' lib/README.md | grep -v NAME)
    assert [ "$(wc -l <<<"$names")" -gt 20 ]
    for name in $names; do
        grep -qE "(^|/)$name$" <<<"$files" || fail "no such file: $name"
    done
}
