/* What a run tells its user: log messages about single inputs, progress, and a summary. */
#pragma once

#include "ingest/batch.h"

struct ingest_report {
    const struct settings *settings;
    int64_t outcomes[RECEIPT_REFUSED + 1];
    int64_t conflicts;
    bool has_shown_pipeline[FAULTS];
};

/* Log a refusal as it happens, since the input may never end. */
void report_refusal(struct ingest_report *report, struct origin origin, const char *cause);

/* Count the settled inputs of a batch, and log those that were quarantined or in conflict. */
void report_batch(struct ingest_report *report, const struct batch *batch);

/* How many inputs were quarantined or refused. */
int64_t report_bad_inputs(const struct ingest_report *report);

/* `cure` is advice about the bad inputs, and may be NULL. */
void report_summary(const struct ingest_report *report, const char *cure);
