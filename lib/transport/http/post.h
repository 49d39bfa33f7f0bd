/* From a message to the request that carries it. It does no I/O. */
#pragma once

#include "transport/http/destination.h"
#include "transport/parcel.h"

struct post {
    struct curl_slist *headers; /* for curl_slist_free_all() */
    struct span body;           /* owned by the parcel */
};

struct post post_make(const struct destination *destination, struct parcel *parcel, int64_t now_s);
