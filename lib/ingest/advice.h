/* Advice on which option would make a quarantined input valid. `letter` is its dead letter. */
#pragma once

#include "ingest/fault.h"
#include "ingest/settings.h"
#include "message/message.h"

/* The advice as text. NULL if no option would help. The caller frees it. */
char *advice_cure(const struct settings *settings, enum input_fault fault,
                  const struct message *letter);

/* A shell command that ingests the dead letters with this fault again, or NULL. Free it. */
char *advice_pipeline(const struct settings *settings, enum input_fault fault,
                      const struct message *letter);

/* Whether advice_pipeline() writes the placeholder DB in place of this run's --db. */
bool advice_needs_db(const struct settings *settings);
