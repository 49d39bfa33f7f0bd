/* Notifications that an inbox has changed. Through a pooler, only polling finds the changes. */
#pragma once

#include "store/lease.h"

/* What a worker found when it looked for work. */
struct look {
    int64_t wait_ms; /* as in struct lease */
    int64_t age_ms;  /* since the worker began to look */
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

/* Start listening, unless this connection already is. It listens until the connection fails. */
bool store_listen(struct store *store, GError **error);

/* The descriptor on which notifications arrive, or -1 if the store is not listening. */
int store_listening_fd(const struct store *store);

/*
 * Take the next notification for this worker, without waiting. After every other use of the store,
 * call this until it returns false.
 */
bool store_next_news(struct store *store, const struct worker_identity *worker, struct news *news);

/* Tell the other workers what this worker found. If that fails, they look for themselves. */
void store_announce(struct store *store, const struct worker_identity *worker,
                    const struct look *look);
