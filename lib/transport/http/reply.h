/* What an application's answer means for the message. It does no I/O. */
#pragma once

#include "transport/http/destination.h"

/* The most that is read of an answer, headers included. */
#define REPLY_MAX_BYTES MIB

/* The longest wait that a Retry-After can ask for. */
#define REPLY_LONGEST_WAIT_MS 3600000

struct reply {
    long status;         /* 0 if there was none */
    const char *failure; /* why the exchange broke off; NULL if it did not, or was just too long */
    const char *retry_after;  /* NULL if it has no such header */
    const char *content_type; /* NULL if it has no such header */
    struct span body;         /* the first VERDICT_MAX_RESULT + 1 bytes at most */
};

/* The verdict, with its text in `arena`. Its error quotes none of the destination's secrets. */
struct verdict reply_judge(const struct reply *reply, const struct destination *destination,
                           int64_t now_s, GStringChunk *arena);

/* The wait that a Retry-After of seconds or a date asks for, at least 1s. -1 if it is neither. */
int64_t reply_wait_ms(const char *retry_after, int64_t now_s);
