/* One exchange with the database: all that the worker has to say, and then what it has to ask. */
#pragma once

#include "store/listen.h"
#include "store/permit.h"
#include "store/settle.h"

/*
 * The steps run in this order, and each is skipped unless it is set. A step that is done is unset,
 * except for `outcomes`, `prune_count`, `rerun_tenants` and `request`, which have results below.
 */
struct exchange {
    struct store *store;
    struct worker_identity worker;
    int64_t hands_over_until_ms; /* kept from one exchange to the next */

    int64_t looked_ms; /* when the look began that is to be announced */
    struct look look;
    struct statement *statement; /* to check */
    bool join;
    int64_t void_serial;
    struct start_report *starts;
    GPtrArray *outcomes; /* of struct item; never NULL */
    struct tally tally;
    int64_t prune_count;
    GPtrArray *rerun_tenants; /* to ask a permit for */
    int64_t rerun_serial;
    struct lease_request request; /* set if its serial is */
    bool leave;
    bool lost_messages; /* what it says as it leaves */

    /* What came of it. */
    bool joined;
    size_t settled; /* this many of the outcomes, from the first, need no more exchanges */
    bool stranded;  /* one of them could not even be given back, or has followers that must stop */
    bool has_more_to_prune;
    int64_t pruned_ms; /* how long that step took */
    bool has_answer;   /* for the rerun */
    int64_t rerun_wait_ms;
    struct lease *lease;
    int64_t asked_ms; /* for the lease */
    int64_t answered_ms;
    GError *error;
};

/* It blocks. */
void exchange_run(struct exchange *exchange);
