/* Going through the messages that a filter selects, by seq, in constant memory. */
#pragma once

#include "store/find.h"

struct walk;

/* Why a walk passes over a message that its filter selects. */
enum skip {
    SKIP_NONE,
    SKIP_INVALID,    /* an invalid dead letter, which needs a repair */
    SKIP_CONFLICT,   /* a conflict that was not asked for */
    SKIP_STRIPPED,   /* it has no payload to run with */
    SKIP_RUNNING,    /* it is leased, and its handler is not to be stopped */
    SKIP_UNAFFECTED, /* the change would do nothing to it */
    SKIPS,
};

typedef enum skip walk_skipper(const struct walk *walk, const struct listing *listing);

/*
 * Declare it `g_auto(walk_t) walk = {...};` and call walk_next() until it returns false. Each page
 * is a consistent snapshot, but the whole walk is not. Messages that are accepted after the walk
 * began are left out.
 */
typedef struct walk {
    struct store *store;
    const struct filter *filter;
    const char *inbox;   /* NULL for all */
    GArray *seqs;        /* if set, only these seqs, as sorted int64_t */
    bool payloads;       /* the caller reads payloads or headers */
    int errors;          /* how many of each message's latest errors the caller reads */
    int64_t page_bytes;  /* about the most bytes of messages in a page; 0 for the default */
    walk_skipper *skip;  /* NULL skips nothing */
    int64_t after;       /* the seq to begin after, and then the last seq covered */
    int64_t deadline_ms; /* by clock_ms(): when to stop, even if unfinished; 0 for never */

    struct page page;
    struct extent extent;
    int64_t count; /* messages returned so far */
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

/* Whether the walk has returned as many messages as the filter's limit. */
bool walk_is_full(const struct walk *walk);

/*
 * Copy a walk that has not begun. The copy selects the same messages, but reads only what it needs
 * to select them.
 */
struct walk walk_again(const struct walk *walk);

void walk_clear(struct walk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(walk_t, walk_clear)
