/* A message on its way into the store, and what became of it. */
#pragma once

#include "message/message.h"

enum arrival_outcome {
    ARRIVAL_NEW,
    ARRIVAL_DUPLICATE,
    ARRIVAL_CONFLICT,         /* another message has its id, so it is kept as a dead letter */
    ARRIVAL_CONFLICT_DROPPED, /* a conflict that the inbox or the envelope said to drop */
    ARRIVAL_ERASED,           /* its id is that of an erased message, so it is not stored */
};

struct arrival {
    struct message message; /* must pass message_check() */
    /* If set, why the input is invalid, in UTF-8. It is then stored as an `invalid` dead letter. */
    const char *fault;
    enum arrival_outcome outcome;
};

/* Describe a conflict or an erased id, and what to do about it. The caller frees the text. */
char *arrival_explain(const struct arrival *arrival);
