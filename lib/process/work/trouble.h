/* Problems that a part of the worker cannot deal with. The part notes them, and the loop acts. */
#pragma once

#include "base/error.h"

struct trouble {
    GError *failure;  /* the first reason for the run to end with an error */
    bool stops;       /* the run must also stop now, as it would for a signal */
    char *lease_lost; /* why the leases are gone, or soon will be */
};

/* The run goes on, but will end with a copy of `error`. */
void trouble_fail_later(struct trouble *trouble, const GError *error);

/* The run must stop, and end with a copy of `error`. */
void trouble_fail(struct trouble *trouble, const GError *error);

void trouble_lose_lease(struct trouble *trouble, const char *why);

/* Merge `from` into `to`, and clear `from`. Where both have a reason, `to` keeps its own. */
void trouble_move(struct trouble *to, struct trouble *from);

void trouble_clear(struct trouble *trouble);
