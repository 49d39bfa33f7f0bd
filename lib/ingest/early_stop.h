/*
 * Stopping a run over files or stdin whose first inputs all fail in the same way. An option is then
 * probably wrong, and it is better to stop than to make a dead letter of every input.
 */
#pragma once

#include "ingest/batch.h"

struct early_stop {
    bool is_on;
    int failures;
    enum input_fault fault;
    char *cure; /* advice for `fault`, or NULL */
    int64_t last_input_ms;
};

/* Take note of the latest input of `batch`. Fails with INBOX_ERROR_SETUP if the run should stop. */
bool early_stop_observe(struct early_stop *early_stop, const struct settings *settings,
                        const struct batch *batch, const char *cause, GError **error);

/* When the failed inputs that are being held back may be stored, if no more input arrives. */
int64_t early_stop_holds_until_ms(const struct early_stop *early_stop);

void early_stop_clear(struct early_stop *early_stop);
