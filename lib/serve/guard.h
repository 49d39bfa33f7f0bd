/* Access control. ACCESS in inbox-serve(1) has the rules. */
#pragma once

#include "serve/exchange.h"

/* A token that is not set is NULL. */
struct tokens {
    const char *full;    /* INBOX_TOKEN */
    const char *metrics; /* INBOX_METRICS_TOKEN */
};

/* What a route exposes. */
enum access {
    ACCESS_FULL, /* messages, or the power to change something */
    ACCESS_PAGE, /* the page's own files, which hold no data and may be linked to */
    ACCESS_METRICS,
    ACCESS_HEALTH,
};

/* Whether a header of this name shows that a request came through a proxy. */
bool guard_is_proxy_header(const char *name);

/*
 * Whether the request may have this access. If not, refuse it with an answer that says what to do.
 */
bool guard_admits(struct exchange *exchange, const struct tokens *tokens, enum access access);
