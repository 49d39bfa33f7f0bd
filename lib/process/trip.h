/* One errand to the database: all that the worker has to say, and then what it has to ask. */
#pragma once

#include "store/settle.h"

/* Each step is skipped unless it is set, and is unset once it is done. They run in this order. */
struct trip {
    struct store *store;
    struct worker_identity holder;

    struct statement *statement; /* to check */
    bool join;
    int64_t void_serial;
    GPtrArray *outcomes; /* of struct item; never NULL */
    struct tally tally;
    struct lease_request request; /* set if its serial is */
    bool leave;
    enum departure departure;

    /* What came of it. */
    int64_t joined_ms; /* just before it joined */
    size_t settled;    /* this many of the outcomes, from the first, need no more trips */
    bool stranded;     /* one of them could not even be given back */
    struct lease *lease;
    GError *error;
};

/* It blocks. `data` is the struct trip. */
void trip_make(void *data);
