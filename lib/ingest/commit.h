/* Writing a batch to the database, and then to stdout. Every function here blocks. */
#pragma once

#include "ingest/batch.h"

struct commit {
    const struct settings *settings;
    struct store *store; /* NULL in a dry run */
    struct batch *batch;
    GError *store_error; /* the batch is not wholly settled */
    GError *print_error;
    bool muted;       /* stdout has failed before */
    char *consumer;   /* as the last probe gave it; NULL before the first */
    int is_abandoned; /* atomic: the run has failed, so the database is not worth a long wait */
};

/* Each of these waits for the database as long as this kind of run does, or sets `store_error`. */

void commit_connect(struct commit *commit);

/* See store_probe() and store_check_in(). */
void commit_probe(struct commit *commit);
void commit_check_in(struct commit *commit);

/* Store the batch, and print what is asked of it. */
void commit_run(struct commit *commit);
