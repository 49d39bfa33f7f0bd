/* What to change so that an input which has become the invalid letter `letter` would be taken. */
#pragma once

#include "ingest/fault.h"
#include "ingest/settings.h"
#include "message/message.h"

/* In words. NULL if no option would help. The caller frees it. */
char *advice_cure(const struct settings *settings, enum input_fault fault,
                  const struct message *letter);

/* A shell pipeline that ingests the letters with this fault again. Likewise. */
char *advice_pipeline(const struct settings *settings, enum input_fault fault,
                      const struct message *letter);

/* Whether that pipeline has the word DB in the place of this run's --db. */
bool advice_needs_db(const struct settings *settings);
