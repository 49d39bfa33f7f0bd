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
    GArray *seqs;      /* of int64_t: look at these; if NULL, at those from `first` to `last` */
    int64_t first;
    int64_t last;
    int count;     /* the most to give */
    bool payloads; /* read payloads and headers */
    int64_t bytes; /* stop at messages of about so many bytes; 0 for no limit */
    int errors;    /* how many of each message's latest */
};

struct page {
    GArray *listings; /* of struct listing, by seq. Their text lives as long as the page */
    int64_t cut;      /* if the page filled up, the last seq that was looked at; else 0 */
    bool heavy;       /* it holds as many bytes of payloads as the search allowed */
    void *result;     /* private */
};

/* Fill `page`, in the place of what it held. filter_matches_rest() is not yet applied. */
bool store_find(struct store *store, const struct search *search, struct page *page,
                GError **error);

static inline struct listing *page_at(const struct page *page, guint position)
{
    return &g_array_index(page->listings, struct listing, position);
}

/*
 * Raise `first` and lower `last` to the seqs of what was accepted in the filter's period, which may
 * leave none between them. That reads the whole period, and changes nothing if it takes too long.
 */
bool store_narrow_to_period(struct store *store, struct search *search, GError **error);

/* Raise `first`, perhaps above `last`, past seqs with no message of the inbox and the states. */
bool store_narrow_to_states(struct store *store, struct search *search, GError **error);

/* Two messages that came with one id: the first, and a conflict. Either may be the rival. */
struct rivalry {
    int64_t seq;
    int64_t rival;
};

/* Append those of a page's messages to `rivalries`. */
bool store_rivalries(struct store *store, const struct page *page, GArray *rivalries,
                     GError **error);

void page_clear(struct page *page);
