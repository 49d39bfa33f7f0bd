/* A request and its answer, independent of the HTTP library. */
#pragma once

#include "base/error.h"
#include "base/span.h"
#include "serve/peer.h"

struct exchange {
    /* The request. A header that is absent is NULL. */
    const char *method;
    const char *target; /* as it was sent: the path and the query */
    const char *host;
    const char *origin;
    const char *fetch_site;
    const char *authorization;
    int64_t length;     /* of the body, as the headers say; -1 if the body is chunked */
    struct span upload; /* the body, if the route takes one */
    bool proxied;       /* the request appears to have come through a proxy */
    enum peer peer;
    int fd; /* the connection, which becomes readable if the client leaves */

    /* The answer. */
    unsigned status;
    const char *content_type;
    const char *allow; /* the Allow header, for status 405 */
    GString *body;
};

#define EXCHANGE_JSON "application/json"

/* Answer with {"error": TEXT}, and return false. */
bool exchange_refuse(struct exchange *exchange, unsigned status, const char *text);

/* As exchange_refuse(), with the message of `error` and the status that fits it. */
void exchange_fail(struct exchange *exchange, const GError *error);
