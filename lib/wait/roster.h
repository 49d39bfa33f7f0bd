/* The messages that are waited for. It hands each to the sink once, when it has ended. */
#pragma once

#include "select/walk.h"
#include "wait/seq_set.h"

/* It is given a message that has ended, with its payload and errors. False ends the wait. */
typedef bool wait_sink(void *data, const struct listing *listing);

/* Each selected message is in one of the other counts. */
struct wait_counts {
    int64_t selected;
    int64_t done;
    int64_t failed;     /* dead or removed */
    int64_t missing;    /* not stored, or no longer: the sink was given nothing */
    int64_t unfinished; /* as far as is known */
};

/* Set the first three, and leave the rest zero. After a failure, any call may be made again. */
struct roster {
    struct store *store;
    wait_sink *sink;
    void *data;

    bool remembers; /* a message may be added again, and is then passed over */
    struct seq_set pending;
    struct seq_set had; /* all that were added, if it remembers */
    struct wait_counts counts;
    bool is_refused;     /* the sink has returned false */
    char *first_failed;  /* its id, and how it ended */
    char *first_missing; /* its seq, its line or its id */
    int64_t pruned;      /* done ones whose payloads and results were gone */
};

static inline bool roster_has_had(const struct roster *roster, int64_t seq)
{
    return seq_set_has(&roster->had, seq);
}

/* Add a page's listings. Those that have ended are handed over at once. */
bool roster_add(struct roster *roster, const GArray *listings, GError **error);

/* Count one that is not stored. It takes `name` over. */
void roster_add_missing(struct roster *roster, char *name);

/* Hand over all that have ended. `search_ms` is how long it took to learn which those are. */
bool roster_look(struct roster *roster, int64_t *search_ms, GError **error);

/* Append the first few that are unfinished, with their states. Nothing, if they cannot be read. */
void roster_describe(const struct roster *roster, GString *out);

void roster_clear(struct roster *roster);
