/* Why an input is not a valid message: the errors of mapper_read(), grouped by their fix. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define FAULT_DOMAIN (g_quark_from_static_string("inbox-input-fault"))

enum input_fault {
    FAULT_OTHER, /* a member is wrong, or the source or the database has objected */
    FAULT_NOT_JSON,
    FAULT_NOT_TEXT,
    FAULT_NOT_ENVELOPE,
    FAULT_NOT_OF_FORMAT,
    FAULT_NO_ID,
    FAULT_NO_ID_AT_PATH,
    FAULT_NO_TEXT_AT_PATH,
    FAULT_NO_PAYLOAD_AT_PATH,
    FAULT_NO_ARRAY,
    FAULT_TOO_LONG,
    FAULT_BATCH, /* a dead letter holds a batch of CloudEvents, each of which is an input */
    FAULTS,
};

/* Label the error that a call has just set with this fault, and return false. */
static inline bool fault_label(GError **error, enum input_fault fault)
{
    if (error && *error) {
        (*error)->domain = FAULT_DOMAIN;
        (*error)->code = (int)fault;
    }
    return false;
}

/* An error with no label is FAULT_OTHER. */
static inline enum input_fault fault_of(const GError *error)
{
    return error->domain == FAULT_DOMAIN ? (enum input_fault)error->code : FAULT_OTHER;
}

static inline bool fault_too_long(GError **error, int64_t max_bytes)
{
    error_set(error, INBOX_ERROR_DATA, "longer than --max-bytes (%" G_GINT64_FORMAT " bytes)",
              max_bytes);
    return fault_label(error, FAULT_TOO_LONG);
}
