/* What an application's answer means for the message. It does no I/O. */
#pragma once

#include "transport/http/destination.h"

/* No more of an answer is read, headers included. */
#define REPLY_MAX_BYTES MIB

/* The longest that a Retry-After is obeyed. */
#define REPLY_LONGEST_WAIT_MS 3600000

struct reply {
    long status;         /* 0 if there was none */
    const char *failure; /* why the exchange broke off, unless that was for its length; or NULL */
    const char *retry_after;  /* NULL if it has no such header */
    const char *content_type; /* likewise */
    struct span body;         /* its start, up to one byte more than a result may have */
};

/* The verdict, with its text in `arena`. No secret of the destination is in its error. */
struct verdict reply_judge(const struct reply *reply, const struct destination *destination,
                           int64_t now_s, GStringChunk *arena);

/* The wait that a Retry-After asks for, in seconds or as a date, from a second up. Else -1. */
int64_t reply_wait_ms(const char *retry_after, int64_t now_s);
