/* What the errors of SQS mean for a driver. */
#pragma once

#include "base/error.h"

#include <curl/curl.h>

/* Whose fault a refusal is, and whether it is temporary. */
enum refusal {
    REFUSAL_UNKNOWN,
    REFUSAL_PASSING,  /* the service is busy, or the request came too late */
    REFUSAL_EXPIRED,  /* temporary credentials have run out */
    REFUSAL_NO_QUEUE, /* the queue does not exist */
    REFUSAL_DENIED,   /* a policy, or the key that encrypts the queue, forbids it */
    REFUSAL_UNFIT,    /* the fault of what was sent */
};

/* Classify the error of a whole request, or of one entry of a batch, by its code and message. */
enum refusal refusal_of(const char *code, const char *message);

/* Whether an answer with this HTTP status says only that the service is failing or busy. */
bool refusal_is_passing(long status, enum refusal refusal);

/* The error for a request that got no answer. */
enum inbox_error refusal_of_transfer(CURLcode code);
