#!/usr/bin/env bats
# Includes point one way.

load ../helpers/common

# Print each include that goes against the order. A folder that is not listed is a tool's.
wrong_includes() {
    grep -roP '^#include "\K\w+(?=/)' --include '*.[ch]' "$1" | awk -F '[/:]' '
        BEGIN {
            order = "base;os;cli;message;transport store;select"
            count = split(order, layers, ";")
            for (layer in layers)
                for (i = split(layers[layer], names, " "); i; i--)
                    rank[names[i]] = layer + 0
        }
        function rank_of(folder) { return folder in rank ? rank[folder] : count + 1 }
        $2 == $NF || ($2 == "serve" && $NF ~ /^(dlq|stat|ctl)$/) { next }
        rank_of($NF) >= rank_of($2)'
}

@test "a folder of lib includes only the folders before it" {
    cd "$ROOT"
    assert_equal "$(wrong_includes lib)" ""
}

@test "an include that points back, or sideways, is caught" {
    mkdir -p lib/{base,store,process}
    echo '#include "os/lines.h"' >lib/base/a.c
    printf '#include "%s/x.h"\n' transport message >lib/store/b.h
    printf '#include "%s/x.h"\n' ingest process store >lib/process/c.c
    assert_equal "$(wrong_includes lib | sort | xargs)" \
        "lib/base/a.c:os lib/process/c.c:ingest lib/store/b.h:transport"
}

@test "only the store uses libpq, and only a transport its broker's library" {
    cd "$ROOT"
    for rule in libpq-fe:store 'amqp|rabbitmq-c:transport/amqp' librdkafka:transport/kafka \
        curl:transport/sqs proton:transport/servicebus microhttpd:serve; do
        assert_equal "$(grep -rlE "^#include <(${rule%:*})" bin lib | grep -v "^lib/${rule#*:}/")" ""
    done
}
