/* What a part of the worker cannot deal with by itself. It notes that here, and the loop acts. */
#pragma once

#include "base/error.h"

struct trouble {
    GError *failure;  /* the first reason for the run to end with an error */
    bool stops;       /* and to stop now, as for a signal */
    char *lease_lost; /* why the leases are gone, or soon will be */
};

/* The run goes on, but will end with a copy of `error`. */
void trouble_fail_later(struct trouble *trouble, const GError *error);

/* The run must stop, and end with a copy of `error`. */
void trouble_fail(struct trouble *trouble, const GError *error);

void trouble_lose_lease(struct trouble *trouble, const char *why);

/* Add what `from` has to `to`, where the earlier of two reasons stands, and clear it. */
void trouble_move(struct trouble *to, struct trouble *from);

void trouble_clear(struct trouble *trouble);
