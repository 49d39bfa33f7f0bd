/* Giving back to the store the items that are not in a slot. They go by way of the judge. */
#pragma once

#include "process/policy/blame.h"
#include "process/work/backlog.h"
#include "process/work/permits.h"

/* The places where such items wait, and the `blame` to which their groups report. */
struct giveback {
    struct backlog *backlog;
    struct permits *permits;
    struct blame *blame;
};

void giveback_all(const struct giveback *giveback);

/* Give back up to `count` of the items that would run last. */
void giveback_last(const struct giveback *giveback, int64_t count);

/* Give back the items that the backlog's bars have stopped. */
void giveback_barred(const struct giveback *giveback);

/*
 * Take the reruns whose requests for a permit have been answered, or with `all`, every rerun that
 * waits for a permit. Those that were granted one join the backlog, and the rest are given back.
 */
void giveback_unpermitted(const struct giveback *giveback, bool all);
