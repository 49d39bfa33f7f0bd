/*
 * A worker's side of the rates. A lease under a rate comes with a permit for its messages' starts,
 * under the lease's serial. A permit counts against the rate until the worker reports it.
 */
#pragma once

#include "store/lease.h"

/* The worker is through with each permit up to `through` that is not `open`. */
struct start_report {
    int64_t through;
    GArray *open;              /* of serials */
    GArray *unused_serials;    /* one for each message that did not start after all */
    GPtrArray *unused_tenants; /* and its tenant, which is "" for none */
};

struct start_report *start_report_new(void);
void start_report_free(struct start_report *report);

bool store_report_starts(struct store *store, const struct worker_identity *worker,
                         const struct start_report *report, GError **error);

#define PERMIT_GRANTED 0
#define PERMIT_NEVER (-1) /* they are more than a rate will ever let start together */

/*
 * Ask for a permit to start leased messages again, one for each of `tenants`. `*wait_ms` is one of
 * the two above, or else how long to wait before asking again under the same serial.
 */
bool store_ask_permit(struct store *store, const struct worker_identity *worker, int64_t serial,
                      const GPtrArray *tenants, int64_t *wait_ms, GError **error);
