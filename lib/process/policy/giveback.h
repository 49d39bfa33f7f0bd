/* Giving items back that are not in a slot. They go to the judge. */
#pragma once

#include "process/policy/blame.h"
#include "process/work/backlog.h"
#include "process/work/permits.h"

/* Where such items wait, and who is told. */
struct giveback {
    struct backlog *backlog;
    struct permits *permits;
    struct blame *blame;
};

void giveback_all(const struct giveback *giveback);

/* Those that would run last. */
void giveback_last(const struct giveback *giveback, int64_t count);

/* What the backlog's bars have stopped. */
void giveback_barred(const struct giveback *giveback);

/*
 * Take the reruns that have had their answer, or with `all`, each that waits for one. Those with a
 * permit join the backlog, and the others go back.
 */
void giveback_unpermitted(const struct giveback *giveback, bool all);
