/* Writing a batch to the database, and then to stdout. Every function here blocks. */
#pragma once

#include "ingest/batch.h"

struct commit {
    const struct settings *settings;
    struct store *store; /* NULL in a dry run */
    struct batch *batch;
    GError *store_error; /* if set, some inputs of the batch may be unsettled */
    GError *print_error;
    bool muted;       /* stdout has failed before */
    char *consumer;   /* from the last store_probe(); NULL before the first */
    int is_abandoned; /* atomic: the run has failed, so the database is not worth a long wait */
};

/*
 * Each function below retries while the database is unreachable: without limit in a service, and at
 * most briefly in a run that is ending. On failure it sets `store_error`.
 */

void commit_connect(struct commit *commit);

/* See store_probe() and store_check_in(). */
void commit_probe(struct commit *commit);
void commit_check_in(struct commit *commit);

/* Store the batch, and print what --print asks for. */
void commit_run(struct commit *commit);
