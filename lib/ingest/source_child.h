/* One process of a source: envelopes from its stdout, and receipts to its stdin. */
#pragma once

#include "ingest/intake.h"

struct source_program {
    const char *name; /* for log messages */
    const char *path;
    char *const *argv;
};

enum source_ending {
    SOURCE_EXITED,
    SOURCE_DISMISSED,  /* the run needed no more input, so its exit status means nothing */
    SOURCE_STALLED,    /* it was stopped because it no longer read its receipts */
    SOURCE_NEVER_READ, /* it was stopped because it never read any of its receipts */
};

struct source_result {
    enum source_ending ending;
    int status;     /* of waitpid() */
    bool has_begun; /* it was ready, or printed a message */
};

/*
 * Run the source until it has exited and all that it printed is settled (see ingest/batch.h).
 * False, with the error of child_spawn(), if it never started.
 */
bool source_child_run(struct intake *intake, const struct settings *settings,
                      const struct source_program *program, struct source_result *result,
                      GError **error);
