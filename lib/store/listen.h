/* Hearing at once that an inbox has changed. Through a pooler only polling finds that out. */
#pragma once

#include "store/lease.h"

/* What a worker found when it looked for work. */
struct look {
    int64_t wait_ms; /* as in its lease */
    int64_t age_ms;  /* since it began to look */
    bool was_idle;
};

struct news {
    enum {
        NEWS_WORK,  /* messages may be due */
        NEWS_STATE, /* the inbox was paused, resumed or told to drain, or a limit or hold changed */
        NEWS_LOOK,  /* another worker of the same inbox and tenant has looked */
    } kind;
    struct look look;
};

/* Listen, if this connection does not yet. It lasts until the connection fails. */
bool store_listen(struct store *store, GError **error);

/* The descriptor on which news arrives, or -1 if it is not listening. */
int store_listening_fd(const struct store *store);

/* The next news for this worker, without waiting. Call it until it is false after every call. */
bool store_next_news(struct store *store, const struct worker_identity *worker, struct news *news);

/* Tell the other workers. If that fails, they look for themselves. */
void store_announce(struct store *store, const struct worker_identity *worker,
                    const struct look *look);
