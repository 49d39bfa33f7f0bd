/* Log messages about the policies' decisions, since the policies do no I/O themselves. */
#pragma once

#include "process/policy/blame.h"

/* Log the outcome of an item that has just been judged. */
void note_outcome(const struct item *item);

void note_postponement(const struct postponement *postponement);

/* Show the counts of outcomes so far, now and then. */
void note_progress(const struct judge *judge);

/* End a run's log: write the pending counts of repeated log messages, and then the totals. */
void note_summary(const struct judge *judge);
