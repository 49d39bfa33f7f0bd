/* Reading messages for operators, in pages of bounded size. lib/select/walk.h chains them. */
#pragma once

#include "message/filter.h"
#include "store/store.h"

/* The seqs that are in use, and the database's clock. With no schema, no seq is in use. */
struct extent {
    int64_t first;
    int64_t last;
    int64_t now_us;
};

bool store_extent(struct store *store, struct extent *extent, GError **error);

#define FIND_ALL_ERRORS G_MAXINT32

struct search {
    const struct filter *filter;
    const char *inbox; /* NULL for all */
    int64_t now_us;    /* what the filter's durations count back from */
    GArray *seqs;      /* of int64_t: the seqs to search; if NULL, `first` to `last` */
    int64_t first;
    int64_t last;
    int count;     /* the most messages to return */
    bool payloads; /* read payloads and headers */
    int64_t bytes; /* stop once the messages total about this many bytes; 0 for no limit */
    int errors;    /* how many of each message's latest errors to read */
};

struct page {
    GArray *listings; /* of struct listing, by seq. Their text lives as long as the page */
    int64_t cut;      /* if the page filled up, the last seq that was looked at; else 0 */
    bool heavy;       /* the page has reached the search's limit on bytes */
    void *result;     /* private */
};

/* Fill `page`, replacing its contents. The caller must still apply filter_matches_rest(). */
bool store_find(struct store *store, const struct search *search, struct page *page,
                GError **error);

static inline struct listing *page_at(const struct page *page, guint position)
{
    return &g_array_index(page->listings, struct listing, position);
}

/*
 * Narrow `first` and `last` to the seqs that were accepted in the filter's period, which may leave
 * an empty range. The query reads the whole period. If it takes too long, nothing is changed.
 */
bool store_narrow_to_period(struct store *store, struct search *search, GError **error);

/*
 * Raise `first` past the seqs that have no message in the search's inbox and states. It may end up
 * above `last`.
 */
bool store_narrow_to_states(struct store *store, struct search *search, GError **error);

/*
 * Two messages that came with the same id: the first message, and a conflict. `seq` may be either
 * of them, and `rival` is the other.
 */
struct rivalry {
    int64_t seq;
    int64_t rival;
};

/* Append the rivalries of the page's messages to `rivalries`. */
bool store_rivalries(struct store *store, const struct page *page, GArray *rivalries,
                     GError **error);

void page_clear(struct page *page);
