/*
 * A run that took its source from INBOX_FROM does not read stdin. Data on stdin shows that the
 * caller expected it to be read, and never meant to move the broker's messages into this inbox. The
 * guard fails such a run.
 */
#pragma once

#include "ingest/intake.h"

struct stdin_guard {
    struct intake *intake;
    guint watch;
};

/*
 * Fails with INBOX_ERROR_USAGE if stdin has data. If stdin is an open pipe, wait up to a second for
 * data, or half a minute if INBOX_NAME names another inbox. Data that arrives later aborts the
 * intake with the same error.
 */
bool stdin_guard_start(struct stdin_guard *guard, struct intake *intake, const char *inbox,
                       GError **error);

/* Check stdin once more, and stop watching it. Safe on a zeroed guard that was never started. */
void stdin_guard_finish(struct stdin_guard *guard);
