/* Going through the messages that a filter selects, by seq, in constant memory. */
#pragma once

#include "store/find.h"

struct walk;

/* Why a walk passes over a message that its filter selects. */
enum skip {
    SKIP_NONE,
    SKIP_INVALID,    /* it needs a repair */
    SKIP_CONFLICT,   /* it was not asked for */
    SKIP_STRIPPED,   /* it has no payload to run with */
    SKIP_RUNNING,    /* it is leased, and its handler is not to be stopped */
    SKIP_UNAFFECTED, /* the change would do nothing to it */
    SKIPS,
};

typedef enum skip walk_skipper(const struct walk *walk, const struct listing *listing);

/*
 * Declare it `g_auto(walk_t) walk = {...};` and call walk_next() until it returns false. Each page
 * is read at one moment, but the walk is not. What is accepted after it began is left out.
 */
typedef struct walk {
    struct store *store;
    const struct filter *filter;
    const char *inbox;   /* NULL for all */
    GArray *seqs;        /* if set, only these; they are sorted, and int64_t */
    bool payloads;       /* the caller reads payloads or headers */
    int errors;          /* and so many of the latest errors */
    int64_t page_bytes;  /* about the most that a page's messages weigh; 0 for the usual */
    walk_skipper *skip;  /* NULL passes over none */
    int64_t after;       /* where to begin, and then how far it has come */
    int64_t deadline_ms; /* of clock_ms(): stop there, unfinished. 0 for none */

    struct page page;
    struct extent extent;
    int64_t count; /* given so far */
    int64_t skipped[SKIPS];
    bool exhausted; /* it has looked at every seq */

    /* Private. */
    int64_t last;      /* no later seq can match */
    int64_t seq_range; /* how many seqs the next page looks through */
    int page_limit;    /* the most matches to ask for */
    guint position;
    bool has_skipped;
    bool knows_period; /* it has asked which seqs --since and --until cover */
} walk_t;

/* Read the next page, which is not empty. False at the end, and with `error` set on failure. */
bool walk_next(struct walk *walk, GError **error);

/* Whether it has given as many as the filter's limit. */
bool walk_is_full(const struct walk *walk);

/* A second walk, of one that has yet to begin, that reads only what it needs to select them. */
struct walk walk_again(const struct walk *walk);

void walk_clear(struct walk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(walk_t, walk_clear)
