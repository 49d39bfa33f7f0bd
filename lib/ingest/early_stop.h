/*
 * The start of a run over files or stdin, for as long as every input has failed in the same way.
 * An option is then likely wrong, and the run had better stop than make a dead letter of each.
 */
#pragma once

#include "ingest/batch.h"

struct early_stop {
    bool is_on;
    int failures;
    enum input_fault fault;
    char *cure; /* for that fault, or NULL */
    int64_t last_input_ms;
};

/* Take note of the latest input of `batch`. Fails with INBOX_ERROR_SETUP if the run should stop. */
bool early_stop_observe(struct early_stop *early_stop, const struct settings *settings,
                        const struct batch *batch, const char *cause, GError **error);

/* Until when its inputs are held back, once input has paused. */
int64_t early_stop_holds_until_ms(const struct early_stop *early_stop);

void early_stop_clear(struct early_stop *early_stop);
