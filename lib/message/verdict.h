/* The lines that a handler writes. See VERDICTS in inbox-envelope(5). */
#pragma once

#include "base/error.h"
#include "base/span.h"
#include "base/units.h"

#define VERDICT_MAX_LINE (64 * MIB)
#define VERDICT_MAX_ERROR (4 * KIB)
/* The start of a line that tells the HTTP transport to cancel a request. A seq and "}" follow. */
#define VERDICT_CALL_OFF "{\"cancel\":"

#define VERDICT_MAX_RESULT (64 * KIB)

enum verdict_outcome {
    VERDICT_DONE,
    VERDICT_RETRY,
    VERDICT_DEAD,
    VERDICT_SNOOZE,
    VERDICT_SEND, /* no verdict: `send` is to be stored with the message's completion */
    VERDICT_NONE, /* no verdict: the line has no member that decides anything */
};

/* What a verdict's hold pauses. */
enum hold_scope {
    HOLD_NONE,
    HOLD_INBOX,
    HOLD_TENANT,
    HOLD_WORKER,
};

/* The scope's name in a verdict. */
const char *hold_scope_name(enum hold_scope scope);

struct verdict {
    int64_t seq; /* 0 if it names none */
    enum verdict_outcome outcome;
    enum hold_scope hold;
    int64_t after_ms;   /* -1 if not given */
    const char *error;  /* fit for the store, as from verdict_error_text(); NULL if not given */
    struct span send;   /* a JSON value within the line, not yet read as an envelope */
    struct span result; /* a JSON value within the line, of any length; no data if not given */
};

/*
 * Parse a line, with its text in `arena`. A line whose data is NULL stands for one that was too
 * long. Fails with INBOX_ERROR_DATA.
 */
bool verdict_parse(struct span line, GStringChunk *arena, struct verdict *verdict, GError **error);

/* Append a verdict that has a seq and one of the first four outcomes, and a newline. */
void verdict_append(GString *out, const struct verdict *verdict);

/* The error text to record when a handler's `line` was rejected for `cause`. Free it. */
char *verdict_complaint(struct span line, const GError *cause);

/* Turn any bytes into storable error text: UTF-8, no NUL, within VERDICT_MAX_ERROR. Free it. */
char *verdict_error_text(struct span bytes);
