/*
 * An *exchange* with the database: the worker reports all that it has to, and then asks for more.
 */
#pragma once

#include "store/listen.h"
#include "store/permit.h"
#include "store/settle.h"

/*
 * The members describe the steps, which run in this order. A step is skipped unless its member is
 * set. The member is unset when the step is done, except for `outcomes`, `prune_count`,
 * `rerun_tenants` and `request`, which have results below.
 */
struct exchange {
    struct store *store;
    struct worker_identity worker;
    int64_t hands_over_until_ms; /* kept from one exchange to the next */

    int64_t looked_ms; /* the start of the look to announce (policy/polling.h) */
    struct look look;
    struct statement *statement; /* the statement of --sql, for the server to check */
    bool join;
    int64_t void_serial;
    struct start_report *starts;
    GPtrArray *outcomes; /* of struct item; never NULL */
    struct tally tally;
    int64_t prune_count;
    GPtrArray *rerun_tenants; /* to ask for a rerun's permit (work/permits.h) */
    int64_t rerun_serial;
    struct lease_request request; /* it counts as set if its serial is not 0 */
    bool leave;
    bool lost_messages; /* reported on leaving: the worker lost the lease on some messages */

    /* The results. */
    bool joined;
    size_t settled; /* this many of the outcomes, from the first, need no more exchanges */
    bool stranded;  /* an item could not even be given back, or the rest of its run must stop */
    bool has_more_to_prune;
    int64_t pruned_ms; /* how long the pruning took */
    bool has_answer;   /* the request for a permit was answered */
    int64_t rerun_wait_ms;
    struct lease *lease;
    int64_t asked_ms; /* when the lease was asked for */
    int64_t answered_ms;
    GError *error;
};

/* Run the steps. This blocks. */
void exchange_run(struct exchange *exchange);
