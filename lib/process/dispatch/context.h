/* What every job slot works with. The pointers are set once, before there is a slot. */
#pragma once

#include "process/dispatch/handler.h"
#include "process/dispatch/setup.h"
#include "process/policy/blame.h"
#include "process/trace/trace.h"

struct context {
    /* Set by the loop. */
    const struct process_options *options;
    struct turn *turn;
    struct judge *judge;
    struct blame *blame;
    struct tracer *tracer; /* NULL unless tracing */
    const struct worker_identity *worker;
    const struct statement *statement; /* of --sql */

    /* Set by the dispatcher. */
    const struct commands *commands;
    struct handlers *handlers;
    struct setup *setup;
    struct trouble *trouble;
    void *shared; /* what the way keeps for all its slots, if anything */
};
