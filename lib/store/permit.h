/*
 * A worker's side of rate limits. A lease under a rate comes with a permit to start its messages,
 * which is identified by the lease's serial. A permit counts against the rate until the worker
 * reports it.
 */
#pragma once

#include "store/lease.h"

/* The worker has finished with every permit whose serial is at most `through` and not in `open`. */
struct start_report {
    int64_t through;
    GArray *open;              /* of serials */
    GArray *unused_serials;    /* one for each message that did not start after all */
    GPtrArray *unused_tenants; /* the tenant of each such message; "" for none */
};

struct start_report *start_report_new(void);
void start_report_free(struct start_report *report);

bool store_report_starts(struct store *store, const struct worker_identity *worker,
                         const struct start_report *report, GError **error);

#define PERMIT_GRANTED 0
#define PERMIT_NEVER (-1) /* more messages than a rate will ever let start together */

/*
 * Ask for a permit to start leased messages again. `tenants` has the tenant of each message.
 * `*wait_ms` is PERMIT_GRANTED, PERMIT_NEVER, or how long to wait before asking again with the same
 * serial.
 */
bool store_ask_permit(struct store *store, const struct worker_identity *worker, int64_t serial,
                      const GPtrArray *tenants, int64_t *wait_ms, GError **error);
