/* Where and how to post: what the URL, its files and the environment say. */
#pragma once

#include "message/verdict.h"
#include "transport/url.h"

#include <curl/curl.h>

#define HTTP_STATUSES 600

enum post_format {
    POST_PAYLOAD,
    POST_ENVELOPE,
    POST_CLOUDEVENTS,
};

struct destination {
    CURLU *address;   /* the URL, with neither its login nor our parameters */
    const char *name; /* for errors: its host and port, since a path or query may be secret */
    const char *user; /* NULL if there is no login */
    const char *password;
    const char *ca_file; /* a file of certificates; NULL for the system's */
    int64_t jobs;
    int64_t timeout_ms;

    enum post_format format;
    GPtrArray *headers; /* the lines of headers_file, as libcurl takes them */
    GPtrArray *keys;    /* the first is used for signing; empty if there is no secret */

    bool is_dead[HTTP_STATUSES];
    enum hold_scope hold; /* for an application that is busy */
    bool keeps_result;
    GPtrArray *secrets; /* texts that no error may quote, the longest first */
};

/* `url` must outlive the destination. Call destination_clear() even if this fails. */
bool destination_init(struct destination *destination, const struct url *url, GError **error);

void destination_clear(struct destination *destination);
