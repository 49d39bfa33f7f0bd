/* A message on its way into the store, and what became of it. */
#pragma once

#include "message/message.h"

enum arrival_outcome {
    ARRIVAL_NEW,
    ARRIVAL_DUPLICATE,
    ARRIVAL_CONFLICT,         /* another message has its id, so it is kept as a dead letter */
    ARRIVAL_CONFLICT_DROPPED, /* the same, but the inbox or the envelope said not to keep it */
    ARRIVAL_ERASED,           /* the message with its id was erased, and nothing of it is kept */
};

struct arrival {
    struct message message; /* it passes message_check() */
    const char *fault;      /* UTF-8. If set, it is stored as an `invalid` dead letter */
    enum arrival_outcome outcome;
};

/* For a conflict or an erased id: what became of it, and what to do. The caller frees it. */
char *arrival_explain(const struct arrival *arrival);
