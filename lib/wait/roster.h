/* A roster holds the messages that are waited for, and gives each to the sink once it has ended. */
#pragma once

#include "select/walk.h"
#include "wait/seq_set.h"

/* Called once for each message that ends, with its payload and errors. False ends the wait. */
typedef bool wait_sink(void *data, const struct listing *listing);

/* Each selected message is also in exactly one of the other counts. */
struct wait_counts {
    int64_t selected;
    int64_t done;
    int64_t failed;     /* dead or removed */
    int64_t missing;    /* never stored, or since deleted; the sink was not called */
    int64_t unfinished; /* as far as is known */
};

/*
 * Set the first three members, and leave the rest zero. After a failure, any call may be repeated.
 */
struct roster {
    struct store *store;
    wait_sink *sink;
    void *data;

    bool remembers; /* ignore a message that is added a second time */
    struct seq_set pending;
    struct seq_set had; /* every seq that was added, if `remembers` is set */
    struct wait_counts counts;
    bool is_refused;     /* the sink has returned false */
    char *first_failed;  /* the first failed message's id, and how it ended */
    char *first_missing; /* the first missing message's seq, line or id */
    int64_t pruned;      /* done messages whose payloads and results were gone */
};

static inline bool roster_has_had(const struct roster *roster, int64_t seq)
{
    return seq_set_has(&roster->had, seq);
}

/* Add a page's listings. Messages that have already ended go to the sink at once. */
bool roster_add(struct roster *roster, const GArray *listings, GError **error);

/* Count a message that is not stored. The roster takes ownership of `name`. */
void roster_add_missing(struct roster *roster, char *name);

/* Give the sink every message that has ended. `*search_ms` is how long it took to find them. */
bool roster_look(struct roster *roster, int64_t *search_ms, GError **error);

/* Append the first few unfinished messages and their states, or nothing if they cannot be read. */
void roster_describe(const struct roster *roster, GString *out);

void roster_clear(struct roster *roster);
