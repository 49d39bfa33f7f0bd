/* What the log says of the policies' decisions, since they write nothing themselves. */
#pragma once

#include "process/policy/blame.h"

/* The item has just been judged. */
void note_outcome(const struct item *item);

void note_postponement(const struct postponement *postponement);

/* The counts so far, now and then. */
void note_progress(const struct judge *judge);

/* The last notes of a run: the sums that are still waiting, and the counts. */
void note_summary(const struct judge *judge);
