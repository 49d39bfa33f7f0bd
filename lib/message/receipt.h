/* What inbox-ingest answers to each input, after the commit. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <stdint.h>

enum receipt_outcome {
    RECEIPT_ACCEPTED,
    RECEIPT_DUPLICATE,
    RECEIPT_QUARANTINED,
    RECEIPT_REFUSED, /* too long, and not stored; never sent to a source */
};

struct receipt {
    const char *id; /* NULL for an input that had none */
    enum receipt_outcome outcome;
    bool is_conflict;
    const char *inbox;
    const char *tenant; /* NULL is none */
    int64_t seq;        /* of the stored message or dead letter; 0 is none */
};

/* Append a receipt and its newline. */
void receipt_append(GString *out, const struct receipt *receipt);

bool receipt_parse(struct span line, enum receipt_outcome *outcome, GError **error);
